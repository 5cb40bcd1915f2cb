//! Half the Tweedie deviance under a log link, for counts and other amounts that are never negative. Its power is 1 for Poisson's, and
//! 2 for Gamma's.

use serde::{Deserialize, Serialize};

use crate::objective::interface::{LossPoint, Objective, Predicted, Start};
use crate::objective::metrics::Headline;
use crate::objective::{LabelTask, Labels, Loss, Scores, TrainingLabels};

pub(super) const POISSON: Loss = Loss {
    name: "poisson",
    task: LabelTask::Regression,
    is_quadratic: false,
    power: Some(1.0),
    hessian_bound: 1.0,
    gradient_bits: 16,
    longest_move: 2.0,
    link: "log",
    in_xgboost: ["count:poisson", "1E0"],
};
pub(super) const GAMMA: Loss = Loss { name: "gamma", power: Some(2.0), in_xgboost: ["reg:gamma", "1E0"], ..POISSON };
pub(super) const TWEEDIE: Loss =
    Loss { name: "tweedie", power: Some(1.5), in_xgboost: ["reg:tweedie", "1E0"], ..POISSON };

/// No margin is taken to be larger, so that every prediction is finite and above zero.
const MARGIN_LIMIT: f64 = 50.0;

/// The margin is the logarithm of the rate, as a share of the `mean` one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogLink {
    mean: f64,
    power: f64,
    /// Pearson's, about that mean. The loss is divided by it, so that it counts as a log likelihood does, whatever the label's unit.
    dispersion: f64,
}

/// (exp(c·m) − 1) / c, which is m where c is zero.
fn growth(c: f64, margin: f64) -> f64 {
    if c == 0.0 { margin } else { libm::expm1(c * margin) / c }
}

impl LogLink {
    /// Half the deviance of a `label`, less a term that no `margin` changes.
    fn loss(&self, label: f64, margin: f64) -> f64 {
        growth(2.0 - self.power, margin) - label * growth(1.0 - self.power, margin)
    }

    /// That loss at the label's own logarithm.
    fn least(&self, label: f64) -> f64 {
        if label > 0.0 { self.loss(label, libm::log(label)) } else { -1.0 / (2.0 - self.power) }
    }
}

impl Objective for LogLink {
    fn fit(labels: &Labels, training: &[u32], power: Option<f64>) -> Result<Self, String> {
        let total = |of: &dyn Fn(u32) -> f64| training.iter().map(|&row| labels.row_weight(row) * of(row)).sum::<f64>();
        let mean = total(&|row| labels.values[row as usize]) / total(&|row| labels.exposure(row));
        let mut fitted = Self { mean, power: power.expect("a log link has one"), dispersion: 1.0 };
        let usual = labels.mean_exposure(training);
        let squared = |row: u32| {
            fitted.weight_of_exposure(labels.exposure(row) / usual) * libm::pow(labels.rate(row) / mean - 1.0, 2.0)
        };
        fitted.dispersion = total(&squared) / training.len() as f64;
        if !(mean.is_normal() && fitted.dispersion.is_normal()) {
            return Err("is the same for each unit of exposure, or has values too large or too small to scale.".into());
        }
        Ok(fitted)
    }

    fn link(&self, rate: f64) -> f64 {
        libm::log(rate / self.mean + f64::MIN_POSITIVE)
    }

    fn predictions(&self, margins: Vec<f64>) -> Vec<f64> {
        margins.into_iter().map(|margin| self.mean * libm::exp(margin.clamp(-MARGIN_LIMIT, MARGIN_LIMIT))).collect()
    }

    fn margin_scale(&self, _: Option<usize>) -> (f64, f64) {
        (1.0, libm::log(self.mean))
    }

    fn start(&self, _: TrainingLabels<'_>) -> Start {
        Start { margins: vec![0.0], shifts: vec![0.0], class_weights: Vec::new() }
    }

    fn at(&self, rate: f64, margin: f64, _: f64) -> LossPoint {
        let (label, hessian) = (rate / self.mean, libm::exp((2.0 - self.power) * margin));
        LossPoint {
            loss: self.loss(label, margin) / self.dispersion,
            gradient: (hessian - label * libm::exp((1.0 - self.power) * margin)) / self.dispersion,
            hessian: hessian / self.dispersion,
            amount: libm::exp(margin),
        }
    }

    fn least_loss(&self, rate: f64) -> f64 {
        self.least(rate / self.mean) / self.dispersion
    }

    fn weight_of_exposure(&self, exposure: f64) -> f64 {
        libm::pow(exposure, 2.0 - self.power)
    }

    fn power(&self) -> Option<f64> {
        Some(self.power)
    }

    fn deviance(&self, label: f64, amount: f64) -> Option<f64> {
        Some(-2.0 * libm::pow(amount, 2.0 - self.power) * self.least(label / amount))
    }

    fn scores(&self, rows: &Predicted<'_>) -> Scores {
        let deviance = Some(rows.mean(|amount, label| self.deviance(label, amount).unwrap_or_default()).value);
        let balance =
            Some(rows.mean(|amount, _| amount).value / rows.mean(|_, label| label).value).filter(|it| it.is_finite());
        Scores { deviance, balance, ..rows.scores_of_errors() }
    }

    fn headline(&self, rows: &Predicted<'_>) -> Option<Headline> {
        let estimate = rows.mean(|amount, label| self.deviance(label, amount).unwrap_or_default());
        Some(Headline { name: "deviance".into(), estimate, is_error: true })
    }
}
