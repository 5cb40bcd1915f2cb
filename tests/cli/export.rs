//! What `export` refuses. tests/oracles scores rows with what it writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::loans::{PAY, change, loans, train};

const EXPORT: &str = "export run --to model.json";

#[test]
fn it_needs_every_shard_of_one_run() {
    let folder = loans("trees");
    train(&folder);
    fs::rename(folder.path("run/shop.safetensors"), folder.path("old")).unwrap();
    folder.run(EXPORT).failed(2, &["run/shop.safetensors", "every party's shard"]);
    folder.edit("job.toml", "steps = 15", "steps = 14");
    train(&folder);
    fs::rename(folder.path("old"), folder.path("run/shop.safetensors")).unwrap();
    folder.run(EXPORT).failed(2, &["run/shop.safetensors", "another run"]);
    assert!(!folder.path("model.json").exists());
}

#[test]
fn it_is_private_and_replaces_only_an_export() {
    let folder = loans("scorecard");
    train(&folder);
    for _ in 0..2 {
        folder.run(EXPORT).succeeded();
    }
    assert_eq!(folder.path("model.json").metadata().unwrap().permissions().mode() & 0o077, 0);
    folder.write("check.csv", "assert model['cotangent_export'] == 1");
    std::fs::create_dir(folder.path("folder.json")).unwrap();
    for other in ["model.xlsx", "run/shop.safetensors", "run"] {
        folder.run(&format!("export run --to {other}")).failed(2, &[other, "must end in .json or .csv"]);
    }
    for kept in ["check.csv", "run/summary.json", "folder.json"] {
        folder.run(&format!("export run --to {kept}")).failed(2, &[kept, "not an export"]);
    }
    folder.run(&format!("{EXPORT} --pdo 0")).failed(2, &["--pdo", "above 0"]);
}

#[test]
fn trees_whose_cuts_single_precision_cannot_keep_are_refused_by_their_column() {
    let folder = loans("trees");
    change(&folder, "shop.csv", PAY, |_, pay| format!("700000000{pay}"));
    train(&folder);
    folder.run(EXPORT).failed(2, &["column \"pay\" of shop", "single precision"]);
    assert!(!folder.path("model.json").exists());
}

#[test]
fn a_layered_network_is_refused() {
    let folder = loans("mlp");
    train(&folder);
    folder.run(EXPORT).failed(2, &["only trees, scorecards and linear models"]);
}
