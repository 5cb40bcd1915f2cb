//! A study's results, worked out from its logs alone.

use std::collections::BTreeMap;

use cotangent_verify::record::Record;
use cotangent_verify::{Report, Run};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Definition;
use super::definition::Method;
use super::experiment::{Checked, Tested};
use crate::error::{Error, Result};

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    version: u32,
    pub(crate) digest: String,
    pub(crate) max_derivative_error: f64,
    pub(crate) results: Vec<Cell>,
    pub(crate) workers: BTreeMap<String, BTreeMap<&'static str, u64>>,
}

/// One optimizer on one workload: means over the seeds.
#[derive(Debug, Serialize)]
pub(crate) struct Cell {
    pub(crate) workload: String,
    pub(crate) optimizer: Method,
    pub(crate) accuracy: f64,
    pub(crate) nll: f64,
    pub(crate) bytes: u64,
    pub(crate) seconds: f64,
}

fn parse<T: DeserializeOwned>(values: &serde_json::Value) -> Result<T> {
    T::deserialize(values).map_err(|error| Error::failed(format!("these are not the logs of a study: {error}")))
}

impl Summary {
    pub(crate) fn of(run: &Run, report: &Report) -> Result<Self> {
        let definition: Definition = parse(&run.coordinator().start().definition)?;
        let (mut last, mut costs, mut tests, mut errors) = ((0, 0.0), Vec::new(), Vec::new(), vec![0.0]);
        for record in run.coordinator().records() {
            match record {
                Record::Segment(segment) => {
                    last.0 = segment.links.values().map(|link| link.down.bytes + link.up.bytes).sum()
                }
                Record::Time { seconds, .. } => last.1 = *seconds,
                Record::Outcome(outcome) if outcome.name == "train" => costs.push(last),
                Record::Outcome(outcome) if outcome.name == "test" => {
                    let test: Tested = parse(&outcome.values)?;
                    tests.push((std::mem::take(&mut costs).get(test.configuration).copied().unwrap_or_default(), test));
                }
                Record::Outcome(outcome) => {
                    let checks = parse::<Checked>(&outcome.values)?.checks;
                    errors.extend(checks.iter().map(|check| (check.pullback - check.difference).abs()));
                }
                _ => {}
            }
        }
        let mut results = Vec::new();
        for workload in &definition.workloads {
            for &optimizer in &workload.optimizers {
                let own =
                    || tests.iter().filter(|(_, test)| test.workload == workload.name && test.optimizer == optimizer);
                let mean = |of: fn(&((u64, f64), Tested)) -> f64| own().map(of).sum::<f64>() / own().count() as f64;
                results.push(Cell {
                    workload: workload.name.clone(),
                    optimizer,
                    accuracy: mean(|seed| seed.1.accuracy),
                    nll: mean(|seed| seed.1.nll),
                    bytes: mean(|seed| seed.0.0 as f64) as u64,
                    seconds: mean(|seed| seed.0.1),
                });
            }
        }
        let counts = |requests: &BTreeMap<String, u64>| {
            ["forward", "reverse", "boost"].map(|name| (name, requests.get(name).copied().unwrap_or(0))).into()
        };
        let workers = report.workers.iter().map(|(name, totals)| (name.clone(), counts(&totals.requests))).collect();
        let max_derivative_error = errors.into_iter().max_by(f64::total_cmp).unwrap_or_default();
        Ok(Self { version: 1, digest: report.digest.clone(), max_derivative_error, results, workers })
    }
}
