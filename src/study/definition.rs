//! The study as a file: its seeds, budget, grids and workloads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;

use base::error::{Error, Result};
use base::files;
use link::Role;
use serde::{Deserialize, Serialize};

use super::dataset::Dataset;
use crate::family::network::coordinator::Optimizer;

/// In the study, a node is named after its role.
pub(super) const NODES: [Role; 3] = [Role::Coordinator, Role::WorkerModel, Role::WorkerFeature];

const VERSION: u32 = 1;
/// The most configurations of one optimizer. Each keeps its model in a slot until one is selected.
const GRID_LIMIT: usize = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    version: u32,
    pub(crate) seeds: Vec<u32>,
    pub(super) split_seed: u32,
    pub(crate) queries: usize,
    pub(crate) batch: usize,
    pub(crate) validate_every: usize,
    pub(super) chunk: usize,
    pub(super) decay: f64,
    pub(super) penalty: f64,
    pub(super) checks: usize,
    pub(super) grid: Grid,
    #[serde(rename = "workload")]
    pub(crate) workloads: Vec<Workload>,
    /// SHA-256 of each embedded table in use, and of each `NODE/WORKLOAD.shard`. Preparing the study fills it in.
    #[serde(default)]
    pub(super) checksums: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Grid {
    #[serde(default)]
    sgd: Vec<f64>,
    #[serde(default)]
    frozen_sgd: Vec<f64>,
    #[serde(default)]
    genetic: Vec<f64>,
    #[serde(default)]
    entropy_boost: Vec<Boost>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Boost {
    rate: f64,
    temperature: f64,
}

impl Grid {
    /// Each configuration's optimizer and rate. Uniform boosting may have any of entropy boosting's rates.
    pub(super) fn configurations(&self, method: Method) -> Vec<(Optimizer, f64)> {
        let at_rates = |optimizer, rates: &[f64]| rates.iter().map(|&rate| (optimizer, rate)).collect();
        match method {
            Method::Sgd => at_rates(Optimizer::Sgd { frozen: false }, &self.sgd),
            Method::FrozenSgd => at_rates(Optimizer::Sgd { frozen: true }, &self.frozen_sgd),
            Method::Genetic => at_rates(Optimizer::Genetic, &self.genetic),
            Method::EntropyBoost | Method::UniformBoost => {
                let temperature = |boost: &Boost| (method == Method::EntropyBoost).then_some(boost.temperature);
                let configuration =
                    |boost: &Boost| (Optimizer::Boosting { temperature: temperature(boost) }, boost.rate);
                self.entropy_boost.iter().map(configuration).collect()
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workload {
    pub(crate) name: String,
    pub(super) dataset: Dataset,
    pub(super) model: ModelKind,
    #[serde(default)]
    pub(super) width: usize,
    pub(super) standardize: bool,
    pub(crate) optimizers: Vec<Method>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ModelKind {
    Linear,
    Rbf,
    Mlp,
}

/// An optimizer of the study, before a configuration is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Method {
    Sgd,
    Genetic,
    EntropyBoost,
    UniformBoost,
    FrozenSgd,
}

impl Method {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sgd => "sgd",
            Self::Genetic => "genetic",
            Self::EntropyBoost => "entropy-boost",
            Self::UniformBoost => "uniform-boost",
            Self::FrozenSgd => "frozen-sgd",
        }
    }
}

fn within(key: &str, value: usize, allowed: RangeInclusive<usize>) -> std::result::Result<(), String> {
    let (least, most) = (allowed.start(), allowed.end());
    allowed.contains(&value).then_some(()).ok_or_else(|| format!("{key} is {value}; it must be from {least} to {most}"))
}

fn positive(key: &str, value: f64) -> std::result::Result<(), String> {
    (value > 0.0 && value.is_finite()).then_some(()).ok_or_else(|| format!("{key} is {value}; it must be above 0"))
}

fn distinct<T: Ord>(key: &str, items: impl ExactSizeIterator<Item = T>) -> std::result::Result<(), String> {
    let count = items.len();
    (items.collect::<BTreeSet<_>>().len() == count).then_some(()).ok_or_else(|| format!("{key} must not repeat"))
}

impl Definition {
    /// The paper's study, as the text that a researcher copies.
    pub(crate) const PAPER: &str = include_str!("paper.toml");

    pub(crate) fn paper() -> Self {
        toml::from_str(Self::PAPER).expect("the built-in study is well formed")
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        files::read_toml::<Self>(path)?.checked().map_err(|error| error.within(path.display()))
    }

    /// The same study on a small budget.
    pub(crate) fn quick(mut self) -> Self {
        self.seeds.truncate(1);
        (self.queries, self.validate_every) = (16, 8);
        self
    }

    pub(super) fn checked(self) -> Result<Self> {
        self.check().map_err(Error::input)?;
        Ok(self)
    }

    fn check(&self) -> std::result::Result<(), String> {
        if self.version != VERSION {
            return Err(format!("`version` is {}, and this program reads version {VERSION}", self.version));
        }
        within("the length of `seeds`", self.seeds.len(), 1..=1000)?;
        distinct("`seeds`", self.seeds.iter())?;
        within("`queries`", self.queries, 1..=10_000_000)?;
        within("`batch`", self.batch, 1..=8192)?;
        within("`validate_every`", self.validate_every, self.queries.div_ceil(10_000)..=self.queries)?;
        within("`chunk`", self.chunk, 1..=8192)?;
        within("`checks`", self.checks, 0..=1000)?;
        positive("`decay`", self.decay)?;
        if !(self.penalty >= 0.0 && self.penalty.is_finite()) {
            return Err(format!("`penalty` is {}; it must be 0 or more", self.penalty));
        }
        if !self.queries.is_multiple_of(self.validate_every) {
            return Err(format!("`queries` is {}; it must be a multiple of `validate_every`", self.queries));
        }
        within("the number of [[workload]] tables", self.workloads.len(), 1..=256)?;
        distinct("a workload's `name`", self.workloads.iter().map(|workload| &workload.name))?;
        let check = |workload: &Workload| {
            self.check_workload(workload).map_err(|problem| format!("workload {:?}: {problem}", workload.name))
        };
        self.workloads.iter().try_for_each(check)
    }

    fn check_workload(&self, workload: &Workload) -> std::result::Result<(), String> {
        let plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        if !(1..=64).contains(&workload.name.len()) || !workload.name.chars().all(plain) {
            return Err("`name` must be 1 to 64 letters, digits, - or _".into());
        }
        match workload.model {
            ModelKind::Linear if workload.width > 0 => Err("a linear model has no `width`; remove it".into()),
            ModelKind::Linear => Ok(()),
            ModelKind::Rbf => within("`width`", workload.width, 2..=workload.dataset.sizes()[0].min(2048)),
            ModelKind::Mlp => within("`width`", workload.width, 2..=2048),
        }?;
        within("the length of `optimizers`", workload.optimizers.len(), 1..=5)?;
        distinct("`optimizers`", workload.optimizers.iter())?;
        let place = |method| workload.optimizers.iter().position(|&listed| listed == method).unwrap_or(usize::MAX);
        if place(Method::UniformBoost) < place(Method::EntropyBoost) {
            return Err("`optimizers` must list entropy-boost before uniform-boost, which takes its rate".into());
        }
        workload.optimizers.iter().try_for_each(|&method| self.check_grid(method))
    }

    fn check_grid(&self, method: Method) -> std::result::Result<(), String> {
        let (key, configurations) = (format!("`grid.{}`", method.name()), self.grid.configurations(method));
        within(&format!("the length of {key}"), configurations.len(), 1..=GRID_LIMIT)?;
        for (optimizer, rate) in configurations {
            positive(&format!("a rate in {key}"), rate)?;
            if let Optimizer::Boosting { temperature: Some(temperature) } = optimizer {
                positive(&format!("a temperature in {key}"), temperature)?;
            }
            if !self.validate_every.is_multiple_of(optimizer.queries()) {
                return Err(format!("`validate_every` must be a multiple of {}, one generation", optimizer.queries()));
            }
        }
        Ok(())
    }
}
