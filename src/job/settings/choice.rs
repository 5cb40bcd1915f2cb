//! Which family of model a job's settings choose, and which of them it then has no use for.

use std::path::Path;

use base::error::{Error, Result};
use table::Version;

use super::{ModelKind, ModelTable, OptimizerName, TrainTable};
use crate::family::linear::Linear;
use crate::family::network::{Layers, Method, Network, NetworkKind, Training};
use crate::family::trees::Trees;
use crate::family::{Family, Participant, PartyTerms};
use crate::job::idle::IdleSettings;

/// The largest `penalty` of trees and L-BFGS.
const PENALTY_LIMIT: f64 = 1e15;

/// A job's family, with its settings.
#[derive(Clone, Debug)]
pub(in crate::job) enum Model {
    Network(Network),
    Trees(Trees),
    Linear(Linear),
}

impl Model {
    pub(in crate::job) fn family(&self) -> &dyn Family {
        match self {
            Self::Network(network) => network,
            Self::Trees(trees) => trees,
            Self::Linear(linear) => linear,
        }
    }

    pub(in crate::job) fn is_network(&self) -> bool {
        matches!(self, Self::Network(_))
    }
}

/// All that the choice depends on.
pub(in crate::job) struct Choice<'a> {
    pub(in crate::job) version: Version,
    pub(in crate::job) model: &'a ModelTable,
    pub(in crate::job) train: &'a TrainTable,
    pub(in crate::job) participants: &'a [Participant],
    /// By node.
    pub(in crate::job) terms: &'a [PartyTerms],
    pub(in crate::job) seed: u64,
    /// The job's folder.
    pub(in crate::job) folder: &'a Path,
}

