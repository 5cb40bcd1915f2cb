//! The study's results in the terminal, and the wording that its page shares.

use super::table::aligned;
use crate::study::{Cell, StudyResults, megabytes, milliseconds};

const COLUMNS: usize = 100;
pub(super) const HEADINGS: [&str; 6] = ["optimizer", "accuracy", "paper", "log loss", "bytes", "time"];
pub(super) const METHOD: &str = "Test figures are means over the seeds, and ± is their standard deviation. Application \
    bytes and time are for training and validating the selected configuration.";

/// A cell's figures, under [`HEADINGS`].
pub(super) fn figures(summary: &StudyResults, cell: &Cell) -> [String; 6] {
    let percent = |share: f64| format!("{:.2}%", 100.0 * share);
    let spread =
        if summary.definition.seeds.len() > 1 { format!(" ±{:.4}", cell.nll_deviation) } else { String::new() };
    [
        cell.optimizer.name().into(),
        percent(cell.accuracy),
        cell.paper_accuracy.map_or("-".into(), percent),
        format!("{:.4}{spread}", cell.nll),
        megabytes(cell.bytes as f64),
        milliseconds(cell.seconds),
    ]
}

pub(super) fn budget(summary: &StudyResults) -> String {
    let study = &summary.definition;
    let seeds = study.seeds.len();
    let plural = if seeds == 1 { "" } else { "s" };
    format!(
        "{seeds} seed{plural}; each configuration spends {} forward queries of {} rows.",
        study.queries, study.batch
    )
}

/// A warning for a study that is not the built-in one.
pub(super) fn caveat(summary: &StudyResults) -> Option<String> {
    let opening = if summary.paper_budget { "This is a changed study" } else { "This is not the paper's budget" };
    let changed = summary.changed_settings.join(", ");
    (!changed.is_empty()).then(|| {
        format!("{opening}, so its figures and verdicts neither confirm nor refute the paper's. Changed: {changed}.")
    })
}

fn wrapped(paragraph: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in paragraph.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < COLUMNS => line.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n") + "\n"
}

pub(crate) fn text(summary: &StudyResults) -> String {
    let mut text = wrapped(&budget(summary)) + &caveat(summary).map_or(String::new(), |caveat| wrapped(&caveat));
    let mut rows = vec![HEADINGS.map(String::from).to_vec()];
    let indented = |cell| {
        let mut row = figures(summary, cell).to_vec();
        row[0].insert_str(0, "  ");
        row
    };
    rows.extend(summary.results.iter().map(indented));
    // A workload's name has a line to itself, so that a long one cannot widen the table.
    let table = aligned(&rows);
    let mut lines = table.split_inclusive('\n');
    text.extend(["\n"].into_iter().chain(lines.next()));
    for cells in summary.results.chunk_by(|a, b| a.workload == b.workload) {
        text.extend([cells[0].workload.as_str(), "\n"].into_iter().chain(lines.by_ref().take(cells.len())));
    }
    text += &format!(
        "\n{}\nThe paper's claims, in this run (means are compared, however small the gap)\n",
        wrapped(METHOD)
    );
    for claim in &summary.claims {
        text += &format!("{:<12}{}\n", claim.verdict.name().to_uppercase(), claim.statement);
        for part in &claim.evidence {
            text += &format!("{:14}{:<16}{:<12}{}\n", "", part.subject, part.verdict.name(), part.detail);
        }
    }
    text + &format!("\nDigest: {}\n", summary.digest)
}
