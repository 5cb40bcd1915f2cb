//! The kinds of model, and the seams that a job reaches them through.
//!
//! A [`Family`] starts a [`Learner`] at the coordinator and a [`Party`] at each worker. Each ends with its shard, and
//! [`scorer`] makes a [`Scorer`] of a stored one. Stopping, checkpoints, logs and files are the job's, not a family's.

pub(crate) mod explanation;
pub(crate) mod linear;
pub(crate) mod network;
pub(crate) mod plain;
mod prior;
mod protection;
pub(crate) mod trees;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use autodiff::circuit::WORKER_LIMIT;
use autodiff::tensor::Tensor;
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use link::Role;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use table::{Prepared, Preprocessor, Quantized, Quantizer, QuantizerPlan};

use self::explanation::Explainer;
use self::plain::PlainShard;
pub(crate) use self::prior::Prior;
pub(crate) use self::protection::Protect;
use crate::objective::{Labels, Target};
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::runtime::{Responder, Resumable};

/// A party, as far as a model's shape depends on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Participant {
    pub(crate) name: String,
    pub(crate) role: Role,
    #[serde(rename = "table")]
    pub(crate) has_table: bool,
}

/// What a party's own section of the job says of its part of the model.
#[derive(Clone, Debug)]
pub(crate) struct PartyTerms {
    pub(crate) min_leaf: Option<f64>,
    pub(crate) bins: Option<usize>,
    /// By column: 1 if the score may only rise with it, or -1 if it may only fall.
    pub(crate) monotone: BTreeMap<String, i8>,
    pub(crate) hidden: Option<Vec<usize>>,
}

/// What the coordinator's table decides about the model. The workers are told it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ModelShape {
    /// One for each class, or one for regression.
    pub(crate) outputs: usize,
    #[serde(rename = "features")]
    pub(crate) coordinator_has_features: bool,
}

/// A party's aligned rows, in the form that its family takes.
#[derive(Clone, Default)]
pub(crate) enum Inputs {
    #[default]
    NoTable,
    Prepared(Arc<Prepared>),
    Quantized(Arc<Quantized>),
}

impl Inputs {
    fn coded(table: &Prepared, coding: Quantizer, training: &[u32]) -> Option<Self> {
        Quantized::new(table, coding, training).map(|coded| Self::Quantized(Arc::new(coded)))
    }

    /// What a party's user should know of how the model sees its columns.
    pub(crate) fn warnings(&self) -> &[String] {
        if let Self::Quantized(table) = self { &table.warnings } else { &[] }
    }

    fn fit_coding(table: &Prepared, training: &[u32], plan: QuantizerPlan) -> Self {
        Self::coded(table, Quantizer::fit(table, training, plan), training).expect("a coding fits its own table")
    }
}

/// What one node brings to a model.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) node: NodeId,
    pub(crate) shape: ModelShape,
    pub(crate) protect: Protect,
    pub(crate) inputs: Inputs,
    /// The training rows among the aligned ones, ascending. Empty when scoring.
    pub(crate) training: Arc<[u32]>,
    /// Whether rows have weights, which need wider numbers. Only the coordinator knows them.
    pub(crate) is_weighted: bool,
    /// A hash of its training rows' values, which is never sent. Zero without a table, and when scoring.
    pub(crate) fingerprint: [u8; 32],
    /// The job file, for messages about its settings.
    pub(crate) job: PathBuf,
}

impl Setup {
    /// None if it has no usable column.
    fn prepared(&self) -> Option<&Arc<Prepared>> {
        if let Inputs::Prepared(table) = &self.inputs { Some(table).filter(|table| table.width() > 0) } else { None }
    }

    /// Without a table, it has no rows or columns.
    fn coded(&self) -> Arc<Quantized> {
        if let Inputs::Quantized(table) = &self.inputs { table.clone() } else { Arc::default() }
    }
}

/// What only the coordinator brings to training.
pub(crate) struct Supervision<'a> {
    pub(crate) labels: &'a Labels,
    pub(crate) target: &'a Target,
    /// By class; empty for regression.
    pub(crate) class_weights: &'a [f64],
    /// The chance that each label was left as it is.
    pub(crate) kept: f64,
    /// The class that `monotone` speaks of, if there are two.
    pub(crate) positive: usize,
    pub(crate) validation: &'a [u32],
}

