//! A training run's results in the terminal.

use super::table::aligned;
use crate::job::summary::{Gain, Rows, Scores, Summary};

/// The joint model beside the coordinator's columns alone: a heading, then a row for each metric of the task.
pub(super) fn comparison(summary: &Summary) -> Vec<Vec<String>> {
    let figures = |scores: Scores| [scores.auc, scores.accuracy, scores.nll, scores.rmse];
    let pairs = figures(summary.test).into_iter().zip(figures(summary.alone));
    let rows = ["AUC", "accuracy", "log loss", "RMSE"].into_iter().zip(pairs);
    let rows = rows.filter_map(|(name, (joint, alone))| {
        Some(vec![name.into(), format!("{:.4}", joint?), format!("{:.4}", alone?)])
    });
    [["on the test rows", "all parties", "label holder alone"].map(String::from).to_vec()]
        .into_iter()
        .chain(rows)
        .collect()
}

/// Whether the partners' data helps, as a sentence.
pub(super) fn verdict(Gain { metric, value, low, high }: &Gain) -> String {
    let finding = match () {
        () if *low > 0.0 => "The partners' columns help",
        () if *high < 0.0 => "The joint model is worse",
        () => "The test rows do not show that the partners' columns help",
    };
    let metric = if metric == "accuracy" { metric.clone() } else { metric.to_uppercase() };
    format!("{finding}: {metric} improves by {value:.4} (95% interval {low:.4} to {high:.4}).")
}

pub(crate) fn text(summary: &Summary) -> String {
    let Summary { rows: Rows { train, validation, test }, steps, best_step, digest, .. } = summary;
    let mut text =
        format!("Rows: {train} train, {validation} validation, {test} test. Kept step {best_step} of {steps}.\n\n");
    if *test > 0 {
        text += &(aligned(&comparison(summary), 1) + "\n");
    }
    text.extend(summary.gain.iter().map(|gain| verdict(gain) + "\n"));
    text + &format!("Digest: {digest}\n")
}
