//! Training on users' tables, and scoring new rows.

use serde_json::Value;

use crate::program::{Folder, free_address};
use crate::tables::{BRIEF, ROWS, amount, cells, job, many_classes, rewrite, two_classes, xor};

const TRAIN: &str = "train job.toml --out run";
const PREDICT: &str = "predict job.toml --model run --out scores";
const ENOUGH: &str = "[train]\nsteps = 300\n";
const CIRCUIT: &str = r#"
inputs = [
    { name = "a", shape = ["batch", 1], on = "w1" },
    { name = "b", shape = ["batch", 1], on = "w2" },
    { name = "w", shape = [1, 2] },
]
nodes = [
    { name = "ta", op = "tanh", args = ["a"] },
    { name = "tb", op = "tanh", args = ["b"] },
    { name = "product", op = "mul", args = ["ta", "tb"] },
    { name = "logits", op = "matmul", args = ["product", "w"] },
]
outputs = [{ wire = "logits" }]
"#;

fn score(summary: &Value, metric: &str) -> f64 {
    summary["test"][metric].as_f64().unwrap_or_else(|| panic!("no {metric} in {summary}"))
}

/// `predictions.csv` as far as the joint model's scores go.
fn predictions(folder: &Folder, run: &str) -> Vec<Vec<String>> {
    let rows = cells(folder, &format!("{run}/predictions.csv"));
    let end = rows[0].iter().position(|name| name == "split" || name == "status").unwrap();
    rows.iter().map(|row| row[..end].to_vec()).collect()
}

/// Trains, and checks that the logs verify and that the stored model gives the same bits.
#[track_caller]
fn train_and_predict(folder: &Folder) -> Value {
    let summary = folder.json(TRAIN);
    assert_eq!(folder.json("verify run")["digest"], summary["digest"]);
    assert_eq!(folder.json(PREDICT)["scored"], ROWS);
    assert_eq!(predictions(folder, "scores"), predictions(folder, "run"));
    summary
}

fn tensors(folder: &Folder, party: &str) -> Vec<String> {
    let bytes = std::fs::read(folder.path(&format!("run/{party}.safetensors"))).unwrap();
    safetensors::SafeTensors::deserialize(&bytes).unwrap().names().into_iter().map(String::from).collect()
}

#[track_caller]
fn assert_only_logs(folder: &Folder) {
    for entry in folder.path("run").read_dir().into_iter().flatten() {
        let path = entry.unwrap().path();
        assert!(path.extension().is_some_and(|extension| extension == "log"), "{path:?} was left");
    }
}

/// Spoils one table, expects a refusal, then mends it and trains into the same folder.
#[track_caller]
fn assert_refused(table: &str, spoil: impl FnOnce(&mut Vec<Vec<String>>), saying: &[&str]) {
    let folder = job(2, two_classes, BRIEF);
    let clean = folder.read(table);
    rewrite(&folder, table, spoil);
    folder.run(TRAIN).failed(2, saying);
    assert_only_logs(&folder);
    folder.write(table, clean);
    folder.run(TRAIN).succeeded();
}

#[test]
fn every_kind_learns_every_task() {
    for kind in ["linear", "rbf", "mlp"] {
        let settings = format!("{ENOUGH}[model]\nkind = '{kind}'");
        let two = train_and_predict(&job(2, two_classes, &settings));
        assert!(score(&two, "auc") > 0.95 && two["gain"]["low"].as_f64().unwrap() > 0.0, "{kind}: {two}");
        assert_eq!(two["steps"], 300);
        let many = train_and_predict(&job(2, many_classes, &settings));
        assert!(score(&many, "accuracy") > 0.8, "{kind}: {many}");
        // The amounts' deviation is 100.
        let regression = train_and_predict(&job(2, amount, &settings));
        assert!(score(&regression, "rmse") < 25.0, "{kind}: {regression}");
    }
}

#[test]
fn every_optimizer_learns() {
    for optimizer in ["sgd", "adam", "genetic", "entropy-boost", "uniform-boost"] {
        let settings = format!("[model]\nkind = 'linear'\n[train]\nsteps = 100\noptimizer = '{optimizer}'");
        let summary = train_and_predict(&job(2, two_classes, &settings));
        assert!(score(&summary, "auc") > 0.9, "{optimizer}: {summary}");
    }
}

