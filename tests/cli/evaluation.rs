//! `evaluate`, and `positive`. tests/oracles holds the figures against other programs'.

use crate::loans::{KINDS, Outcome, PAY, change, levels, loans, protect, set_own, train};
use crate::program::{Folder, free_address};
use crate::tables::rewrite;

const EVALUATE: &str = "evaluate job.toml --model run";

fn keep_rows(folder: &Folder, part: &str) {
    rewrite(folder, "bank.csv", |rows| rows.retain(|row| row[2] == part || row[0] == "id"));
}

#[test]
fn the_test_rows_get_the_scores_that_training_gave_them_in_every_family_and_level() {
    for kind in KINDS {
        let folder = loans(kind);
        let trained = train(&folder).summary;
        for level in levels(kind) {
            protect(&folder, level);
            let found = folder.json(&format!("{EVALUATE} --out {level}"));
            assert_eq!((&found["rows"], &found["protect"]), (&120.into(), &(*level).into()));
            assert_eq!((&found["scored"], &found["seen"]), (&600.into(), &480.into()));
            assert_eq!(found["scores"], trained["test"], "{kind} {level}");
            for field in ["alone", "gain", "stability", "deciles", "thresholds"] {
                assert!(!found[field].is_null() && found[field] == trained[field], "{kind} {level}: {field}");
            }
        }
        folder.run(&format!("verify {} --replay --job job.toml --model run", levels(kind).last().unwrap())).succeeded();
    }
}

#[test]
fn a_customer_who_comes_back_with_other_values_is_new_whatever_the_label() {
    let folder = loans("linear");
    train(&folder);
    change(&folder, "bank.csv", 1, |row, _| ["yes", "no"][row % 2].into());
    assert!(folder.run(EVALUATE).succeeded().stdout.contains("480 of the scored rows trained or validated"));
    change(&folder, "bank.csv", 3, |row, years| if row < 100 { format!("{years}.5") } else { years.into() });
    assert_eq!(folder.json(EVALUATE)["seen"], 400);
}

#[test]
fn scores_are_stable_on_the_validation_rows_until_a_column_moves() {
    for kind in ["linear", "mlp"] {
        let folder = loans(kind);
        train(&folder);
        keep_rows(&folder, "validation");
        folder.run(EVALUATE).failed(2, &["every row", "`evaluate = \"all\"`"]);
        set_own(&folder, "evaluate = 'all'");
        assert_eq!(folder.json(EVALUATE)["stability"], 0.0);
        change(&folder, "shop.csv", PAY, |_, pay| (pay.parse::<u32>().unwrap() + 2500).to_string());
        let moved = Outcome::of(folder.run(&format!("{EVALUATE} --json"))).warning(&["scores have shifted"]);
        assert!(moved.summary["stability"].as_f64().unwrap() > 0.25);
    }
}

#[test]
fn the_positive_class_turns_the_tables_and_changes_no_prediction() {
    let folder = loans("linear");
    let (usual, predictions) = (train(&folder).summary, folder.read("run/predictions.csv"));
    set_own(&folder, "positive = 'No'");
    let turned = train(&folder).summary;
    assert_eq!([&usual["positive"], &turned["positive"]], ["yes", "no"]);
    assert_eq!(folder.read("run/predictions.csv"), predictions);
    let observed = |decile: &serde_json::Value| decile["observed"].as_f64().unwrap();
    assert!((observed(&usual["deciles"][9]) + observed(&turned["deciles"][0]) - 1.0).abs() < 1e-12);
    folder.edit("job.toml", "positive = 'No'", "");
    assert_eq!(folder.json(EVALUATE)["positive"], "no");
    set_own(&folder, "positive = 'maybe'");
    for line in [EVALUATE, "train job.toml"] {
        folder.run(line).failed(2, &["`positive`", "maybe", "yes"]);
    }
}

#[test]
fn rows_that_cannot_be_scored_are_counted_and_labels_that_cannot_be_read_are_refused() {
    let folder = loans("trees");
    train(&folder);
    change(&folder, "shop.csv", PAY, |row, pay| if row == 30 { "lots" } else { pay }.into());
    rewrite(&folder, "shop.csv", |rows| rows.truncate(501));
    let found = folder.json(EVALUATE);
    assert_eq!([&found["rows"], &found["seen"], &found["unmatched"], &found["invalid"]], [120, 479, 100, 1]);

    change(&folder, "bank.csv", 1, |_, _| "no".into());
    let found = folder.json(EVALUATE);
    assert!(found["scores"]["auc"].is_null() && found["scores"]["brier"].is_f64());
    change(&folder, "bank.csv", 1, |row, old| if row == 7 { "perhaps" } else { old }.into());
    folder.run(EVALUATE).failed(2, &["bank.csv:9", "perhaps"]);
    rewrite(&folder, "bank.csv", |rows| rows.iter_mut().for_each(|row| _ = row.remove(1)));
    folder.run(EVALUATE).failed(2, &["bank.csv", "late"]);
}

#[test]
fn nodes_evaluate_as_the_launcher_does() {
    let folder = loans("scorecard");
    train(&folder);
    let whole = folder.json(EVALUATE);
    set_own(&folder, &format!("address = '{}'", free_address()));
    let node = |rest: &str| folder.start(&format!("node --config job.toml --evaluate run --out apart {rest}"));
    let nodes = [node("--role coordinator"), node("--role worker-feature --name shop")];
    nodes.into_iter().for_each(|node| drop(node.wait().succeeded()));
    assert_eq!(folder.read("apart/summary.json").parse::<serde_json::Value>().unwrap(), whole);
}
