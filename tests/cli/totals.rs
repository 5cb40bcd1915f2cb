//! A model's predictions add up to what was observed, whatever the labels' tail and the classes' weights.

use crate::loans::{KINDS, change, levels, loans, protect, train};
use crate::program::Folder;
use crate::tables::{ROWS, add_column, amount, cells, predicted, rewrite, split, strongest};

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

fn labels(folder: &Folder) -> Vec<f64> {
    cells(folder, "labels.csv")[1..].iter().map(|row| row[2].parse().unwrap()).collect()
}

#[test]
fn one_huge_claim_counts_in_full_in_the_training_total_at_every_level() {
    let claim = |values: &[f64]| format!("{:.0}", 1000.0 * libm::exp(values[0] + values[1]));
    for (kind, steps) in [("linear", ""), ("scorecard", ""), ("trees", "depth = 2\n[train]\nsteps = 10")] {
        let mut digests = Vec::new();
        for level in levels(kind) {
            let settings = format!("[model]\nkind = '{kind}'\n{steps}\n[privacy]\nprotect = '{level}'");
            let folder = strongest(1, claim, &settings);
            split(&folder, |_| "train");
            rewrite(&folder, "labels.csv", |rows| rows[9][2] = "2000000".into());
            digests.push(folder.json("train job.toml --out run")["digest"].clone());
            folder.run("predict job.toml --model run --out new").succeeded();
            let balance = mean(predicted(&folder, "new", "prediction")) / mean(labels(&folder));
            assert!((balance - 1.0).abs() < 0.002, "{kind} {level}: {balance}");
        }
        assert!(digests.iter().all(|digest| *digest == digests[0]), "{kind}");
    }
}

#[test]
fn trees_still_tell_ordinary_amounts_apart_beside_a_huge_one() {
    let folder = strongest(1, amount, "[train]\nsteps = 150\n[privacy]\nprotect = 'none'");
    split(&folder, |_| "train");
    let ordinary = labels(&folder);
    let centre = mean(ordinary.clone());
    let deviation = mean(ordinary.iter().map(|label| (label - centre) * (label - centre))).sqrt();
    add_column(&folder, "w1.csv", "fire", |row| u8::from(row < 4).to_string());
    rewrite(&folder, "labels.csv", |rows| {
        rows[1..5].iter_mut().for_each(|row| row[2] = (500.0 * deviation).to_string())
    });
    folder.run("train job.toml --out run").succeeded();
    let errors = predicted(&folder, "run", "prediction").into_iter().zip(ordinary).skip(4);
    let error = mean(errors.map(|(prediction, label)| (prediction - label).abs()));
    assert!(error < 0.2 * deviation, "{error} of {deviation}");
}

#[test]
fn an_amount_that_is_the_difference_of_two_parties_columns_is_fitted() {
    let folder = strongest(1, amount, "[model]\nkind = 'linear'\n");
    let (own, other) = (cells(&folder, "labels.csv"), cells(&folder, "w1.csv"));
    let number = |table: &[Vec<String>], row: usize| table[row][1].parse::<f64>().unwrap();
    rewrite(&folder, "w1.csv", |rows| {
        (1..=ROWS).for_each(|row| rows[row][1] = (number(&own, row) + 0.04 * number(&other, row)).to_string());
    });
    rewrite(&folder, "labels.csv", |rows| (1..=ROWS).for_each(|row| rows[row][2] = other[row][1].clone()));
    let fitted = folder.json("train job.toml")["test"]["r2"].as_f64().unwrap();
    assert!(fitted > 0.99, "{fitted}");
}

#[test]
fn class_weights_move_the_predicted_class_and_leave_the_probabilities_true() {
    for (kind, has_three) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let folder = loans(kind);
        change(&folder, "bank.csv", 1, |row, old| if has_three && row % 7 == 0 { "void" } else { old }.into());
        let chosen = || cells(&folder, "run/predictions.csv").iter().filter(|row| row[1] == "yes").count();
        train(&folder);
        let (chosen_before, chances) = (chosen(), predicted(&folder, "run", "p_yes"));
        folder.edit("job.toml", "[train]", "[train]\nclass_weights = { yes = 4 }");
        let weighted = train(&folder);
        assert!(weighted.summary["reweighted"] == false && !weighted.warns(&["calibrated"]));
        assert_eq!(predicted(&folder, "run", "p_yes"), chances, "{kind} {has_three}");
        assert!(chosen() > chosen_before + 50, "{kind} {has_three}");

        let trained = cells(&folder, "run/predictions.csv");
        protect(&folder, levels(kind).last().unwrap());
        folder.edit("job.toml", "class_weights = { yes = 4 }", "");
        folder.run("predict job.toml --model run --out new").succeeded();
        assert!(cells(&folder, "new/predictions.csv").iter().zip(trained).all(|(new, old)| new[..3] == old[..3]));
    }
}