#[test]
fn the_default_model_learns_an_interaction_between_parties() {
    assert!(score(&job(2, xor, "").json(TRAIN), "auc") > 0.95);
    assert!(score(&job(2, xor, &format!("{ENOUGH}[model]\ntop = []")).json(TRAIN), "auc") < 0.75);
}

#[test]
fn top_layers_live_on_a_worker_model_with_or_without_a_table() {
    let settings = format!("{ENOUGH}[model]\ntop = [16]\n");
    let without = job(2, xor, &format!("{settings}[[worker]]\nname = 'host'\nrole = 'worker-model'"));
    let with = job(2, xor, &settings);
    with.edit("job.toml", "worker-feature", "worker-model");
    for (folder, host) in [(without, "host"), (with, "w1")] {
        assert!(score(&train_and_predict(&folder), "auc") > 0.9);
        let has_top = |party| tensors(&folder, party).iter().any(|name| name.contains("top"));
        assert!(has_top(host) && !has_top("coordinator") && !has_top("w2"));
    }
}

#[test]
fn a_users_circuit_trains_and_must_fit_the_tables() {
    let folder = job(2, xor, &format!("{ENOUGH}[model]\nkind = 'circuit'\nfile = 'model.toml'"));
    folder.write("model.toml", CIRCUIT);
    assert!(score(&train_and_predict(&folder), "auc") > 0.95);
    folder.edit("model.toml", "[1, 2]", "[1, 3]");
    folder.run("train job.toml").failed(2, &["logits", "batch×2"]);
    folder.edit("model.toml", r#"["ta", "tb"]"#, r#"["a", "b"]"#);
    folder.run("train job.toml").failed(2, &["model.toml", "stay with their party"]);
}

#[test]
fn single_precision_trains() {
    let folder = job(2, two_classes, &format!("{ENOUGH}[model]\nprecision = 'f32'\nactivation = 'relu'"));
    assert!(score(&train_and_predict(&folder), "auc") > 0.95);
    assert!(String::from_utf8_lossy(&std::fs::read(folder.path("run/w1.safetensors")).unwrap()).contains("\"F32\""));
}

#[test]
fn a_job_takes_one_to_sixteen_workers() {
    for workers in [1, 16] {
        let folder = job(workers, two_classes, "[model]\nkind = 'linear'\n[train]\nsteps = 150");
        assert!(score(&train_and_predict(&folder), "auc") > 0.9);
    }
    job(17, two_classes, BRIEF).run(TRAIN).failed(2, &["job.toml", "up to 16"]);
}

#[test]
fn a_class_weight_draws_predictions_to_its_class() {
    let count = |weights: &str| {
        let folder = job(2, xor, &format!("[model]\nkind = 'linear'\n{ENOUGH}class_weights = {weights}"));
        folder.run(TRAIN).succeeded();
        predictions(&folder, "run").iter().filter(|row| row[1] == "true").count()
    };
    assert!(count("{ true = 9 }") > ROWS * 9 / 10 && count("{ false = 9 }") < ROWS / 10);
}

#[test]
fn the_order_of_rows_changes_no_bit() {
    let folder = job(2, many_classes, BRIEF);
    let first = folder.json(TRAIN);
    for (seed, table) in (0..).zip(["labels.csv", "w1.csv", "w2.csv"]) {
        rewrite(&folder, table, |rows| fastrand::Rng::with_seed(seed).shuffle(&mut rows[1..]));
    }
    assert_eq!(folder.json("train job.toml --out again"), first);
    assert_eq!(folder.read("again/predictions.csv"), folder.read("run/predictions.csv"));
}

#[test]
fn predict_finds_columns_by_name_needs_no_label_and_lists_unmatched_rows() {
    let folder = job(2, two_classes, BRIEF);
    folder.run(TRAIN).succeeded();
    rewrite(&folder, "labels.csv", |rows| rows.iter_mut().for_each(|row| row.truncate(2)));
    rewrite(&folder, "w1.csv", |rows| {
        rows.remove(1);
        rows.iter_mut().for_each(|row| *row = vec!["extra".into(), row[1].clone(), row[0].clone()]);
    });
    assert_eq!(folder.json(PREDICT)["unmatched"], 1);
    let rows = cells(&folder, "scores/predictions.csv");
    assert_eq!(rows[0][..5], ["id", "prediction", "p_no", "p_yes", "status"]);
    assert_eq!([&rows[1][0], &rows[1][4], &rows[1][8]], ["r000", "unmatched", "w1"]);
    // Every row of its training was matched, so the own model answers.
    assert_eq!(rows[1][1..4], rows[1][5..8]);
    assert_eq!(predictions(&folder, "scores")[2..], predictions(&folder, "run")[2..]);
    folder.edit("w2.csv", "x2", "other");
    folder.run("predict job.toml --model run").failed(2, &["w2.csv:1", "\"x2\"", "\"other\""]);
}

#[test]
fn nodes_that_hold_only_their_own_files_equal_train() {
    let whole = job(2, two_classes, BRIEF);
    whole.run(TRAIN).succeeded();
    let parties = [("coordinator", "labels.csv"), ("w1", "w1.csv"), ("w2", "w2.csv")].map(|(name, table)| {
        let folder = Folder::new();
        ["job.toml", table].iter().for_each(|file| folder.write(file, whole.read(file)));
        (name, folder)
    });
    for options in ["--out run", "--predict run --out scores"] {
        let address = free_address();
        let nodes = parties.each_ref().map(|(name, folder)| {
            let role = if *name == "coordinator" { name } else { "worker-feature" };
            folder.start(&format!("node --role {role} --name {name} --config job.toml --address {address} {options}"))
        });
        nodes.into_iter().for_each(|node| assert!(node.wait().succeeded().stderr.contains("400 rows matched")));
    }
    for (name, folder) in &parties {
        let shard = |folder: &Folder| std::fs::read(folder.path(&format!("run/{name}.safetensors"))).unwrap();
        assert!(shard(folder) == shard(&whole), "{name}");
    }
    assert_eq!(parties[0].1.read("run/summary.json"), whole.read("run/summary.json"));
    assert_eq!(predictions(&parties[0].1, "scores"), predictions(&whole, "run"));
}

#[test]
fn shards_of_different_runs_are_refused() {
    let folder = job(2, two_classes, BRIEF);
    folder.run(TRAIN).succeeded();
    folder.edit("job.toml", "[coordinator]", "seed = 2\n[coordinator]");
    folder.run("train job.toml --out other").succeeded();
    std::fs::copy(folder.path("other/w2.safetensors"), folder.path("run/w2.safetensors")).unwrap();
    folder.run(PREDICT).failed(2, &["w2.safetensors", "different runs"]);
    assert!(!folder.path("scores/predictions.csv").exists());
}

#[test]
fn a_shard_holds_only_its_partys_tensors() {
    let folder = job(2, many_classes, BRIEF);
    folder.run(TRAIN).succeeded();
    for party in ["w1", "w2"] {
        let names = tensors(&folder, party);
        assert!(!names.is_empty() && names.iter().all(|name| name.starts_with(party)), "{names:?}");
        assert!(!tensors(&folder, "coordinator").iter().any(|name| name.starts_with(party)));
        let bytes = std::fs::read(folder.path(&format!("run/{party}.safetensors"))).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("class 1"));
    }
}

