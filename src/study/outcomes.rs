//! The results that the coordinator logs, each after the segment that it is about.

use base::error::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Method;
use crate::family::network::coordinator::derivative::Check;

/// The outcome `check`.
#[derive(Serialize, Deserialize)]
pub(super) struct Checked {
    pub(super) workload: String,
    pub(super) checks: Vec<Check>,
}

/// The outcome `train`.
#[derive(Serialize, Deserialize)]
pub(super) struct Trained {
    pub(super) workload: String,
    pub(super) seed: u32,
    pub(super) optimizer: Method,
    pub(super) configuration: usize,
    pub(super) rate: f64,
    /// The mean batch loss over each of up to 16 equal stretches of the budget.
    pub(super) training: Vec<f64>,
    /// The validation loss after each `validate_every` queries.
    pub(super) validation: Vec<f64>,
}

/// The outcome `test`.
#[derive(Serialize, Deserialize)]
pub(super) struct Tested {
    pub(super) workload: String,
    pub(super) seed: u32,
    pub(super) optimizer: Method,
    pub(super) configuration: usize,
    pub(super) accuracy: f64,
    pub(super) nll: f64,
}

/// The outcome `table` lists these: the means of the tests, added in the order of the seeds.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub(super) workload: String,
    pub(super) optimizer: Method,
    pub(super) accuracy: f64,
    pub(super) nll: f64,
}

impl Row {
    /// `tests` are all of one workload.
    pub(super) fn of(workload: &str, optimizer: Method, tests: &[Tested]) -> Self {
        let own = || tests.iter().filter(|test| test.optimizer == optimizer);
        let (accuracy, nll) = (mean(own().map(|test| test.accuracy)), mean(own().map(|test| test.nll)));
        Self { workload: workload.into(), optimizer, accuracy, nll }
    }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub(super) fn parse<T: DeserializeOwned>(values: &serde_json::Value) -> Result<T> {
    T::deserialize(values).map_err(|error| Error::failed(format!("these are not the logs of a study: {error}")))
}
