//! L-BFGS against the conditions that an optimum must meet.

use crate::program::Folder;
use crate::tables::{ROWS, Rule, add_column, cells, predicted, split, strongest, tensor};

fn column(folder: &Folder, table: &str, place: usize) -> Vec<f64> {
    cells(folder, table)[1..].iter().map(|row| row[place].parse().unwrap()).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Noise that no column's size tells of.
fn noise(values: &[f64]) -> f64 {
    (values[0] * 1e4).rem_euclid(97.0) / 48.0 - 1.0
}

/// At the optimum, each input's product with the residuals balances its weight's penalty.
#[test]
fn the_weights_are_the_optimum_of_the_summed_loss_and_the_penalty() {
    let classes: Rule = |values| u8::from(values[0] + 2.0 * values[1] + 2.0 * noise(values) > 0.3).to_string();
    let amounts: Rule = |values| format!("{:.3}", 50.0 + values[0] + 2.0 * values[1] + noise(values));
    for (rule, output, tolerance) in [(classes, "p_1", 1.5), (amounts, "prediction", 0.15)] {
        let folder =
            strongest(1, rule, "[model]\nkind = 'linear'\n[train]\npenalty = 40\n[privacy]\nprotect = 'labels'");
        split(&folder, |_| "train");
        folder.run("train job.toml --out run").succeeded();
        let standardised = |values: &[f64]| {
            let centre = mean(values);
            let deviation = mean(&Vec::from_iter(values.iter().map(|x| (x - centre) * (x - centre)))).sqrt();
            (Vec::from_iter(values.iter().map(|x| (x - centre) / deviation)), deviation)
        };
        let labels = column(&folder, "labels.csv", 2);
        let unit = if output == "prediction" { standardised(&labels).1 } else { 1.0 };
        let residuals =
            Vec::from_iter(predicted(&folder, "run", output).iter().zip(labels).map(|(p, y)| (p - y) / unit));
        assert!((mean(&residuals) * ROWS as f64).abs() < tolerance, "{output}: the intercept has no penalty");
        for (table, party) in [("labels.csv", "weights"), ("w1.csv", "workers.0.weights")] {
            let slope: f64 =
                standardised(&column(&folder, table, 1)).0.iter().zip(&residuals).map(|(x, r)| x * r).sum();
            let pull = 40.0 * tensor(&folder, "run/coordinator.safetensors", party)[0];
            assert!(pull > 8.0 && (slope + pull).abs() < tolerance, "{output}, {party}: {slope} against {pull}");
        }
    }
}

#[test]
fn a_scorecard_bends_where_a_line_cannot() {
    let band: Rule = |values| (values[1].abs() < 0.5).to_string();
    let auc = |kind| {
        strongest(1, band, &format!("[model]\nkind = '{kind}'\n")).json("train job.toml")["test"]["auc"]
            .as_f64()
            .unwrap()
    };
    assert!(auc("scorecard") > 0.97 && auc("linear") < 0.7);
}

/// The coordinator learns each input's sum of cotangents, which for a few rows could tell it who those are.
#[test]
fn no_input_singles_out_a_few_rows() {
    for (kind, inputs) in [("kind = 'linear'", 3), ("kind = 'scorecard'\nbins = 4", 6)] {
        let folder = strongest(1, crate::tables::two_classes, &format!("[model]\n{kind}\n[train]\nsteps = 1\n"));
        split(&folder, |_| "train");
        add_column(&folder, "w1.csv", "spike", |row| if row < 3 { "9" } else { "2" }.into());
        add_column(&folder, "w1.csv", "gap", |row| if row < 9 { "" } else { "1" }.into());
        add_column(&folder, "w1.csv", "city", |row| if row < 6 { "Lima" } else { ["Oslo", "Pune"][row % 2] }.into());
        folder.run("train job.toml --out run").succeeded();
        assert_eq!(tensor(&folder, "run/coordinator.safetensors", "workers.0.weights").len(), inputs, "{kind}");
    }
}