#[test]
fn verify_needs_no_data_and_a_replay_notices_other_data() {
    let folder = job(2, two_classes, BRIEF);
    train_and_predict(&folder);
    folder.run("verify run --replay --job job.toml").succeeded();
    folder.run("verify scores --replay --job job.toml --model run").succeeded();
    folder.run("verify run --replay").failed(2, &["--job"]);
    rewrite(&folder, "w1.csv", |rows| rows[5][1] = "0.5".into());
    folder.run("verify run --replay --job job.toml").failed(1, &["the replay disagrees"]);
    ["labels.csv", "w1.csv", "w2.csv"].iter().for_each(|table| std::fs::remove_file(folder.path(table)).unwrap());
    folder.run("verify run").succeeded();
}

#[test]
fn a_duplicate_or_empty_id_is_refused() {
    assert_refused("w1.csv", |rows| rows[9][0] = "r002".into(), &["w1.csv:10", "r002", "line 4"]);
    assert_refused("labels.csv", |rows| rows[9][0].clear(), &["labels.csv:10", "empty"]);
}

#[test]
fn without_overlap_each_party_describes_its_ids() {
    let saying = ["no rows overlap", "ids in labels.csv", "ids in w1.csv", "ids in w2.csv"];
    assert_refused("w2.csv", |rows| rows[1..].iter_mut().for_each(|row| row[0].make_ascii_uppercase()), &saying);
}

