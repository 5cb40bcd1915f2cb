//! Label privacy, and the leak that every report measures.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::program::Folder;
use crate::tables::{ROWS, amount, job, rewrite, two_classes};

const PRIVATE: &str = "[model]\nkind = 'linear'\n[train]\nsteps = 400\n[privacy]\nlabel_epsilon = 1\n";

fn fix_secret(folder: &Folder, digit: &str) {
    folder.write("labels.secret", format!("cotangent-label-secret/1 {}\n", digit.repeat(64)));
}

fn leak(summary: &Value, field: &str) -> f64 {
    summary["leak"][field].as_f64().unwrap()
}

#[test]
fn unprotected_cotangents_give_the_labels_away() {
    for (kind, least) in [("linear", 1.0), ("mlp", 0.9)] {
        let folder = job(1, two_classes, &format!("[model]\nkind = '{kind}'\n[train]\nsteps = 40\n"));
        let summary = folder.json("train job.toml --out run");
        assert!(leak(&summary, "recovered") >= least, "{summary}");
        assert_eq!(summary["exposed"], serde_json::json!(["w1"]));
        assert!(folder.read("run/report.html").contains("at least as wide as its input"));
    }
}

#[test]
fn randomized_labels_leak_what_the_bound_allows_and_still_train() {
    let folder = job(1, two_classes, PRIVATE);
    fix_secret(&folder, "1");
    let summary = folder.json("train job.toml --out run");
    assert!((leak(&summary, "bound") - 0.731_058_578_6).abs() < 1e-9);
    // With summed logits the attack reads each randomized label exactly, so it meets the bound.
    assert!((leak(&summary, "recovered") - 0.731).abs() < 1.5 * leak(&summary, "margin"), "{summary}");
    assert!(summary["test"]["auc"].as_f64().unwrap() > 0.9, "{summary}");
    assert!(folder.read("run/report.html").contains("the bound is 73.1%"));
}

#[test]
fn the_secret_is_made_once_and_does_not_come_from_the_seed() {
    let (folder, twin) = (job(1, two_classes, PRIVATE), job(1, two_classes, PRIVATE));
    let first = folder.json("train job.toml --out a");
    assert_eq!(folder.path("labels.secret").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(folder.json("train job.toml --out b")["digest"], first["digest"]);
    assert_ne!(twin.json("train job.toml --out a")["digest"], first["digest"]);
    folder.write("labels.secret", "cotangent-label-secret/1 12");
    folder.run("train job.toml --out c").failed(2, &["labels.secret", "backup"]);
}

#[test]
fn a_true_label_reaches_a_worker_only_through_its_randomized_one() {
    let folder =
        job(1, two_classes, &PRIVATE.replace("= 1\n", "= 0.01\n").replace("400", "20\nclass_weights = 'balanced'"));
    fix_secret(&folder, "2");
    let (clean, table) = (folder.json("train job.toml --out clean"), folder.read("labels.csv"));
    // A changed label is randomized afresh, so about half of these changes leave the randomized labels as they were.
    let hidden = (1..ROWS).take(24).find_map(|row| {
        folder.write("labels.csv", &table);
        rewrite(&folder, "labels.csv", |rows| rows[row][2] = if rows[row][2] == "yes" { "no" } else { "yes" }.into());
        let changed = folder.json(&format!("train job.toml --out run{row}"));
        let is_test_row = changed["digest"] == clean["digest"] && changed["test"] != clean["test"];
        is_test_row.then(|| folder.read(&format!("run{row}/w1.log")))
    });
    assert_eq!(hidden.expect("no change of a test label was hidden"), folder.read("clean/w1.log"));
}

#[test]
fn regression_is_refused_protection_that_it_would_not_get() {
    job(1, amount, PRIVATE).run("train job.toml").failed(2, &["label_epsilon", "regression"]);
}
