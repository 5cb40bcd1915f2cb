//! What a node brings to a model of any family.

use crate::objective::tally::TallyShape;
use base::error::Result;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use base::node::NodeId;
use link::Role;
use serde::{Deserialize, Serialize};
use table::{Prepared, Quantized, Quantizer, QuantizerPlan};

use super::{Guard, KeptSession, PeerInputs, Protect};
use crate::objective::{Labels, Loss, Target, TrainingLabels, separate_scores};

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
pub(crate) struct PartySettings {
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
    pub(super) fn quantized(table: &Prepared, quantizer: Quantizer, training: &[u32]) -> Option<Self> {
        Quantized::new(table, quantizer, training).map(|table| Self::Quantized(Arc::new(table)))
    }

    /// What a party's user should know of how the model sees its columns.
    pub(crate) fn warnings(&self) -> &[String] {
        if let Self::Quantized(table) = self { &table.warnings } else { &[] }
    }

    pub(super) fn fit_quantizer(table: &Prepared, training: &[u32], plan: QuantizerPlan) -> Self {
        Self::quantized(table, Quantizer::fit(table, training, plan), training).expect("a quantizer fits its own table")
    }
}

/// What the coordinator gets of the rows that did not train a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Judging {
    Scores,
    /// The model that training keeps has its validation rows as a second part.
    Tally {
        has_second_part: bool,
    },
}

/// What one node brings to a model.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) node: NodeId,
    pub(crate) shape: ModelShape,
    pub(crate) loss: &'static Loss,
    pub(crate) protect: Protect,
    pub(crate) inputs: Inputs,
    /// The training rows among the aligned ones, ascending. Empty when scoring.
    pub(crate) training: Arc<[u32]>,
    /// Whether rows have weights, which need wider numbers. Only the coordinator knows them.
    pub(crate) is_weighted: bool,
    /// Whether an earlier release began the run, whose checkpoints must keep their meaning.
    pub(crate) began_earlier: bool,
    /// A hash of its training rows' values, which is never sent. Zero without a table, and when scoring.
    pub(crate) fingerprint: [u8; 32],
    /// The job file, for messages about its settings.
    pub(crate) job: PathBuf,
    /// Under `both`. Training leaves its own here for the tally, and serving gives every batch on a link the same one.
    pub(crate) session: KeptSession,
    pub(crate) guard: Arc<dyn Guard>,
    pub(crate) judging: Judging,
}

impl Setup {
    /// It has no rows unless the model is judged by a tally.
    pub(crate) fn tally_shape(&self) -> TallyShape {
        let table = self.quantized();
        let rows = if self.judging == Judging::Scores { 0 } else { table.rows - table.training };
        TallyShape {
            outputs: self.shape.outputs,
            rows,
            has_second_part: self.judging == Judging::Tally { has_second_part: true },
        }
    }

    /// Asks this node's terms about peers with so many inputs in all.
    pub(super) fn admit_inputs(&self, count: usize, are_split: bool) -> Result<()> {
        let scores = separate_scores(self.shape.outputs);
        self.guard.admit_inputs(PeerInputs { count, scores, training_rows: self.training.len(), are_split })
    }

    /// None if it has no usable column.
    pub(super) fn prepared(&self) -> Option<&Arc<Prepared>> {
        if let Inputs::Prepared(table) = &self.inputs { Some(table).filter(|table| table.width() > 0) } else { None }
    }

    /// Without a table, it has no rows or columns.
    pub(super) fn quantized(&self) -> Arc<Quantized> {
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

impl<'a> Supervision<'a> {
    pub(super) fn training_labels(&self, training: &'a [u32]) -> TrainingLabels<'a> {
        TrainingLabels { labels: self.labels, training, class_weights: self.class_weights, kept: self.kept }
    }
}