#[test]
fn a_malformed_table_is_refused() {
    assert_refused("w1.csv", |rows| rows[9].push("1".into()), &["w1.csv:10", "3 cells"]);
    assert_refused("w2.csv", |rows| rows[0][0] = "key".into(), &["w2.csv:1", "no column \"id\"", "\"key\", \"x2\""]);
    assert_refused("w1.csv", |rows| rows[9][1] = "twelve".into(), &["w1.csv:10", "x1", "twelve"]);
}

#[test]
fn a_missing_label_or_a_single_class_is_refused() {
    assert_refused("labels.csv", |rows| rows[9][2].clear(), &["labels.csv:10", "is missing"]);
    let saying = ["labels.csv", "only one class"];
    assert_refused("labels.csv", |rows| rows[1..].iter_mut().for_each(|row| row[2] = "no".into()), &saying);
}

#[test]
fn divergence_fails_and_leaves_no_model() {
    let folder = job(2, amount, &format!("[model]\nkind = 'linear'\n{ENOUGH}optimizer = 'sgd'\nlearning_rate = 1e9"));
    folder.run(TRAIN).failed(1, &["diverged at step", "learning_rate"]);
    assert_only_logs(&folder);
}

#[test]
fn an_earlier_run_is_never_overwritten() {
    let folder = job(1, two_classes, BRIEF);
    folder.run(TRAIN).succeeded();
    let kept =
        || ["coordinator.log", "predictions.csv", "summary.json"].map(|name| folder.read(&format!("run/{name}")));
    let before = kept();
    folder.run(TRAIN).failed(2, &["not an empty folder"]);
    folder.run("predict job.toml --model run --out run").failed(2, &["not an empty folder"]);
    folder.run("node --role coordinator --config job.toml --address 127.0.0.1:0 --out run").failed(2, &["run"]);
    assert_eq!(kept(), before);
}

#[test]
fn a_tables_text_stays_text() {
    const MARKUP: &str = "<script>alert(\"a, b\")</script>";
    let folder = job(1, two_classes, ENOUGH);
    rewrite(&folder, "labels.csv", |rows| {
        rows[1..].iter_mut().for_each(|row| row[2] = if row[2] == "no" { "=1+1" } else { MARKUP }.into())
    });
    ["labels.csv", "w1.csv"].iter().for_each(|table| folder.edit(table, "r000", "@SUM(A1)"));
    train_and_predict(&folder);
    let page = folder.read("run/report.html");
    assert!(page.contains("&lt;script&gt;alert") && !page.contains("<script>alert"));
    let rows = predictions(&folder, "run");
    assert_eq!(rows[1][0], "'@SUM(A1)");
    let spellings: std::collections::BTreeSet<_> = rows[1..].iter().map(|row| row[1].as_str()).collect();
    assert_eq!(spellings, ["'=1+1", MARKUP].into());
}

#[test]
fn a_worker_refuses_fewer_shared_rows_than_its_own_copy_of_the_job_asks() {
    let (folder, address) = (job(1, two_classes, BRIEF), free_address());
    let digest = folder.json("train job.toml --out plain")["digest"].clone();
    let run = |least: usize, options: &str| {
        folder.write(
            "own.toml",
            folder.read("job.toml").replace("name = 'w1'", &format!("name = 'w1'\nmin_overlap = {least}")),
        );
        let start =
            |role, config| folder.start(&format!("node --role {role} --config {config} --address {address} {options}"));
        [start("coordinator", "job.toml"), start("worker-feature", "own.toml")].map(|node| node.wait())
    };
    for options in ["--out few", "--predict plain --out scores"] {
        let [coordinator, worker] = run(401, options);
        worker.failed(2, &["only 400", "`min_overlap` is 401"]);
        assert!(!coordinator.failed(1, &["w1 stopped", "min_overlap"]).stderr.contains("401"));
    }
    run(400, "--out enough").into_iter().for_each(|node| drop(node.succeeded()));
    assert_eq!(folder.json("verify enough")["digest"], digest);
}
