//! The seams through which a model of any family is trained.

use super::plain::BinTotals;
use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use table::Prepared;

use super::{FamilyKind, Inputs, Protect, Seating, Setup, StoredShard, Supervision};
use crate::objective::Loss;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::runtime::{Responder, Resumable};

/// A kind of model, with a job's settings for it.
#[async_trait(?Send)]
pub(crate) trait Family {
    fn family(&self) -> FamilyKind;

    /// As a job's `kind` names the model.
    fn kind(&self) -> &'static str;

    /// The settings under `[model]` and `[train]` that the parties must agree on. Digests cover them.
    fn identity(&self) -> [serde_json::Value; 2];

    /// Takes over the table of `node`.
    fn inputs(&self, node: NodeId, table: Prepared, seating: Seating<'_>, loss: &Loss) -> Inputs;

    /// Whether the coordinator can be given inputs that say which workers lack a row.
    fn takes_absences(&self) -> bool {
        true
    }

    /// Starts a model at the coordinator. With no worker on the `channels`, it is the label holder's own model.
    async fn start_learner(
        &self,
        channels: &mut Channels<'_>,
        setup: &Setup,
        supervision: &Supervision<'_>,
    ) -> Result<Box<dyn Learner>>;

    /// Starts a worker's part of that model.
    async fn start_party(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<Box<dyn Party>>;
}

/// When a learner is validated, and when it is stopped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopping {
    /// The steps between validations.
    pub(crate) period: u32,
    pub(crate) most_steps: u32,
    /// A loss must fall by more than this to count as a gain.
    pub(crate) least_gain: f64,
    /// This many validations without a gain are a stall.
    pub(crate) patience: u32,

    /// Training stops after so many validations without a gain, or a quarter as many as led up to the last gain if
    /// that is more. With none, it runs for `most_steps`.
    pub(crate) most_without_gain: Option<u32>,
}

/// What the training loop tells a learner at each step.
pub(crate) struct Step<'a> {
    /// Counts from zero.
    pub(crate) number: u32,
    /// The stalls so far.
    pub(crate) stalls: u32,
    /// It is shown the cotangents that workers are sent in the clear.
    pub(crate) attack: &'a mut Attack,
}

/// The coordinator's side of a model in training.
#[async_trait(?Send)]
pub(crate) trait Learner: Resumable {
    fn stopping(&self) -> Stopping;

    /// Trains for one step, and returns the training loss, unless protection would hide it.
    async fn step(&mut self, channels: &mut Channels<'_>, step: Step<'_>) -> Result<Option<f64>>;

    /// Whether the last step reached an optimum, which ends its period.
    fn has_converged(&self) -> bool {
        false
    }

    /// Whether it has nothing left to try.
    fn is_exhausted(&self) -> bool {
        false
    }

    /// Rebuilds what checkpoints leave out, once every node has restored its own.
    async fn catch_up(&mut self, _: &mut Channels<'_>) -> Result<()> {
        Ok(())
    }

    /// The loss on the validation rows, if there are any.
    async fn validate(&mut self, channels: &mut Channels<'_>) -> Result<Option<f64>>;

    /// Has every node remember the model as it is now.
    fn keep(&mut self, channels: &mut Channels<'_>) -> Result<()>;

    /// Ends training, with every node back at the model that was last kept.
    async fn return_to_kept(&mut self, channels: &mut Channels<'_>) -> Result<()>;

    /// The model's outputs on some aligned rows, row by row: logits, or a standardised amount.
    async fn score(&mut self, channels: &mut Channels<'_>, rows: &[u32]) -> Result<Vec<f64>>;

    /// The nodes whose features others could approximate from what they send, at a level of protection.
    fn exposed(&self, protect: Protect) -> Vec<NodeId>;

    /// For a scorecard that is reported, by node and then by input. A worker's are empty unless its terms allow them.
    fn bins(&self) -> Vec<Vec<BinTotals>> {
        Vec::new()
    }

    /// The settings that it trains with, defaults included, under their keys in a job.
    fn settings(&self) -> serde_json::Value;

    fn shard(&self) -> StoredShard;
}

/// A worker's side of a model in training.
pub(crate) trait Party: Responder + Resumable {
    fn shard(&self) -> Result<StoredShard>;
}
