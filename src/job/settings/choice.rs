//! The model that a job's `kind` names. A key of any other is refused.

use std::path::Path;

use base::error::{Error, Result};

use super::keys::{ModelKind, ModelTable, OptimizerName, TrainTable, usable_bins};
use crate::family::linear::Linear;
use crate::family::network::{Layers, Method, Network, NetworkKind, Training};
use crate::family::trees::{self, Trees};
use crate::family::{Family, Participant, PartySettings};
use crate::job::idle::{first_given, refuse_idle};

/// The largest `penalty` of trees and L-BFGS.
const PENALTY_LIMIT: f64 = 1e15;

type Model = Box<dyn Family + Send + Sync>;

/// All that the choice depends on.
pub(in crate::job) struct Choice<'a> {
    pub(in crate::job) model: &'a ModelTable,
    pub(in crate::job) train: &'a TrainTable,
    pub(in crate::job) participants: &'a [Participant],
    /// By node.
    pub(in crate::job) parties: &'a [PartySettings],
    pub(in crate::job) seed: u64,
    /// The job's folder.
    pub(in crate::job) folder: &'a Path,
}

impl Choice<'_> {
    pub(in crate::job) fn make(&self) -> Result<Model> {
        self.model.check().map_err(|problem| Error::input(problem).within("[model]"))?;
        self.train.check().map_err(|problem| Error::input(problem).within("[train]"))?;
        let kind = self.model.kind.unwrap_or(ModelKind::Trees);
        self.refuse_keys_of_others(kind)?;
        let has_network_optimizer = self.train.optimizer.is_some_and(|name| name != OptimizerName::Lbfgs);
        match kind {
            ModelKind::Trees => self.trees(),
            ModelKind::Scorecard => self.linear(true),
            ModelKind::Linear if has_network_optimizer => self.network(NetworkKind::Affine),
            ModelKind::Linear => self.linear(false),
            ModelKind::Mlp => self.network(NetworkKind::Mlp),
            ModelKind::Rbf => self.network(NetworkKind::Rbf),
            ModelKind::Circuit => self.network(NetworkKind::Circuit),
        }
    }

    /// The keys that belong to one or two kinds of model.
    fn refuse_keys_of_others(&self, kind: ModelKind) -> Result<()> {
        let Self { model, train, .. } = self;
        let any_party = |is_set: fn(&PartySettings) -> bool| self.parties.iter().any(is_set);
        if kind != ModelKind::Trees {
            let keys = [
                ("depth", model.depth.is_some()),
                ("columns", model.columns.is_some()),
                ("parallel_trees", model.parallel_trees.is_some()),
                ("thresholds", model.thresholds().is_some()),
                ("min_leaf", any_party(|party| party.min_leaf.is_some())),
            ];
            refuse_idle(&keys, "unless `kind` is \"trees\"")?;
        }
        let has_bins = model.bins.is_some() || any_party(|party| party.bins.is_some());
        let takes_bins = matches!(kind, ModelKind::Trees | ModelKind::Scorecard);
        let has_edges = any_party(|party| !party.edges.is_empty());
        refuse_idle(
            &[("bins", has_bins && !takes_bins), ("edges", has_edges && !takes_bins)],
            "unless `kind` is \"trees\" or \"scorecard\"",
        )?;
        let has_hidden = model.hidden.is_some() || any_party(|party| party.hidden.is_some());
        refuse_idle(&[("hidden", has_hidden && kind != ModelKind::Mlp)], "unless `kind` is \"mlp\"")?;
        refuse_idle(&[("landmarks", model.landmarks.is_some() && kind != ModelKind::Rbf)], "unless `kind` is \"rbf\"")?;
        let takes_temperature = train.optimizer == Some(OptimizerName::EntropyBoost);
        refuse_idle(
            &[("temperature", train.temperature.is_some() && !takes_temperature)],
            "unless `optimizer` is \"entropy-boost\"",
        )
    }

    /// The checks that trees and L-BFGS share. Gives `bins`.
    fn check_quantized(&self, family: &str) -> Result<Option<usize>> {
        let network_keys = [
            ("top", self.model.top.is_some()),
            ("activation", self.model.activation.is_some()),
            ("precision", self.model.precision.is_some()),
            ("batch", self.train.batch.is_some()),
            ("epochs", self.train.epochs.is_some()),
        ];
        if let Some(key) = first_given(&network_keys) {
            return Err(Error::input(format!(
                "`{key}` has no effect on {family}. Remove it. It is for networks, which protect neither side: \
                 `kind = \"mlp\"`, or \"linear\" with an `optimizer` such as \"adam\"."
            )));
        }
        if self.model.file.is_some() {
            return Err(Error::input("[model]: `kind = \"circuit\"` and `file` go together"));
        }
        if self.train.penalty.is_some_and(|penalty| penalty > PENALTY_LIMIT) {
            return Err(Error::input(format!("[train]: `penalty` must be at most {PENALTY_LIMIT:e} for {family}")));
        }
        Ok(self.model.bins.map(usable_bins))
    }

    fn trees(&self) -> Result<Model> {
        let bins = self.check_quantized("trees")?;
        let (ModelTable { depth, columns, .. }, TrainTable { optimizer, steps, learning_rate, penalty, .. }) =
            (self.model, self.train);
        refuse_idle(&[("optimizer", optimizer.is_some())], "on trees")?;
        if learning_rate.is_some_and(|rate| rate > 1.0) {
            return Err(Error::input("[train]: `learning_rate` must be at most 1 for trees"));
        }
        // Their leaves all make the same correction, so past a whole step they overshoot it.
        let together = learning_rate.unwrap_or(trees::LEARNING_RATE) * self.model.parallel_trees.unwrap_or(1) as f64;
        if together > 1.0 {
            return Err(Error::input("`parallel_trees` times `learning_rate` must be at most 1. Lower one of them"));
        }
        Ok(Box::new(Trees {
            depth: *depth,
            bins,
            columns: *columns,
            parallel_trees: self.model.parallel_trees,
            thresholds: self.model.thresholds(),
            steps: *steps,
            learning_rate: *learning_rate,
            penalty: *penalty,
            parties: self.parties.to_vec(),
            seed: self.seed,
            participants: self.participants.to_vec(),
        }))
    }

    fn linear(&self, is_scorecard: bool) -> Result<Model> {
        let bins = self.check_quantized("L-BFGS")?.filter(|_| is_scorecard);
        let TrainTable { optimizer, steps, learning_rate, penalty, .. } = *self.train;
        if optimizer.is_some_and(|name| name != OptimizerName::Lbfgs) {
            return Err(Error::input("[train]: a scorecard's `optimizer` is \"lbfgs\". Remove it."));
        }
        refuse_idle(&[("learning_rate", learning_rate.is_some())], "on L-BFGS")?;
        let participants = self.participants.to_vec();
        let parties = self.parties.to_vec();
        Ok(Box::new(Linear { is_scorecard, bins, steps, penalty, parties, seed: self.seed, participants }))
    }

    fn network(&self, kind: NetworkKind) -> Result<Model> {
        let (model, TrainTable { batch, steps, epochs, learning_rate, penalty, temperature, .. }) =
            (self.model, self.train);
        let has_monotone = self.parties.iter().any(|party| !party.monotone.is_empty());
        refuse_idle(&[("monotone", has_monotone)], "on a network")?;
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
            own_hidden: self.parties.iter().map(|party| party.hidden.clone()).collect(),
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
            refuse_idle(&[("top", model.top.is_some())], "on a circuit")?;
        }
        if kind == NetworkKind::Circuit || !architecture.is_layered() {
            refuse_idle(&[("activation", model.activation.is_some())], "on a model without `hidden` or `top` layers")?;
        }
        if method == Method::Genetic {
            refuse_idle(&[("penalty", penalty.is_some())], "on the genetic optimizer")?;
        }
        let training = Training {
            method,
            batch: *batch,
            steps: *steps,
            epochs: *epochs,
            learning_rate: *learning_rate,
            penalty: *penalty,
            temperature: *temperature,
        };
        Ok(Box::new(Network { architecture, training, seed: self.seed }))
    }
}
