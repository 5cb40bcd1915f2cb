//! Tables on which a model does less well, or protects less, than its user would expect.

use crate::program::Folder;
use crate::tables::{add_column, amount, rewrite, split, strongest};

const LINEAR: &str = "[model]\nkind = 'linear'\n";

fn warnings(folder: &Folder) -> String {
    let said = folder.run("train job.toml --out run").succeeded().stderr;
    said.lines().filter(|line| line.contains("warning")).collect::<Vec<_>>().join("\n")
}

fn set_label(folder: &Folder, row: usize, label: &str) {
    rewrite(folder, "labels.csv", |rows| rows[1 + row][2] = label.into());
}

#[test]
fn columns_that_a_linear_model_leaves_out_are_named() {
    let folder = strongest(1, amount, LINEAR);
    split(&folder, |row| if row < 300 { "train" } else { "test" });
    add_column(&folder, "w1.csv", "flag", |row| u8::from(row < 5).to_string());

    let said = warnings(&folder);
    assert!(said.contains("leaves out \"flag\","), "{said}");
}

#[test]
fn a_wild_amount_is_warned_of_in_training_and_does_no_harm_in_validation() {
    let run = |wild_row: Option<usize>| {
        let folder = strongest(1, amount, "[privacy]\nprotect = 'none'\n");
        split(&folder, |row| ["train", "train", "validation", "test"][row % 4]);
        wild_row.into_iter().for_each(|row| set_label(&folder, row, "9999999"));
        let is_warned = warnings(&folder).contains("a few labels lie so far");
        let summary: serde_json::Value = serde_json::from_str(&folder.read("run/summary.json")).unwrap();
        (is_warned, summary["test"]["rmse"].as_f64().unwrap())
    };
    let [clean, in_training, in_validation] = [None, Some(0), Some(2)].map(run);
    assert!(!clean.0 && in_training.0 && !in_validation.0);
    assert!(in_validation.1 < 1.5 * clean.1, "{in_validation:?} against {clean:?}");
}

#[test]
fn the_leak_of_skewed_amounts_is_measured_in_full() {
    let skewed = |values: &[f64]| format!("{:.3}", libm::exp(3.0 * values.iter().sum::<f64>()));
    let folder = strongest(1, skewed, &format!("{LINEAR}[privacy]\nprotect = 'none'\n"));
    assert!(folder.json("train job.toml")["leak"]["recovered"].as_f64().unwrap() > 0.9);
}
