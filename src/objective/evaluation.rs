//! A model's predictions beside their labels, and the scores that follow.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::interface::Predicted;
use super::labels::Labels;
use super::ranking::RankedRows;
use super::row_weights::{normalised, weight_of};
use super::{Assessment, Scores, Target, metrics};

/// The most classes in the table of confusion.
const CONFUSED_CLASSES: usize = 30;

/// A model's predictions on some rows, beside their labels.
pub(crate) struct Evaluation<'a> {
    pub(crate) target: &'a Target,
    /// Row by row: each class's probability, or the amount for an exposure of 1.
    pub(crate) predictions: Vec<f64>,
    labels: Labels,
    /// The class whose probability is a row's score. With more than two classes there may be none.
    pub(crate) positive: Option<usize>,
    ranking: OnceCell<RankedRows>,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn new(target: &'a Target, predictions: Vec<f64>, labels: Labels) -> Self {
        let positive = (target.outputs() == 2).then_some(1);
        Self { target, predictions, labels, positive, ranking: OnceCell::new() }
    }

    /// Makes the scores speak of the `positive` class, if there is one.
    pub(crate) fn about(self, positive: Option<usize>) -> Self {
        Self { positive: positive.or(self.positive), ranking: OnceCell::new(), ..self }
    }

    /// Picks `rows` out of every aligned row's predictions and labels.
    pub(crate) fn of(target: &'a Target, predictions: &[f64], labels: &Labels, rows: &[u32]) -> Self {
        let width = target.outputs();
        let predictions = rows.iter().flat_map(|&row| &predictions[row as usize * width..][..width]).copied().collect();
        Self::new(target, predictions, labels.select(rows))
    }

    /// The same on the rows whose places are wanted.
    pub(crate) fn only(&self, is_wanted: impl Fn(usize) -> bool) -> Self {
        let rows = Vec::from_iter((0..self.labels.values.len() as u32).filter(|&row| is_wanted(row as usize)));
        Self::of(self.target, &self.predictions, &self.labels, &rows).about(self.positive)
    }

    /// Each row's predictions and label.
    fn rows(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.predictions.chunks_exact(self.target.outputs()).zip(self.labels.values.iter().copied())
    }

    /// The rows by their score: the amount, the positive class's probability, or else the likeliest class's. An outcome
    /// is the true amount, or 1 if the row has that class. With exposures both are rates, and a row counts by its exposure.
    fn ranking(&self) -> &RankedRows {
        let scored = |((values, label), row): ((&[f64], f64), u32)| {
            let class = self.positive.unwrap_or_else(|| metrics::best(values));
            (values[class], if values.len() == 1 { self.labels.rate(row) } else { f64::from(label as usize == class) })
        };
        let weight = |row: usize| weight_of(&self.labels.given_weights, row) * self.labels.exposure(row as u32);
        let weights = || normalised((0..self.labels.values.len()).map(weight).collect());
        self.ranking.get_or_init(|| RankedRows::new(self.rows().zip(0..).map(scored), weights()))
    }

    /// As `predictions`, but for each row's own exposure.
    fn amounts(&self) -> Cow<'_, [f64]> {
        match &self.labels.exposures[..] {
            [] => (&self.predictions).into(),
            exposures => self.predictions.iter().zip(exposures).map(|(rate, exposure)| rate * exposure).collect(),
        }
    }

    /// What the target makes of the rows. None if there are none.
    fn judge<T>(&self, judge: impl FnOnce(&Predicted<'_>) -> T) -> Option<T> {
        let (ranking, weights) =
            (self.positive.map(|_| self.ranking()), &normalised(self.labels.given_weights.clone()));
        let rows = Predicted { predictions: &self.amounts(), labels: &self.labels.values, weights, ranking };
        (!rows.labels.is_empty()).then(|| judge(&rows))
    }

    pub(crate) fn scores(&self) -> Scores {
        self.judge(|rows| self.target.scores(rows)).unwrap_or_default()
    }

    pub(crate) fn assess(&self) -> Assessment {
        let is_amount = self.target.classes().is_empty();
        let has_total = self.positive.is_some() || is_amount && self.labels.values.iter().all(|&label| label >= 0.0);
        let mut assessment = Assessment::new(self.positive, self.scores(), self.ranking().ranking.clone(), has_total);
        assessment.headline = self.judge(|rows| self.target.headline(rows)).flatten();
        if is_amount {
            assessment.residuals = self
                .amounts()
                .iter()
                .zip(&self.labels.values)
                .map(|(&amount, label)| (amount, label - amount))
                .collect();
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
