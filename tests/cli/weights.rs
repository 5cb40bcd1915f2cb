//! `weight`, and what is said of weights.

use crate::loans::{KINDS, levels, loans, protect, set_own, train};
use crate::program::Folder;
use crate::tables::{add_column, amount, cells, predicted, rewrite, strongest, two_classes};

fn weigh(folder: &Folder, weight: impl Fn(usize) -> f64) {
    add_column(folder, "bank.csv", "exposure", |row| weight(row).to_string());
    set_own(folder, "weight = 'exposure'");
}

#[test]
fn rows_without_weight_teach_nothing_and_every_level_gives_the_same_bits() {
    for kind in KINDS {
        let folder = loans(kind);
        let is_spoilt = |row: usize| row % 5 < 4 && !row.is_multiple_of(3);
        rewrite(&folder, "bank.csv", |rows| {
            for (_, row) in rows[1..].iter_mut().enumerate().filter(|(at, _)| is_spoilt(*at)) {
                row[1] = if row[1] == "yes" { "no" } else { "yes" }.into();
            }
        });
        assert!(train(&folder).auc() < 0.6);
        weigh(&folder, |row| if is_spoilt(row) { 0.0 } else { 100.0 + (row % 7) as f64 * 10.0 });
        let open = train(&folder);
        assert!(open.auc() > 0.8, "{kind}: {}", open.auc());
        for level in &levels(kind)[1..] {
            protect(&folder, level);
            assert_eq!(train(&folder).summary["digest"], open.summary["digest"], "{kind} {level}");
        }
    }
}

#[test]
fn an_amount_is_drawn_to_its_weighted_mean_at_every_level() {
    for kind in KINDS {
        let mut digests = Vec::new();
        for level in levels(kind) {
            let steps = if kind == "trees" { "depth = 1\n[train]\nsteps = 25\nlearning_rate = 0.4" } else { "" };
            let folder =
                strongest(1, amount, &format!("[model]\nkind = '{kind}'\n{steps}\n[privacy]\nprotect = '{level}'"));
            let truth =
                Vec::from_iter(cells(&folder, "labels.csv")[1..].iter().map(|row| row[2].parse::<f64>().unwrap()));
            rewrite(&folder, "labels.csv", |rows| {
                (0..truth.len()).step_by(2).for_each(|row| rows[row + 1][2] = (truth[row] + 100.0).to_string());
            });
            add_column(&folder, "labels.csv", "exposure", |row| ["4", "1"][row % 2].into());
            folder.edit("job.toml", "label = 'label'", "label = 'label'\nweight = 'exposure'");
            digests.push(folder.json("train job.toml --out run")["digest"].clone());
            folder.run("predict job.toml --model run --out new").succeeded();
            let excess =
                (predicted(&folder, "new", "prediction").iter().sum::<f64>() - truth.iter().sum::<f64>()) / 400.0;
            assert!((excess - 80.0).abs() < 8.0, "{kind} {level}: {excess}");
        }
        assert!(digests.iter().all(|digest| *digest == digests[0]), "{kind}");
    }
}

#[test]
fn the_weights_of_validation_rows_cannot_spoil_training() {
    let folder = loans("scorecard");
    weigh(&folder, |row| (1 + row % 2) as f64);
    let even = train(&folder).summary;
    rewrite(&folder, "bank.csv", |rows| rows[4][4] = "10000".into());
    assert_eq!(train(&folder).summary["test"], even["test"]);
    rewrite(&folder, "bank.csv", |rows| rows[4..].iter_mut().step_by(5).for_each(|row| row[4] = "0".into()));
    folder.run("train job.toml").failed(2, &["is 0 in every validation row"]);
}

#[test]
fn equal_weights_are_no_weights() {
    let folder = loans("trees");
    train(&folder);
    let plain = folder.read("run/predictions.csv");
    weigh(&folder, |_| 2.5);
    train(&folder);
    assert_eq!(folder.read("run/predictions.csv"), plain);
}

#[test]
fn figures_count_each_row_as_often_as_its_weight_says() {
    let folder = loans("linear");
    let rows = cells(&folder, "bank.csv");
    let weight = |row: usize| if rows[row + 1][1] == "yes" { 1 } else { 4 + row % 2 };
    weigh(&folder, |row| weight(row) as f64);
    let trained = train(&folder);
    assert!(!trained.warns(&["calibrated"]) && trained.summary["reweighted"] == false);
    let weighted = folder.json("evaluate job.toml --model run");
    assert!(
        (weighted["scores"]["nll"].as_f64().unwrap() - trained.summary["test"]["nll"].as_f64().unwrap()).abs() < 1e-12
    );

    for table in ["bank.csv", "shop.csv"] {
        rewrite(&folder, table, |rows| {
            let copies = |row: usize| (0..weight(row)).map(move |copy| (row, copy));
            let copy = |(row, copy): (usize, usize)| [&[format!("{row}-{copy}")], &rows[row + 1][1..]].concat();
            let test_rows = Vec::from_iter((4..600).step_by(5).flat_map(copies).map(copy));
            rows.splice(1.., test_rows);
        });
    }
    folder.edit("job.toml", "weight = 'exposure'", "");
    let repeated = folder.json("evaluate job.toml --model run");
    let scores = ["auc", "ks", "average_precision", "accuracy", "nll", "brier"].map(|name| format!("/scores/{name}"));
    let others = [
        "/deciles/2/observed",
        "/deciles/2/gain",
        "/thresholds/6/approval_rate",
        "/thresholds/6/approved_positive_rate",
    ];
    for figure in scores.iter().map(String::as_str).chain(others) {
        let [weighted, repeated] =
            [&weighted, &repeated].map(|summary| summary.pointer(figure).unwrap().as_f64().unwrap());
        assert!((weighted - repeated).abs() < 1e-9, "{figure}: {weighted}, not {repeated}");
    }
}

#[test]
fn bad_weights_are_refused_and_uneven_ones_named() {
    let folder = loans("linear");
    weigh(&folder, |_| 1.0);
    for (cell, cause) in [("-1", "below 0"), ("", "exposure"), ("heavy", "heavy")] {
        rewrite(&folder, "bank.csv", |rows| rows[6][4] = cell.into());
        folder.run("train job.toml").failed(2, &["bank.csv:7", cause]);
    }
    rewrite(&folder, "bank.csv", |rows| rows[6][4] = "500".into());
    train(&folder).warning(&["a few rows carry most"]);
    rewrite(&folder, "bank.csv", |rows| rows[1..].iter_mut().for_each(|row| row[4] = "0".into()));
    folder.run("train job.toml").failed(2, &["is 0 in every training row"]);
}

#[test]
fn class_weights_find_classes_as_positive_does_and_have_a_limit() {
    let folder = strongest(1, two_classes, "[train]\nsteps = 2\nclass_weights = { true = 3 }\n");
    folder.run("train job.toml").succeeded();
    folder.edit("job.toml", "true = 3", "yes = 1e308");
    folder.run("train job.toml").failed(2, &["`class_weights`", "at most 1e15"]);
}
