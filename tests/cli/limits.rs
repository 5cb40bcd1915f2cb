//! Past a limit, the refusal is clear and needs little memory. Within them, size is no obstacle.

use serde_json::json;

use crate::program::{Ended, Folder};
use crate::tables::{self, BRIEF};

/// Runs the program with 1 GiB of writable memory for each of its processes.
fn capped(folder: &Folder, line: &str) -> Ended {
    folder.start_after("ulimit -d 1048576", line).wait()
}

fn job() -> Folder {
    tables::job(1, tables::two_classes, BRIEF)
}

/// Writes a table whose ids match those of `tables::job`.
fn write_table(folder: &Folder, name: &str, rows: usize, columns: &[String], cell: impl Fn(usize) -> String) {
    let lines = (0..rows).map(|row| format!("r{row:03}{}\n", format!(",{}", cell(row)).repeat(columns.len())));
    folder.write(name, format!("id,{}\n{}", columns.join(","), lines.collect::<String>()));
}

fn columns(count: usize) -> Vec<String> {
    (0..count).map(|column| format!("c{column}")).collect()
}

#[test]
fn an_endless_file_is_refused() {
    let folder = job();
    capped(&folder, "train /dev/zero").failed(2, &["/dev/zero", "limit of 1048576 bytes"]);
    capped(&folder, "pullback /dev/zero").failed(2, &["/dev/zero", "limit of 268435456 bytes"]);
    folder.edit("job.toml", "w1.csv", "/dev/zero");
    capped(&folder, "train job.toml").failed(2, &["/dev/zero"]);
}

#[test]
fn an_endless_line_is_refused() {
    for (start, filler) in [("", "x"), ("id,x\nr000,", "x"), ("id,x\nr000", ","), ("id,x\nr000,\"", "\n")] {
        let folder = job();
        folder.write("w1.csv", start.to_owned() + &filler.repeat(17 << 20));
        capped(&folder, "train job.toml").failed(2, &["w1.csv", "16 MiB"]);
    }
}

#[test]
fn too_many_columns_are_refused() {
    let folder = job();
    write_table(&folder, "w1.csv", 2, &columns(20_000), |row| row.to_string());
    capped(&folder, "train job.toml").failed(2, &["w1.csv:1", "20001 columns", "limit of 20000"]);
}

#[test]
fn too_many_categories_are_refused() {
    let folder = job();
    write_table(&folder, "w1.csv", tables::ROWS, &columns(2000), |row| format!("k{}", row % 30));
    capped(&folder, "train job.toml").failed(2, &["w1.csv", "inputs", "limit of 50000"]);
}

#[test]
fn too_many_classes_are_refused() {
    let folder = job();
    write_table(&folder, "labels.csv", 5005, &["label".into()], |row| format!("k{}", row % 1001));
    capped(&folder, "train job.toml").failed(2, &["labels.csv", "1000"]);
}

#[test]
fn a_batch_whose_tape_would_pass_the_limit_is_refused() {
    let folder = tables::job(1, tables::two_classes, &format!("{BRIEF}batch = 9000\n[model]\nhidden = [8192]\n"));
    capped(&folder, "train job.toml").failed(2, &["job.toml", "`batch`", "limit of 67108864"]);
}

#[test]
fn a_model_whose_weights_would_pass_the_limit_is_refused() {
    let folder = tables::job(1, tables::two_classes, &format!("{BRIEF}[model]\nhidden = {:?}\n", [8192; 64]));
    capped(&folder, "train job.toml").failed(2, &["job.toml", "268435456 on a tape"]);
}