type Keys = Vec<(&'static str, bool)>;

fn any_given(keys: &Keys) -> bool {
    keys.iter().any(|(_, is_given)| *is_given)
}

impl Choice<'_> {
    pub(in crate::job) fn make(&self, idle: &mut IdleSettings) -> Result<Model> {
        let (model, train) = (self.model, self.train);
        model.check().map_err(|problem| Error::input(problem).within("[model]"))?;
        train.check().map_err(|problem| Error::input(problem).within("[train]"))?;
        let is_second = self.version == Version::Two;
        let any_party = |is_set: fn(&PartyTerms) -> bool| self.terms.iter().any(is_set);
        let has_hidden = model.hidden.is_some() || any_party(|terms| terms.hidden.is_some());
        let asks_for_network = any_given(&self.network_keys()) || has_hidden || train.optimizer.is_some();
        let kind = model.kind.unwrap_or(if is_second && !asks_for_network { ModelKind::Trees } else { ModelKind::Mlp });
        let asks_for_steps = any_given(&self.network_keys()) || train.learning_rate.is_some();
        let is_lbfgs = train.optimizer.map_or(is_second && !asks_for_steps, |name| name == OptimizerName::Lbfgs);

        if kind != ModelKind::Trees {
            idle.add(
                &[
                    ("depth", model.depth.is_some()),
                    ("columns", model.columns.is_some()),
                    ("min_leaf", any_party(|terms| terms.min_leaf.is_some())),
                    ("monotone", any_party(|terms| !terms.monotone.is_empty())),
                ],
                "unless `kind` is \"trees\"",
            );
        }
        if !matches!(kind, ModelKind::Trees | ModelKind::Scorecard) {
            idle.add(
                &[("bins", model.bins.is_some() || any_party(|terms| terms.bins.is_some()))],
                "unless `kind` is \"trees\" or \"scorecard\"",
            );
        }
        if kind != ModelKind::Mlp {
            idle.add(&[("hidden", has_hidden)], "unless `kind` is \"mlp\"");
        }
        if kind != ModelKind::Rbf {
            idle.add(&[("landmarks", model.landmarks.is_some())], "unless `kind` is \"rbf\"");
        }
        if train.optimizer != Some(OptimizerName::EntropyBoost) {
            idle.add(&[("temperature", train.temperature.is_some())], "unless `optimizer` is \"entropy-boost\"");
        }
        match kind {
            ModelKind::Trees => self.trees(idle),
            ModelKind::Scorecard => self.linear(true, idle),
            ModelKind::Linear if is_lbfgs => self.linear(false, idle),
            ModelKind::Linear => self.network(NetworkKind::Linear, idle),
            ModelKind::Mlp => self.network(NetworkKind::Mlp, idle),
            ModelKind::Rbf => self.network(NetworkKind::Rbf, idle),
            ModelKind::Circuit => self.network(NetworkKind::Circuit, idle),
        }
    }

    /// The settings that networks of every kind take, and no other family.
    fn network_keys(&self) -> Keys {
        vec![
            ("top", self.model.top.is_some()),
            ("activation", self.model.activation.is_some()),
            ("precision", self.model.precision.is_some()),
            ("batch", self.train.batch.is_some()),
            ("epochs", self.train.epochs.is_some()),
        ]
    }

    /// The checks that trees and L-BFGS share. Gives `bins`, of which a byte holds 255 beside its code for none.
    fn check_coded(&self, family: &str, idle: &mut IdleSettings) -> Result<Option<usize>> {
        idle.add(&self.network_keys(), format!("on {family}"));
        if self.model.file.is_some() {
            return Err(Error::input("[model]: `kind = \"circuit\"` and `file` go together"));
        }
        if self.train.penalty.is_some_and(|penalty| penalty > PENALTY_LIMIT) {
            return Err(Error::input(format!("[train]: `penalty` must be at most {PENALTY_LIMIT:e} for {family}")));
        }
        Ok(self.model.bins.map(super::usable_bins))
    }

    fn trees(&self, idle: &mut IdleSettings) -> Result<Model> {
        let bins = self.check_coded("trees", idle)?;
        let (ModelTable { depth, columns, .. }, TrainTable { optimizer, steps, learning_rate, penalty, .. }) =
            (self.model, self.train);
        idle.add(&[("optimizer", optimizer.is_some())], "on trees");
        if learning_rate.is_some_and(|rate| rate > 1.0) {
            return Err(Error::input("[train]: `learning_rate` must be at most 1 for trees"));
        }
        Ok(Model::Trees(Trees {
            depth: *depth,
            bins,
            columns: *columns,
            steps: *steps,
            learning_rate: *learning_rate,
            penalty: *penalty,
            terms: self.terms.to_vec(),
            seed: self.seed,
            participants: self.participants.to_vec(),
        }))
    }

    fn linear(&self, is_scorecard: bool, idle: &mut IdleSettings) -> Result<Model> {
        let bins = self.check_coded("L-BFGS", idle)?.filter(|_| is_scorecard);
        let TrainTable { optimizer, steps, learning_rate, penalty, .. } = *self.train;
        if optimizer.is_some_and(|name| name != OptimizerName::Lbfgs) {
            return Err(Error::input("[train]: a scorecard's `optimizer` is \"lbfgs\". Remove it."));
        }
        idle.add(&[("learning_rate", learning_rate.is_some())], "on L-BFGS");
        let participants = self.participants.to_vec();
        let terms = self.terms.to_vec();
        Ok(Model::Linear(Linear { is_scorecard, bins, steps, penalty, terms, seed: self.seed, participants }))
    }

    fn network(&self, kind: NetworkKind, idle: &mut IdleSettings) -> Result<Model> {
        let (model, TrainTable { batch, steps, epochs, learning_rate, penalty, temperature, .. }) =
            (self.model, self.train);
        let method = match self.train.optimizer.unwrap_or(OptimizerName::Adam) {
            OptimizerName::Sgd => Method::Sgd,
            OptimizerName::Adam => Method::Adam,
            OptimizerName::Genetic => Method::Genetic,
            OptimizerName::EntropyBoost => Method::EntropyBoost,
            OptimizerName::UniformBoost => Method::UniformBoost,
            OptimizerName::Lbfgs => {
                return Err(Error::input(
                    "[train]: `optimizer = \"lbfgs\"` needs `kind = \"linear\"` or \"scorecard\"",
                ));
            }
        };
        let layers = Layers {
            kind,
            hidden: model.hidden.clone(),
            own_hidden: self.terms.iter().map(|terms| terms.hidden.clone()).collect(),
            activation: model.activation.unwrap_or_default(),
            top: model.top.clone(),
            precision: model.precision.unwrap_or_default(),
            landmarks: model.landmarks,
            file: model.file.as_ref().map(|file| self.folder.join(file)),
        };
        let architecture = layers
            .resolve(self.participants.to_vec(), method.is_boosting())
            .map_err(|error| error.within("[model]"))?;
        if kind == NetworkKind::Circuit {
            idle.add(&[("top", model.top.is_some())], "on a circuit");
        }
        if kind == NetworkKind::Circuit || !architecture.is_layered() {
            idle.add(&[("activation", model.activation.is_some())], "on a model without `hidden` or `top` layers");
        }
        if method == Method::Genetic {
            idle.add(&[("penalty", penalty.is_some())], "on the genetic optimizer");
        }
        let training = Training {
            method,
            batch: *batch,
            steps: *steps,
            epochs: *epochs,
            learning_rate: *learning_rate,
            penalty: *penalty,
            temperature: *temperature,
            stops_soon: self.version == Version::Two,
        };
        Ok(Model::Network(Network { architecture, training, seed: self.seed }))
    }
}
