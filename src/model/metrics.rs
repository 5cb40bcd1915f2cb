//! How good predictions are.

/// The position of the largest score; the first, on a tie.
pub(crate) fn best(scores: &[f64]) -> usize {
    (1..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}

/// The share of rows whose largest score is their label's. `scores` has `classes` values for each row.
pub(crate) fn accuracy(scores: &[f64], classes: usize, labels: impl Iterator<Item = usize>) -> f64 {
    let right = scores.chunks_exact(classes).zip(labels).filter(|(row, label)| best(row) == *label).count();
    right as f64 / (scores.len() / classes) as f64
}
