//! Whole runs of gradient descent on a small network, whose operations may be placed anywhere.

use serde_json::Value;

use crate::program::Folder;
use crate::tables::tensor;

/// Each row's columns `a` and `b`, and its label. All are training rows.
const ROWS: [(f64, f64, u8); 8] = [
    (0.5, 1.5, 1),
    (-1.25, 0.25, 0),
    (2.0, -0.75, 1),
    (0.75, 2.5, 1),
    (-0.5, -1.5, 0),
    (1.5, 0.5, 1),
    (-2.0, 1.0, 0),
    (0.25, -2.25, 0),
];

/// The parties of the operations `sum`, `hidden`, `gate`, `gated`, `mixed` and `logits`.
pub type Placement = [&'static str; 6];

/// `hidden` has three consumers, so the order in which their cotangents add shows in the bits. These placements make
/// them arrive in different orders.
pub const PLACEMENTS: [Placement; 5] = [
    ["coordinator"; 6],
    ["w1"; 6],
    ["w2", "w1", "coordinator", "w1", "w2", "w2"],
    ["coordinator", "w2", "w2", "w2", "w1", "coordinator"],
    ["w1", "coordinator", "w1", "w2", "coordinator", "w1"],
];

/// With h = tanh(a u + b v), the logits are (h ⊙ sigmoid(h) + h) top.
fn circuit([sum, hidden, gate, gated, mixed, logits]: Placement) -> String {
    format!(
        r#"
        inputs = [
            {{ name = "a", shape = ["batch", 1], on = "w1" }},
            {{ name = "b", shape = ["batch", 1], on = "w2" }},
            {{ name = "u", shape = [1, 2], value = [0.5, -0.25], on = "w1" }},
            {{ name = "v", shape = [1, 2], value = [-0.75, 0.125], on = "w2" }},
            {{ name = "top", shape = [2, 2], value = [0.25, -0.5, 1.0, 0.75], on = "{logits}" }},
        ]
        nodes = [
            {{ name = "au", op = "matmul", args = ["a", "u"] }},
            {{ name = "bv", op = "matmul", args = ["b", "v"] }},
            {{ name = "sum", op = "add", args = ["au", "bv"], on = "{sum}" }},
            {{ name = "hidden", op = "tanh", args = ["sum"], on = "{hidden}" }},
            {{ name = "gate", op = "sigmoid", args = ["hidden"], on = "{gate}" }},
            {{ name = "gated", op = "mul", args = ["hidden", "gate"], on = "{gated}" }},
            {{ name = "mixed", op = "add", args = ["gated", "hidden"], on = "{mixed}" }},
            {{ name = "logits", op = "matmul", args = ["mixed", "top"], on = "{logits}" }},
        ]
        outputs = [{{ wire = "logits" }}]
        "#
    )
}

pub struct Trained {
    /// `u`, `v` and `top`, row by row, from the parties' shards.
    pub parameters: Vec<f64>,
    curve: Value,
    predictions: String,
}

/// Trains at rate 0.1 with penalty 0.01. `settings` are further lines of `[train]`.
pub fn train(placement: Placement, precision: &str, settings: &str) -> Trained {
    let folder = Folder::new();
    let table = |name: &str, header: &str, cells: fn((f64, f64, u8)) -> String| {
        let lines = ROWS.iter().enumerate().map(|(at, &row)| format!("r{at},{}\n", cells(row)));
        folder.write(name, format!("id,{header}\n{}", lines.collect::<String>()));
    };
    table("w1.csv", "a", |(a, _, _)| a.to_string());
    table("w2.csv", "b", |(_, b, _)| b.to_string());
    table("labels.csv", "label,part", |(_, _, label)| format!("{label},train"));
    folder.write("model.toml", circuit(placement));
    folder.write(
        "job.toml",
        format!(
            "coordinator = {{ data = 'labels.csv', id = 'id', label = 'label', split = 'part' }}
            worker = [
                {{ name = 'w1', role = 'worker-feature', data = 'w1.csv', id = 'id' }},
                {{ name = 'w2', role = 'worker-feature', data = 'w2.csv', id = 'id' }},
            ]
            model = {{ kind = 'circuit', file = 'model.toml', precision = '{precision}' }}
            privacy = {{ protect = 'none' }}
            [train]
            learning_rate = 0.1
            penalty = 0.01
            {settings}"
        ),
    );
    let curve = folder.json("train job.toml --out run")["curve"].take();
    let [.., top_party] = placement;
    let parameters = [("w1", "u"), ("w2", "v"), (top_party, "top")]
        .map(|(party, name)| tensor(&folder, &format!("run/{party}.safetensors"), &format!("{party}/{name}")));
    Trained { parameters: parameters.concat(), curve, predictions: folder.read("run/predictions.csv") }
}

#[test]
fn a_whole_sgd_run_on_common_draws_descends_with_the_same_bits_under_any_placement() {
    let bits = |run: &Trained| Vec::from_iter(run.parameters.iter().map(|value| value.to_bits()));
    for precision in ["f64", "f32"] {
        let runs = PLACEMENTS.map(|placement| train(placement, precision, "optimizer = 'sgd'\nbatch = 3\nsteps = 80"));
        for (run, placement) in runs.iter().zip(PLACEMENTS).skip(1) {
            assert_eq!(bits(run), bits(&runs[0]), "{precision}, {placement:?}");
            assert_eq!(run.curve, runs[0].curve, "{precision}, {placement:?}");
            assert_eq!(run.predictions, runs[0].predictions, "{precision}, {placement:?}");
        }
        let points = runs[0].curve.as_array().unwrap();
        let losses: Vec<f64> = points.iter().map(|point| point["training"].as_f64().unwrap()).collect();
        assert!(losses.is_sorted_by(|earlier, later| later < earlier), "{precision}: {losses:?}");
        assert!(losses[losses.len() - 1] < losses[0] / 2.0, "{precision}: {losses:?}");
    }
}
