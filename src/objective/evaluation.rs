//! A model's predictions beside their labels, and the scores that follow.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

use super::interface::Predicted;
use super::{Ranking, Scores, Target, metrics};

/// How much better the joint model is on the test rows, with a 95% interval. Above zero is better, for RMSE too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Gain {
    /// `auc`, `accuracy` or `rmse`.
    pub(crate) metric: String,
    pub(crate) value: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
}

/// A model's predictions on some rows, beside their labels.
pub(crate) struct Evaluation<'a> {
    pub(crate) target: &'a Target,
    /// Row by row: each class's probability, or the amount.
    pub(crate) predictions: Vec<f64>,
    /// The amount, or the class's place.
    pub(crate) labels: Vec<f64>,
    /// The class whose probability is a row's score. With more than two classes there may be none.
    pub(crate) positive: Option<usize>,
    ranking: OnceCell<Ranking>,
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

    /// Each row's predictions and label.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.predictions.chunks_exact(self.target.outputs()).zip(self.labels.iter().copied())
    }

    /// The rows by their score: the amount, the positive class's probability, or else the likeliest class's. An outcome
    /// is the true amount, or 1 if the row has that class.
    pub(crate) fn ranking(&self) -> &Ranking {
        let scored = |(values, label): (&[f64], f64)| {
            let class = self.positive.unwrap_or_else(|| metrics::best(values));
            (values[class], if values.len() == 1 { label } else { f64::from(label as usize == class) })
        };
        self.ranking.get_or_init(|| Ranking::new(self.rows().map(scored)))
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

    /// `alone` is another model on the same rows.
    pub(crate) fn gain_over(&self, alone: &Self) -> Option<Gain> {
        let joint = self.target.headline(&self.predicted()?)?;
        let alone = self.target.headline(&alone.predicted()?)?.estimate;
        let (value, margin) = if joint.is_error { alone.minus(&joint.estimate) } else { joint.estimate.minus(&alone) };
        Some(Gain { metric: joint.name.into(), value, low: value - margin, high: value + margin })
    }
}
