//! How a job trains a network: its settings, and their defaults.

use super::Architecture;
use super::coordinator::Optimizer;
use crate::family::Stopping;

/// The step size halves after this many validations without a gain, in a run of so many `steps`.
const PATIENCE: u32 = 8;
/// The same in a run that may stop early, and the validations without a gain that end it.
const SHORT_PATIENCE: u32 = 5;
const WITHOUT_GAIN: u32 = 10;
/// The step size halves this many times at most.
const HALVINGS: u32 = 4;
/// The most validations when the job sets no length.
const PERIOD_LIMIT: u32 = 1000;

/// Rows in one query that only scores.
pub(super) const SCORING_CHUNK: usize = 256;

/// A job's network, and how to train it.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub(crate) architecture: Architecture,
    pub(crate) training: Training,
    pub(crate) seed: u64,
}

/// Each setting is as the job gives it.
#[derive(Clone, Debug)]
pub(crate) struct Training {
    pub(crate) method: Method,
    pub(crate) batch: Option<usize>,
    pub(crate) steps: Option<u32>,
    pub(crate) epochs: Option<u32>,
    pub(crate) learning_rate: Option<f64>,
    pub(crate) penalty: Option<f64>,
    pub(crate) temperature: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Sgd,
    Adam,
    Genetic,
    EntropyBoost,
    UniformBoost,
}

impl Method {
    pub(crate) fn is_boosting(self) -> bool {
        matches!(self, Self::EntropyBoost | Self::UniformBoost)
    }
}

impl Training {
    /// The rows in a batch, given how many are for training.
    pub(super) fn batch_size(&self, rows: usize) -> usize {
        self.batch.unwrap_or((rows / 64).next_power_of_two().clamp(32, 256))
    }

    /// The default is a fixed prior on the weights, so it fades as `rows` grow. Amounts are often nearly free of noise,
    /// which calls for a weak one.
    pub(super) fn penalty(&self, layered: bool, is_regression: bool, rows: usize) -> f64 {
        let prior = match (is_regression, layered) {
            (true, _) => 0.05,
            (false, true) => 3.0,
            (false, false) => 0.3,
        };
        self.penalty.unwrap_or(prior / rows.max(500) as f64)
    }

    pub(super) fn optimizer(&self) -> Optimizer {
        match self.method {
            Method::Sgd => Optimizer::Sgd { frozen: false },
            Method::Adam => Optimizer::Adam,
            Method::Genetic => Optimizer::Genetic,
            Method::EntropyBoost => Optimizer::Boosting { temperature: Some(self.temperature.unwrap_or(4.0)) },
            Method::UniformBoost => Optimizer::Boosting { temperature: None },
        }
    }

    /// The step size after so many stalls.
    pub(super) fn rate(&self, layered: bool, stalls: u32) -> f64 {
        let usual = match self.method {
            Method::Sgd | Method::Genetic => 0.1,
            Method::Adam if layered => 0.005,
            Method::Adam => 0.03,
            Method::EntropyBoost | Method::UniformBoost => 0.25,
        };
        self.learning_rate.unwrap_or(usual) / f64::from(1 << stalls.min(HALVINGS))
    }

    /// `rows` are the training rows.
    pub(super) fn stopping(&self, rows: usize) -> Stopping {
        let size = self.batch_size(rows);
        let steps_in = |epochs: u32| u32::try_from((rows * epochs as usize).div_ceil(size)).unwrap_or(u32::MAX);
        let period = match self.steps {
            Some(steps) => steps.div_ceil(25).clamp(20, 1000),
            None => (steps_in(1) / 2).clamp(20, 250),
        };
        let may_stop_early = self.steps.is_none();
        Stopping {
            period,
            most_steps: self.steps.or(self.epochs.map(steps_in)).unwrap_or(PERIOD_LIMIT * period),
            patience: if may_stop_early { SHORT_PATIENCE } else { PATIENCE },
            least_gain: 0.0,

            most_without_gain: may_stop_early.then_some(WITHOUT_GAIN),
        }
    }
}
