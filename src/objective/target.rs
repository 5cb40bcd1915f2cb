//! What a model predicts.

use serde::{Deserialize, Serialize};
use table::listed;

use super::{labels, metrics};

/// How a model's outputs are read. It is stored with the coordinator's shard.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Target {
    /// A logit for each class, spelled as in the table.
    Classes(Vec<String>),
    /// One output, in units of `deviation` from `mean`.
    Amount { mean: f64, deviation: f64 },
}

impl Target {
    pub(crate) fn outputs(&self) -> usize {
        match self {
            Self::Classes(classes) => classes.len(),
            Self::Amount { .. } => 1,
        }
    }

    /// Empty for an amount.
    pub(crate) fn classes(&self) -> &[String] {
        if let Self::Classes(classes) = self { classes } else { &[] }
    }

    /// The place of the class that a job calls `positive`.
    pub(crate) fn find_positive(&self, name: &str) -> Result<usize, String> {
        let Self::Classes(classes) = self else { return Err("`positive` does not apply to regression".into()) };
        labels::find_class(classes, name).ok_or_else(|| {
            format!("`positive` is {name:?}, but the classes are {}", listed(classes.iter().map(String::as_str)))
        })
    }

    /// The factor and the shift that take a margin to the label's own unit, or to the `positive` class's logit.
    pub(crate) fn margin_scale(&self, positive: Option<usize>) -> (f64, f64) {
        match *self {
            Self::Amount { mean, deviation } => (deviation, mean),
            Self::Classes(ref classes) if classes.len() == 2 && positive == Some(0) => (-1.0, 0.0),
            Self::Classes(_) => (1.0, 0.0),
        }
    }

    /// Turns a model's outputs, row by row, into probabilities or amounts.
    pub(crate) fn predictions(&self, mut scores: Vec<f64>) -> Vec<f64> {
        match self {
            Self::Classes(classes) => scores.chunks_exact_mut(classes.len()).for_each(metrics::softmax),
            Self::Amount { mean, deviation } => scores.iter_mut().for_each(|score| *score = mean + deviation * *score),
        }
        scores
    }
}
