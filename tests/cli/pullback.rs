//! `pullback`. The expected values in `circuits.jsonl` are PyTorch 2.16's, in float64.

use serde_json::{Value, json};

use crate::program::Folder;

fn assert_close(got: &Value, want: &Value, tolerance: f64, name: &Value) {
    match want {
        Value::Array(items) => {
            assert_eq!(got.as_array().unwrap().len(), items.len(), "{name}");
            items.iter().enumerate().for_each(|(at, want)| assert_close(&got[at], want, tolerance, name));
        }
        Value::Object(fields) => fields.iter().for_each(|(key, want)| assert_close(&got[key], want, tolerance, name)),
        _ => {
            let (got, want) = (got.as_f64().unwrap(), want.as_f64().unwrap());
            assert!((got - want).abs() <= tolerance * (1.0 + want.abs()), "{name}: {got} is not {want}");
        }
    }
}

#[test]
fn every_reference_case_agrees_locally_and_on_node_processes() {
    let folder = Folder::new();
    for (seed, line) in include_str!("../data/circuits.jsonl").lines().enumerate() {
        let case: Value = line.parse().unwrap();
        folder.write("case.json", case["circuit"].to_string());
        for (precision, tolerance) in [("f64", 1e-11), ("f32", 1e-3)] {
            let run = |options| {
                folder.run(&format!("pullback case.json --json --precision {precision} {options}")).succeeded().stdout
            };
            let local = run(String::new());
            assert_close(&local.parse().unwrap(), &case["expected"], tolerance, &case["name"]);
            assert_eq!(run(format!("--schedule {seed} --place {seed}")), local, "{}", case["name"]);
        }
    }
}

fn one_node(mut node: Value) -> String {
    node["name"] = json!("culprit");
    let inputs = json!([{"name": "x", "shape": [1, 2], "value": [0, -1]}]);
    json!({"inputs": inputs, "nodes": [node], "outputs": [{"wire": "x", "seed": [1, 1]}]}).to_string()
}

#[test]
fn a_bad_node_is_refused_by_name_with_what_was_expected() {
    let folder = Folder::new();
    for (node, saying) in [
        (json!({"op": "neg", "args": ["culprit"]}), "cycle"),
        (json!({"op": "neg", "args": ["z"]}), "unknown wire \"z\""),
        (json!({"op": "cosh", "args": ["x"]}), "unknown operation `cosh`, expected one of `add`"),
        (json!({"op": "neg", "args": ["x"], "by": 2}), "unknown field `by`"),
        (json!({"op": "matmul", "args": ["x", "x"]}), "needs m×k and k×n; it got 1×2, 1×2"),
        (json!({"op": "gather_rows", "args": ["x"], "rows": [1]}), "`rows` below 1, not 1"),
        (json!({"op": "gather_rows", "args": ["x"], "rows": [-1]}), "-1"),
        (json!({"op": "cross_entropy", "args": ["x"], "labels": [2]}), "`labels` below 2"),
        (json!({"op": "slice", "args": ["x"], "axis": 1, "start": 1, "end": 3}), "≤ 2"),
        (json!({"op": "log", "args": ["x"]}), "values above 0"),
        (json!({"op": "div", "args": ["x", "x"], "on": "worker-model"}), "without zeros"),
        (json!({"op": "neg", "args": ["x"], "on": "moon"}), "worker-feature"),
        (json!({"op": "fibre_sum", "args": ["x"], "rows": [0], "count": 1_u64 << 62}), "67108864"),
    ] {
        folder.write("bad.json", one_node(node));
        folder.run("pullback bad.json").failed(2, &["\"culprit\"", saying]);
    }
}

#[test]
fn a_toml_file_saved_on_windows_gives_the_same_result() {
    let (folder, text) = (Folder::new(), include_str!("../../examples/circuit.toml"));
    folder.write("clean.toml", text);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    folder.write("windows.toml", &windows);
    assert_eq!(folder.json("pullback windows.toml"), folder.json("pullback clean.toml"));
    folder.write("wide.toml", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.run("pullback wide.toml").failed(2, &["wide.toml:1", "Save the file as UTF-8"]);
}

#[test]
fn a_drawing_shows_the_dual_and_keeps_names_as_text() {
    let folder = Folder::new();
    let circuit = one_node(json!({"op": "neg", "args": ["x"], "on": "worker-model"}));
    folder.write("c.json", circuit.replace("culprit", r#"a\"];b"#));
    let dot = folder.run("pullback c.json --dot").succeeded().stdout;
    for part in [r#"label="a\"];b\nneg 1×2""#, "circuit0 -> circuit1 [style=dashed]", "dual1 -> dual0 [style=dashed]"]
    {
        assert!(dot.contains(part), "{part} is not in {dot}");
    }
}
