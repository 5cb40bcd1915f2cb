//! The keys under `[model]` and `[train]`, and their ranges.

use crate::family::PartySettings;
use crate::objective::Loss;
use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::PathBuf;

use autodiff::tensor::Precision;
use serde::Deserialize;

use crate::family::network::Activation;
use crate::family::trees::{DEPTH_LIMIT, PARALLEL_LIMIT};
use crate::objective::ClassWeights;
use crate::protocol::trees::Thresholds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ModelKind {
    Trees,
    Linear,
    Scorecard,
    Mlp,
    Rbf,
    Circuit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum OptimizerName {
    Lbfgs,
    Sgd,
    Adam,
    Genetic,
    EntropyBoost,
    UniformBoost,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::job) struct ModelTable {
    pub(super) kind: Option<ModelKind>,
    loss: Option<String>,
    pub(in crate::job) power: Option<f64>,
    pub(super) depth: Option<usize>,
    pub(super) bins: Option<usize>,
    pub(super) columns: Option<usize>,
    pub(super) parallel_trees: Option<usize>,
    thresholds: Option<ThresholdsSetting>,
    pub(super) hidden: Option<Vec<usize>>,
    pub(super) activation: Option<Activation>,
    pub(super) top: Option<Vec<usize>>,
    pub(super) precision: Option<Precision>,
    pub(super) landmarks: Option<usize>,
    pub(super) file: Option<PathBuf>,
    /// By party.
    #[serde(rename = "use")]
    pub(in crate::job) used: BTreeMap<String, Vec<table::Pick>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::job) struct TrainTable {
    pub(super) optimizer: Option<OptimizerName>,
    pub(super) batch: Option<usize>,
    pub(super) steps: Option<u32>,
    pub(super) epochs: Option<u32>,
    pub(super) learning_rate: Option<f64>,
    pub(super) penalty: Option<f64>,
    pub(super) temperature: Option<f64>,
    class_weights: Option<ClassWeightsSetting>,
    pub(in crate::job) folds: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected \"balanced\", or a table such as { yes = 3 }")]
enum ClassWeightsSetting {
    Word(Balanced),
    Given(BTreeMap<String, f64>),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Balanced {
    Balanced,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number from 1 to 255, or \"all\"")]
enum ThresholdsSetting {
    Word(All),
    Count(NonZeroU8),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum All {
    All,
}

pub(in crate::job) const BINS: std::ops::RangeInclusive<usize> = 2..=256;

/// A byte holds 255 bins beside its code for none.
pub(in crate::job) fn usable_bins(bins: usize) -> usize {
    bins.min(u8::MAX.into())
}

impl ModelTable {
    /// A `party`'s settings, as far as this kind of model takes them.
    pub(in crate::job) fn without_idle_keys(&self, party: &PartySettings) -> PartySettings {
        let kind = self.kind.unwrap_or(ModelKind::Trees);
        let takes_bins = matches!(kind, ModelKind::Trees | ModelKind::Scorecard);
        PartySettings {
            min_leaf: party.min_leaf.filter(|_| kind == ModelKind::Trees),
            bins: party.bins.filter(|_| takes_bins),
            edges: if takes_bins { party.edges.clone() } else { BTreeMap::new() },
            hidden: party.hidden.clone().filter(|_| kind == ModelKind::Mlp),
            monotone: party.monotone.clone(),
        }
    }

    pub(super) fn thresholds(&self) -> Option<Thresholds> {
        self.thresholds.as_ref().map(|setting| match setting {
            ThresholdsSetting::Word(All::All) => Thresholds::All,
            ThresholdsSetting::Count(count) => Thresholds::Drawn(count.get()),
        })
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let ranges = [
            ("depth", self.depth, 1..=DEPTH_LIMIT),
            ("bins", self.bins, BINS),
            ("columns", self.columns, 1..=1_000_000),
            ("parallel_trees", self.parallel_trees, 1..=PARALLEL_LIMIT),
        ];
        for (key, value, range) in ranges {
            if let Some(value) = value.filter(|value| !range.contains(value)) {
                return Err(format!("`{key}` is {value}; it must be from {} to {}", range.start(), range.end()));
            }
        }
        Ok(())
    }

    /// The loss that it names, if any.
    pub(in crate::job) fn loss(&self) -> Result<Option<&'static Loss>, String> {
        let loss = self.loss.as_deref().map(Loss::named).transpose()?;
        match self.power {
            Some(_) if loss.is_none_or(|loss| loss.name != "tweedie") => {
                Err("`power` has no effect unless `loss` is \"tweedie\". Remove it.".into())
            }
            Some(power) if !(power > 1.0 && power < 2.0) => Err(format!(
                "`power` is {power}; it must be between 1 and 2. Those two are `loss = \"poisson\"` and \"gamma\""
            )),
            _ => Ok(loss),
        }
    }
}

impl TrainTable {
    pub(super) fn check(&self) -> Result<(), String> {
        for (key, value) in [("learning_rate", self.learning_rate), ("temperature", self.temperature)] {
            if value.is_some_and(|value| !(value > 0.0 && value.is_finite())) {
                return Err(format!("`{key}` must be above 0"));
            }
        }
        let problem = if self.penalty.is_some_and(|penalty| !(penalty >= 0.0 && penalty.is_finite())) {
            "`penalty` must be 0 or more"
        } else if self.batch.is_some_and(|batch| !(1..=65_536).contains(&batch)) {
            "`batch` must be from 1 to 65536"
        } else if self.folds.is_some_and(|folds| !(2..=20).contains(&folds)) {
            "`folds` must be from 2 to 20"
        } else if self.steps.is_some() && self.epochs.is_some() {
            "give `steps` or `epochs`, not both"
        } else if self.steps.or(self.epochs) == Some(0) {
            "`steps` or `epochs` must be 1 or more"
        } else {
            return Ok(());
        };
        Err(problem.into())
    }

    pub(in crate::job) fn class_weights(&self) -> Option<ClassWeights> {
        self.class_weights.as_ref().map(|setting| match setting {
            ClassWeightsSetting::Word(Balanced::Balanced) => ClassWeights::Balanced,
            ClassWeightsSetting::Given(weights) => ClassWeights::Given(weights.clone()),
        })
    }
}
