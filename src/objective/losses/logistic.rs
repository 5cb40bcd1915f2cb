//! Cross-entropy, for classes.
//!
//! Trees and linear models take each class against the rest, with a logit of its own. Networks take a softmax.

use std::sync::Arc;

use autodiff::circuit::Op;
use autodiff::tensor::{Features, Precision, Tensor};
use serde::{Deserialize, Serialize};

use crate::objective::interface::{LossPoint, Objective, Predicted, Start};
use crate::objective::metrics::{self, Estimate, Headline};
use crate::objective::{BatchLoss, LabelTask, Labels, Loss, LossCircuit, Scores, TrainingLabels, separate_scores};

pub(super) const LOSS: Loss = Loss {
    name: "logistic",
    task: LabelTask::Classification,
    is_quadratic: false,
    power: None,
    hessian_bound: 0.25,
    gradient_bits: 10,
    longest_move: 8.0,
    link: "logistic",
    in_xgboost: ["binary:logistic", "5E-1"],
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Logistic {
    classes: Vec<String>,
    /// The shard keeps these beside the classes.
    #[serde(skip)]
    decision_weights: Vec<f64>,
}

impl Logistic {
    /// A row of true probability p shows a class with chance `stray + gap · p`. Gives those two.
    fn noise(&self, kept: f64) -> (f64, f64) {
        let stray = (1.0 - kept) / (self.classes.len() - 1) as f64;
        (stray, kept - stray)
    }

    /// Each row's probabilities and class.
    fn rows<'a>(&self, rows: &Predicted<'a>) -> impl Iterator<Item = (&'a [f64], usize)> + use<'a> {
        rows.predictions.chunks_exact(self.classes.len()).zip(rows.labels.iter().map(|&label| label as usize))
    }

    fn accuracy(&self, rows: &Predicted<'_>) -> Estimate {
        Estimate::mean(self.rows(rows).map(|(p, label)| f64::from(self.decide(p) == label)), rows.weights)
    }
}

impl Objective for Logistic {
    fn fit(labels: &Labels, _: &[u32], _: Option<f64>) -> Result<Self, String> {
        Ok(Self { classes: labels.classes.clone().ok_or("has no classes")?, decision_weights: Vec::new() })
    }

    fn classes(&self) -> &[String] {
        &self.classes
    }

    /// This is the choice with the least expected cost, where missing a class costs its weight.
    fn decide(&self, probabilities: &[f64]) -> usize {
        if self.decision_weights.is_empty() {
            return metrics::best(probabilities);
        }
        metrics::best(&Vec::from_iter(probabilities.iter().zip(&self.decision_weights).map(|(p, weight)| p * weight)))
    }

    fn decision_weights(&self) -> &[f64] {
        &self.decision_weights
    }

    fn weigh_decisions(&mut self, class_weights: &[f64]) {
        self.decision_weights = class_weights.into();
    }

    /// A class that never occurred gets a logit that is low, but finite.
    fn link(&self, probability: f64) -> f64 {
        libm::log(probability + f64::MIN_POSITIVE)
    }

    fn predictions(&self, mut logits: Vec<f64>) -> Vec<f64> {
        logits.chunks_exact_mut(self.classes.len()).for_each(metrics::softmax);
        logits
    }

    /// The one margin of two classes is the second's logit.
    fn margin_scale(&self, positive: Option<usize>) -> (f64, f64) {
        (if self.classes.len() == 2 && positive == Some(0) { -1.0 } else { 1.0 }, 0.0)
    }

    /// Class weights would bias the correction for noise, so under noise they shift the finished logits instead.
    fn start(&self, TrainingLabels { labels, training, class_weights, kept }: TrainingLabels<'_>) -> Start {
        let classes = self.classes.len();
        let (stray, gap) = self.noise(kept);
        let least = 0.5 / training.len() as f64;
        let shares =
            Vec::from_iter(labels.prior(training).iter().map(|seen| ((seen - stray) / gap).clamp(least, 1.0 - least)));
        let log_odds = |class: usize, weights: &[f64]| {
            let rest: f64 =
                (0..classes).filter(|&other| other != class).map(|other| shares[other] * weights[other]).sum();
            libm::log(shares[class] * weights[class] / rest)
        };
        let weights = if kept < 1.0 { vec![1.0; classes] } else { class_weights.to_vec() };
        let scored = classes - separate_scores(classes)..classes;
        Start {
            margins: scored.clone().map(|class| log_odds(class, &weights).clamp(-16.0, 16.0)).collect(),
            shifts: scored.map(|class| log_odds(class, class_weights) - log_odds(class, &weights)).collect(),
            class_weights: weights,
        }
    }

    /// The model's probability goes through the labels' own noise, so that the optimum is that of the true labels.
    fn at(&self, label: f64, logit: f64, kept: f64) -> LossPoint {
        let (stray, gap) = self.noise(kept);
        let [p, not_p] = [-logit, logit].map(|exponent| 1.0 / (1.0 + libm::exp(exponent)));
        let shown = stray + gap * p;
        let not_shown = 1.0 - stray - gap + gap * not_p;
        let rise = gap * p * not_p;
        let (chance, gradient) = if label == 1.0 { (shown, -rise / shown) } else { (not_shown, rise / not_shown) };
        LossPoint { loss: -libm::log(chance), gradient, hessian: rise * rise / (shown * not_shown), amount: 0.0 }
    }

    fn for_network(&self, given: TrainingLabels<'_>, precision: Precision) -> Option<BatchLoss> {
        let count = self.classes.len();
        let (circuit, weights) = if given.kept < 1.0 {
            (through_noise(given.kept, given.class_weights, precision), &vec![1.0; count][..])
        } else {
            (LossCircuit::cross_entropy(count), given.class_weights)
        };
        let rows = (0..count).flat_map(|label| (0..count).map(move |class| f64::from(class == label) * weights[class]));
        let classes = given.labels.values.iter().map(|&class| class as u32).collect();
        let targets = Box::new(ClassTargets { by_class: Tensor::collect(precision, count, count, rows), classes });
        Some(BatchLoss { circuit, targets, row_weights: given.labels.row_weights.clone() })
    }

    fn scores(&self, rows: &Predicted<'_>) -> Scores {
        let losses = self.rows(rows).map(|(p, label)| -libm::log(p[label] + f64::MIN_POSITIVE));
        // Two classes have the same error, which counts once.
        let squared_error = |(p, label): (&[f64], usize)| {
            let errors = p.iter().enumerate().map(|(class, p)| p - f64::from(class == label));
            errors.skip(usize::from(p.len() == 2)).map(|error| error * error).sum::<f64>()
        };

        Scores {
            accuracy: Some(self.accuracy(rows).value),
            nll: Some(Estimate::mean(losses, rows.weights).value),
            brier: Some(Estimate::mean(self.rows(rows).map(squared_error), rows.weights).value),
            ..rows.ranking.map(|ranked| ranked.ranking.scores_of_order()).unwrap_or_default()
        }
    }

    fn headline(&self, rows: &Predicted<'_>) -> Option<Headline> {
        let (name, estimate) = match self.classes.len() {
            2 => ("auc", rows.ranking?.auc()?),
            _ => ("accuracy", self.accuracy(rows)),
        };
        Some(Headline { name: name.into(), estimate, is_error: false })
    }
}

/// Cross-entropy against labels that were each left as they were with chance `kept`, and otherwise given another
/// class. The model's probabilities go through the same noise first, so its optimum is the true labels' optimum.
/// Class `weights` shift that optimum as weighting true labels would.
fn through_noise(kept: f64, weights: &[f64], precision: Precision) -> LossCircuit {
    let (classes, mut inputs) = (weights.len(), Vec::new());
    let loss = LossCircuit::new(classes, |builder, logits, targets| {
        inputs = vec![builder.input("offsets", 1, classes), builder.input("noise", classes, classes)];
        let unweighted = builder.apply("unweighted", Op::AddRow, &[logits, inputs[0]]);
        let logs = builder.apply("logs", Op::LogSoftmax, &[unweighted]);
        let probabilities = builder.apply("probabilities", Op::Exp, &[logs]);
        let noisy = builder.apply("noisy", Op::Matmul, &[probabilities, inputs[1]]);
        let noisy_logits = builder.apply("noisy logits", Op::Log, &[noisy]);
        builder.apply("loss", Op::SoftCrossEntropy, &[noisy_logits, targets])
    });
    let stray = (1.0 - kept) / (classes - 1) as f64;
    let noise = (0..classes * classes).map(|at| if at / classes == at % classes { kept } else { stray });
    let offsets = Tensor::collect(precision, 1, classes, weights.iter().map(|&weight| -libm::log(weight)));
    let values = [offsets, Tensor::collect(precision, classes, classes, noise)].map(Arc::new);
    loss.with_constants(inputs.into_iter().zip(values).collect())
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
        self.by_class.gather(&Vec::from_iter(rows.iter().map(|&row| self.classes[row as usize])))
    }
}
