//! Half the squared error, for regression.

use autodiff::circuit::Op;
use autodiff::tensor::{Precision, Tensor};
use serde::{Deserialize, Serialize};

use crate::objective::interface::{LossPoint, Objective};
use crate::objective::{BatchLoss, LabelTask, Labels, Loss, LossCircuit, TrainingLabels};

pub(super) const LOSS: Loss = Loss {
    name: "squared",
    task: LabelTask::Regression,
    is_quadratic: true,
    power: None,
    hessian_bound: 1.0,
    gradient_bits: 0,
    longest_move: f64::INFINITY,
    link: "identity",
    in_xgboost: ["reg:squarederror", "0E0"],
};

/// The margin is the amount, in units of `deviation` from `mean`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Squared {
    mean: f64,
    deviation: f64,
}

impl Objective for Squared {
    fn fit(labels: &Labels, training: &[u32], _: Option<f64>) -> Result<Self, String> {
        let values = || training.iter().map(|&row| labels.values[row as usize]);
        let mean = values().sum::<f64>() / training.len() as f64;
        let deviation =
            (values().map(|value| (value - mean) * (value - mean)).sum::<f64>() / training.len() as f64).sqrt();
        if !deviation.is_normal() {
            return Err("has values too large or too small to scale. Change their unit.".into());
        }
        Ok(Self { mean, deviation })
    }

    fn link(&self, amount: f64) -> f64 {
        (amount - self.mean) / self.deviation
    }

    fn predictions(&self, outputs: Vec<f64>) -> Vec<f64> {
        outputs.into_iter().map(|output| self.mean + self.deviation * output).collect()
    }

    fn margin_scale(&self, _: Option<usize>) -> (f64, f64) {
        (self.deviation, self.mean)
    }

    fn at(&self, amount: f64, margin: f64, _: f64) -> LossPoint {
        let error = margin - self.link(amount);
        LossPoint { loss: error * error / 2.0, gradient: error, hessian: 1.0, amount: 0.0 }
    }

    fn for_network(
        &self,
        TrainingLabels { labels, .. }: TrainingLabels<'_>,
        precision: Precision,
    ) -> Option<BatchLoss> {
        let circuit = LossCircuit::new(1, |builder, score, target| {
            let error = builder.apply("error", Op::Sub, &[score, target]);
            let square = builder.apply("square", Op::Mul, &[error, error]);
            builder.apply("loss", Op::Scale { by: 0.5 }, &[square])
        });
        let scaled = labels.values.iter().map(|&amount| self.link(amount));
        let targets = Box::new(Tensor::collect(precision, labels.values.len(), 1, scaled));
        Some(BatchLoss { circuit, targets, row_weights: labels.row_weights.clone() })
    }
}
