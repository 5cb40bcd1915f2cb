//! Labels, the losses that training minimises, and the metrics that judge a model.

mod bands;
mod evaluation;
mod labels;
mod loss;
pub(crate) mod metrics;
mod one_vs_rest;
mod ranking;
pub(crate) mod row_weights;
mod scores;
mod target;

use std::sync::Arc;

use autodiff::tensor::{Features, Precision, Tensor};
pub(crate) use bands::{Bands, Decile, Threshold};
use base::error::Result;
pub(crate) use evaluation::{Evaluation, Gain};
pub(crate) use labels::{CLASS_LIMIT, ClassWeights, LabelTask, Labels, plain_class};
pub(crate) use loss::{Loss, Losses};
pub(crate) use one_vs_rest::{LossPoint, OneVsRest, margins_from_outputs, outputs_from_margins, separate_scores};
pub(crate) use ranking::Ranking;
pub(crate) use row_weights::RowWeights;
pub(crate) use scores::Scores;
pub(crate) use target::Target;

/// What a network's optimizer minimises: the loss of its output against targets that only the coordinator has.
pub(crate) struct Objective {
    pub(crate) loss: Loss,
    /// A row of targets for each row of the data.
    pub(crate) targets: Box<dyn Features>,
    /// Empty if every row counts the same.
    pub(crate) row_weights: Vec<f64>,
}

impl Objective {
    /// The loss against `labels`, each of which was left as it is with chance `kept`. `weights` go by class.
    pub(crate) fn new(labels: &Labels, target: &Target, weights: &[f64], kept: f64, precision: Precision) -> Self {
        if let Target::Amount { mean, deviation } = target {
            let scaled = labels.values.iter().map(|value| (value - mean) / deviation);
            let targets = Box::new(Tensor::collect(precision, labels.values.len(), 1, scaled));
            return Self { loss: Loss::squared_error(), targets, row_weights: labels.row_weights.clone() };
        }
        let count = weights.len();
        let (loss, weights) = if kept < 1.0 {
            (Loss::through_noise(kept, weights, precision), &vec![1.0; count][..])
        } else {
            (Loss::cross_entropy(count), weights)
        };
        let rows = (0..count).flat_map(|label| (0..count).map(move |class| f64::from(class == label) * weights[class]));
        let classes = labels.values.iter().map(|&class| class as u32).collect();
        let targets = ClassTargets { by_class: Tensor::collect(precision, count, count, rows), classes };
        Self { loss, targets: Box::new(targets), row_weights: labels.row_weights.clone() }
    }

    pub(crate) fn losses(&self, scores: Arc<Tensor>, rows: &[u32]) -> Result<Losses<'_>> {
        let weights = rows.iter().map_while(|&row| self.row_weights.get(row as usize).copied()).collect();
        Ok(self.loss.evaluate(scores, self.targets.batch(rows))?.weighted(weights))
    }
}

struct ClassTargets {
    /// A row of targets for each class.
    by_class: Tensor,
    classes: Vec<u32>,
}

impl Features for ClassTargets {
    fn rows(&self) -> usize {
        self.classes.len()
    }

    fn batch(&self, rows: &[u32]) -> Tensor {
        self.by_class.gather(&rows.iter().map(|&row| self.classes[row as usize]).collect::<Vec<_>>())
    }
}