#[test]
fn a_huge_circuit_is_refused_before_it_is_allocated() {
    let folder = Folder::new();
    let refused = |shape: [u64; 2], counts: &[u64], saying| {
        let sum = |(at, count)| json!({"name": format!("s{at}"), "op": "fibre_sum", "args": ["x"], "rows": [0], "count": count});
        let inputs = json!([{"name": "x", "shape": shape, "value": [1]}]);
        let nodes: Vec<_> = counts.iter().enumerate().map(sum).collect();
        let circuit = json!({"inputs": inputs, "nodes": nodes, "outputs": [{"wire": "x", "seed": [1]}]});
        folder.write("huge.json", circuit.to_string());
        capped(&folder, "pullback huge.json").failed(2, &["huge.json", saying]);
    };
    refused([1 << 32, 1 << 32], &[], "1 to 67108864 values");
    refused([1, 1], &[u64::MAX], "1 to 67108864 values");
    refused([1, 1], &[1 << 26; 5], "268435456 on a tape");
}

#[test]
fn too_many_wires_are_refused() {
    let folder = Folder::new();
    let nodes: Vec<_> = (0..=1 << 20).map(|at| format!(r#"{{"name":"n{at}","op":"neg","args":["x"]}}"#)).collect();
    let ends = r#""inputs":[{"name":"x","shape":[1,1],"value":[1]}],"outputs":[{"wire":"x","seed":[1]}]"#;
    folder.write("long.json", format!(r#"{{{ends},"nodes":[{}]}}"#, nodes.join(",")));
    capped(&folder, "pullback long.json").failed(2, &["long.json", "`nodes`", "limit of 1048576 wires"]);
}

#[test]
fn a_tensor_of_many_frames_crosses_between_nodes_intact() {
    // Every entry of the 8 MB product differs from its neighbours, and so does every entry of its cotangent.
    let (folder, values) = (Folder::new(), Vec::from_iter((1..=1000).map(f64::from)));
    let circuit = json!({
        "inputs": [
            {"name": "a", "shape": [1000, 1], "value": values, "on": "worker-feature"},
            {"name": "b", "shape": [1, 1000], "value": values, "on": "worker-feature"},
        ],
        "nodes": [
            {"name": "product", "op": "matmul", "args": ["a", "b"], "on": "worker-feature"},
            {"name": "squares", "op": "mul", "args": ["product", "product"], "on": "worker-model"},
            {"name": "total", "op": "sum", "args": ["squares"]},
        ],
        "outputs": [{"wire": "total", "seed": [1]}],
    });
    folder.write("large.json", circuit.to_string());
    let squares: f64 = values.iter().map(|value| value * value).sum();
    let expected = Vec::from_iter(values.iter().map(|value| 2.0 * value * squares));
    assert_eq!(folder.json("pullback large.json --place 1")["cotangents"], json!({"a": expected, "b": expected}));
}

#[test]
fn a_model_too_large_for_a_tape_or_for_memory_names_the_setting_to_shrink() {
    let cases = [
        ("hidden = [8192, 8192]", ["Shrink `hidden`", "come to 2", "268435456 on a tape"]),
        ("hidden = [5000, 5000]", ["Shrink `hidden`", "of memory", "512.00 MiB"]),
        ("hidden = [8192]\ntop = []\n[train]\nbatch = 2000", ["Shrink `hidden`", "of memory", "lower `batch`"]),
        ("top = [5000, 5000]", ["Shrink `top`", "of memory", "512.00 MiB"]),
    ];
    for (setting, saying) in cases {
        let folder = tables::job(1, tables::two_classes, &format!("[model]\n{setting}\n"));
        let refused = folder.start_after("ulimit -v 524288", "train job.toml --out run").wait().failed(2, &saying);
        assert!(!refused.stderr.contains("--resume") && !folder.read("run/coordinator.log").contains("segment"));
    }
}

#[test]
fn a_number_or_a_header_past_its_limit_names_the_limit() {
    let folder = job();
    let table = folder.read("w1.csv");
    tables::rewrite(&folder, "w1.csv", |rows| rows[9][1] = "1.1e100".into());
    folder.run("train job.toml").failed(2, &["w1.csv:10", "limit of 1e100"]);
    folder.write("w1.csv", "A title\n".repeat(100) + &table);
    folder.run("train job.toml").failed(2, &["w1.csv", "first 100 rows"]);
    folder.write("w1.csv", "A title\n".repeat(99) + &table);
    folder.run("train job.toml").succeeded();
}
