//! A model's predictions beside their labels, and the scores that follow.

use std::cell::OnceCell;

use super::interface::Predicted;
use super::ranking::RankedRows;
use super::{Assessment, Scores, Target, metrics};

/// The most classes in the table of confusion.
const CONFUSED_CLASSES: usize = 30;

/// A model's predictions on some rows, beside their labels.
pub(crate) struct Evaluation<'a> {
    pub(crate) target: &'a Target,
    /// Row by row: each class's probability, or the amount.
    pub(crate) predictions: Vec<f64>,
    /// The amount, or the class's place.
    pub(crate) labels: Vec<f64>,
    /// The class whose probability is a row's score. With more than two classes there may be none.
    pub(crate) positive: Option<usize>,
    ranking: OnceCell<RankedRows>,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn new(target: &'a Target, predictions: Vec<f64>, labels: Vec<f64>) -> Self {
        let positive = (target.outputs() == 2).then_some(1);
        Self { target, predictions, labels, positive, ranking: OnceCell::new() }
    }

    /// Makes the scores speak of the `positive` class, if there is one.
    pub(crate) fn about(self, positive: Option<usize>) -> Self {
        Self { positive: positive.or(self.positive), ranking: OnceCell::new(), ..self }
    }

    /// Picks `rows` out of every aligned row's predictions and labels.
    pub(crate) fn of(target: &'a Target, predictions: &[f64], labels: &[f64], rows: &[u32]) -> Self {
        let width = target.outputs();
        let predictions = rows.iter().flat_map(|&row| &predictions[row as usize * width..][..width]).copied().collect();
        Self::new(target, predictions, rows.iter().map(|&row| labels[row as usize]).collect())
    }

    /// The same on the rows whose places are wanted.
    pub(crate) fn only(&self, is_wanted: impl Fn(usize) -> bool) -> Self {
        let rows = Vec::from_iter((0..self.labels.len() as u32).filter(|&row| is_wanted(row as usize)));
        Self::of(self.target, &self.predictions, &self.labels, &rows).about(self.positive)
    }

    /// Each row's predictions and label.
    fn rows(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.predictions.chunks_exact(self.target.outputs()).zip(self.labels.iter().copied())
    }

    /// The rows by their score: the amount, the positive class's probability, or else the likeliest class's. An outcome
    /// is the true amount, or 1 if the row has that class.
    fn ranking(&self) -> &RankedRows {
        let scored = |(values, label): (&[f64], f64)| {
            let class = self.positive.unwrap_or_else(|| metrics::best(values));
            (values[class], if values.len() == 1 { label } else { f64::from(label as usize == class) })
        };
        self.ranking.get_or_init(|| RankedRows::new(self.rows().map(scored)))
    }

    /// None without rows.
    fn predicted(&self) -> Option<Predicted<'_>> {
        let ranking = self.positive.map(|_| self.ranking());
        Some(Predicted { predictions: &self.predictions, labels: &self.labels, ranking })
            .filter(|_| !self.labels.is_empty())
    }

    pub(crate) fn scores(&self) -> Scores {
        self.predicted().map(|rows| self.target.scores(&rows)).unwrap_or_default()
    }

    pub(crate) fn assess(&self) -> Assessment {
        let is_amount = self.target.classes().is_empty();
        let has_total = self.positive.is_some() || is_amount && self.labels.iter().all(|&label| label >= 0.0);
        let mut assessment = Assessment::new(self.positive, self.scores(), self.ranking().ranking.clone(), has_total);
        assessment.headline = self.predicted().and_then(|rows| self.target.headline(&rows));
        if is_amount {
            assessment.residuals = self.rows().map(|(amount, label)| (amount[0], label - amount[0])).collect();
        } else {
            assessment.confusion = self.confusion();
        }
        assessment
    }

    fn confusion(&self) -> Vec<Vec<usize>> {
        let classes = self.target.outputs().min(CONFUSED_CLASSES);
        let mut counts = vec![vec![0; classes]; classes];
        let pairs = self.rows().map(|(probabilities, label)| (label as usize, self.target.decide(probabilities)));
        pairs.filter(|&(label, given)| label.max(given) < classes).for_each(|(label, given)| counts[label][given] += 1);
        counts
    }
}