/// A kind of model, with a job's settings for it.
#[async_trait(?Send)]
pub(crate) trait Family {
    /// Takes over the table of `node`. `outputs` is the model's number of classes, or one.
    fn inputs(&self, node: NodeId, table: Prepared, training: &[u32], outputs: usize) -> Inputs;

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
    /// Training stops at this many stalls. With none, it runs for `most_steps`.
    pub(crate) most_stalls: Option<u32>,
    /// Training also stops after so many validations without a gain, or a quarter as many as led up to the last gain
    /// if that is more.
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
    fn return_to_kept(&mut self, channels: &mut Channels<'_>) -> Result<()>;

    /// The model's outputs on some aligned rows, row by row: logits, or a standardised amount.
    async fn score(&mut self, channels: &mut Channels<'_>, rows: &[u32]) -> Result<Vec<f64>>;

    /// The nodes whose features others could approximate from what they send, at a level of protection.
    fn exposed(&self, protect: Protect) -> Vec<NodeId>;

    /// The workers whose own part of the model may give the labels away, at any level of protection.
    fn label_readers(&self) -> Vec<NodeId> {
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

/// One node's part of a trained model.
pub(crate) struct StoredShard {
    /// The family's own description. It is an object with at least the model's `kind`, and its participants as `seats`.
    pub(crate) architecture: Box<RawValue>,
    pub(crate) tensors: BTreeMap<String, Tensor>,
}

/// A tensor whose name starts so serves only to explain the model. Digests leave it out.
pub(crate) const REFERENCE_PREFIX: &str = "reference.";

/// One node's part of a stored model, ready for new rows.
#[async_trait(?Send)]
pub(crate) trait Scorer: Explainer + Send + Sync {
    /// As a job's `kind` names it.
    fn kind(&self) -> &str;

    /// The parties that trained it, by node.
    fn participants(&self) -> &[Participant];

    /// Takes over the party's table. None if it is not one of the columns that the model was trained on.
    fn inputs(&self, table: Prepared) -> Option<Inputs>;

    /// At the coordinator: the outputs on the first `rows` aligned rows, as [`Learner::score`] gives them.
    async fn score(&self, channels: &mut Channels<'_>, setup: &Setup, rows: usize) -> Result<Vec<f64>>;

    /// A network cannot keep the labels, and so the scores, from the workers.
    fn is_network(&self) -> bool {
        false
    }

    /// Whether, below `both`, scoring tells the coordinator more than a worker's part of each score.
    fn has_split_bits(&self) -> bool {
        false
    }

    /// At a worker: what answers that.
    fn responder(&self, setup: &Setup) -> Result<Box<dyn Responder>>;

    /// The shard of `node` in plain numbers. None if the model is neither trees nor a weighted sum.
    fn plain(&self, _node: NodeId, _: &Preprocessor) -> Result<Option<PlainShard>> {
        Ok(None)
    }
}

/// Opens a shard of any family.
pub(crate) fn scorer(shard: StoredShard) -> serde_json::Result<Box<dyn Scorer>> {
    #[derive(Deserialize)]
    struct Outline {
        kind: String,
        coding: Option<serde::de::IgnoredAny>,
        #[serde(default, rename = "seats")]
        participants: Vec<serde::de::IgnoredAny>,
    }
    let outline: Outline = serde_json::from_str(shard.architecture.get())?;
    if outline.participants.len() > 1 + WORKER_LIMIT {
        return Err(serde::de::Error::custom("it lists too many parties"));
    }
    Ok(match outline {
        Outline { kind, .. } if kind == prior::KIND => Box::new(Prior::open(&shard)?),
        Outline { coding: None, .. } => Box::new(network::StoredNetwork::open(shard)?),
        Outline { kind, .. } if kind == trees::KIND => Box::new(trees::StoredTrees::open(shard)?),
        Outline { .. } => Box::new(linear::StoredLinear::open(shard)?),
    })
}

/// The error for a shard whose parts do not fit together.
fn inconsistent_shard() -> serde_json::Error {
    serde::de::Error::custom("its tensors do not fit its description")
}

/// The same, where that shows only once there are rows to score.
pub(crate) fn bad_shard() -> Error {
    Error::new(Cause::BadShard, format!("its shard is damaged: {}. Copy it from the run again.", inconsistent_shard()))
}
