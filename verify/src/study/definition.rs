//! The parts of a logged definition that fix a study's segments and traffic, within limits that keep all arithmetic
//! inside 64 bits.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::record::Start;

const VERSION: u64 = 1;
/// The version of the protocol whose sizes `traffic` knows.
const PROTOCOL: u16 = 1;
/// The forward queries in one generation of the genetic algorithm.
pub(super) const POPULATION: u64 = 8;
pub(super) const WORKERS: [&str; 2] = ["worker-model", "worker-feature"];

#[derive(Deserialize)]
pub(super) struct Definition {
    pub(super) seeds: Vec<u32>,
    pub(super) queries: u64,
    pub(super) batch: u64,
    pub(super) validate_every: u64,
    pub(super) chunk: u64,
    pub(super) checks: u64,
    grid: Grid,
    #[serde(rename = "workload")]
    pub(super) workloads: Vec<Workload>,
    pub(super) checksums: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Grid {
    sgd: Vec<f64>,
    frozen_sgd: Vec<f64>,
    genetic: Vec<f64>,
    entropy_boost: Vec<Boost>,
}

#[derive(Deserialize)]
struct Boost {
    rate: f64,
}

#[derive(Deserialize)]
pub(super) struct Workload {
    pub(super) name: String,
    pub(super) dataset: Dataset,
    model: Family,
    width: u64,
    pub(super) optimizers: Vec<Method>,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Family {
    Linear,
    Rbf,
    Mlp,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Method {
    Sgd,
    FrozenSgd,
    Genetic,
    EntropyBoost,
    UniformBoost,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Dataset {
    Iris,
    Digits,
    Fashion,
}

/// What the published tables and their split come to.
pub(super) struct Facts {
    pub(super) classes: u64,
    pub(super) validation_rows: u64,
    pub(super) test_rows: u64,
    pub(super) tables: &'static [&'static str],
}

impl Dataset {
    pub(super) fn facts(self) -> Facts {
        let (classes, validation_rows, test_rows, tables): (_, _, _, &[_]) = match self {
            Self::Iris => (3, 30, 30, &["iris.csv"]),
            Self::Digits => (10, 355, 368, &["digits.csv"]),
            Self::Fashion => (10, 1000, 2000, &["fashion-train.csv", "fashion-test.csv"]),
        };
        Facts { classes, validation_rows, test_rows, tables }
    }
}

impl Workload {
    pub(super) fn landmarks(&self) -> u64 {
        if self.model == Family::Rbf { self.width } else { 0 }
    }
}

fn within(key: &str, value: u64, least: u64, most: u64) -> Result<(), String> {
    let allowed = (least..=most).contains(&value);
    allowed.then_some(()).ok_or_else(|| format!("{key} is {value}; it must be from {least} to {most}"))
}

/// A seed or an optimizer that is listed twice would weigh twice in the table.
fn listed<T: Ord>(key: &str, items: impl ExactSizeIterator<Item = T>, most: u64) -> Result<(), String> {
    let count = items.len();
    within(&format!("the length of {key}"), count as u64, 1, most)?;
    (items.collect::<BTreeSet<_>>().len() == count).then_some(()).ok_or_else(|| format!("{key} must not repeat"))
}

impl Definition {
    pub(super) fn of(start: &Start) -> Result<Self, String> {
        let version = &start.definition["version"];
        if start.protocol != PROTOCOL || *version != VERSION {
            return Err(format!(
                "the study has protocol {} and definition version {:.24}, and this program checks {PROTOCOL} and \
                 {VERSION}. If the log is newer, update cotangent.",
                start.protocol,
                version.to_string()
            ));
        }
        if start.workers != WORKERS {
            return Err(format!("a study's workers are {WORKERS:?}"));
        }
        Self::deserialize(&start.definition)
            .map_err(|error| format!("{:.200}", error.to_string()))
            .and_then(|definition| definition.check().map(|()| definition))
            .map_err(|what| format!("the definition is not that of a study: {what}"))
    }

    /// Uniform boosting takes one of entropy boosting's rates.
    pub(super) fn rates(&self, method: Method) -> Vec<f64> {
        match method {
            Method::Sgd => self.grid.sgd.clone(),
            Method::FrozenSgd => self.grid.frozen_sgd.clone(),
            Method::Genetic => self.grid.genetic.clone(),
            Method::EntropyBoost | Method::UniformBoost => {
                self.grid.entropy_boost.iter().map(|boost| boost.rate).collect()
            }
        }
    }

    fn check(&self) -> Result<(), String> {
        listed("`seeds`", self.seeds.iter(), 1000)?;
        within("`queries`", self.queries, 1, 10_000_000)?;
        within("`batch`", self.batch, 1, 8192)?;
        within("`validate_every`", self.validate_every, 1, self.queries)?;
        within("`chunk`", self.chunk, 1, 8192)?;
        within("`checks`", self.checks, 0, 1000)?;
        if !self.queries.is_multiple_of(self.validate_every) {
            return Err("`queries` must be a multiple of `validate_every`".into());
        }
        listed("`workload`", self.workloads.iter().map(|workload| &workload.name), 256)?;
        self.workloads.iter().try_for_each(|workload| self.check_workload(workload))
    }

    fn check_workload(&self, workload: &Workload) -> Result<(), String> {
        within("the length of a workload's `name`", workload.name.len() as u64, 1, 64)?;
        within("`width`", workload.width, 0, 2048)?;
        listed("`optimizers`", workload.optimizers.iter(), 5)?;
        for (at, &method) in workload.optimizers.iter().enumerate() {
            within("the length of an optimizer's `grid`", self.rates(method).len() as u64, 1, 128)?;
            if method == Method::Genetic && !self.validate_every.is_multiple_of(POPULATION) {
                return Err(format!("`validate_every` must be a multiple of {POPULATION}, one generation"));
            }
            if method == Method::UniformBoost && !workload.optimizers[..at].contains(&Method::EntropyBoost) {
                return Err("`optimizers` must list entropy-boost before uniform-boost".into());
            }
        }
        Ok(())
    }
}
