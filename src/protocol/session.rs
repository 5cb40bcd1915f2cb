//! The messages that open, divide, checkpoint and end a run, whatever its model.

use bincode::{Decode, Encode};

use super::encoding::List;
use super::explanation::Question;
use super::ledger::Ledger;
use super::{Message, kind};

/// How many checkpoints a party keeps. A crash can leave parties one apart, and one more may turn out torn.
pub(crate) const KEPT_CHECKPOINTS: usize = 3;

/// Closes a segment of the log.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Mark;

/// Opens a user's job, once rows are aligned, with what the coordinator's table decides.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Opening {
    /// One for each class, or one for regression.
    pub(crate) outputs: u32,
    /// Whether the coordinator has features.
    pub(crate) features: bool,
    /// When training, a bit for each aligned row, set if it is a training row.
    pub(crate) training: List<u8>,
    /// When predicting, the run that the shards must come from.
    pub(crate) model: [u8; 32],
}

/// Messages about the run rather than of it.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Control {
    /// The run is over. Answered by `Finished` once the worker has stored its results.
    Finish {
        digest: [u8; 32],
    },
    Finished,
    /// From a worker as training begins: the segment counts of its checkpoints, or zeros.
    Holding([u32; KEPT_CHECKPOINTS]),
    /// Go to the checkpoint after this many segments. Zero is the start.
    Resume {
        segments: u32,
    },
    /// Write a checkpoint. Answered by `Saved`.
    Checkpoint,
    /// With `stop`, the worker has been told to stop.
    Saved {
        stop: bool,
    },
    /// After `Finished`: the coordinator has stored its shard, and will not need this worker again.
    Released,
    /// From a worker of a network, after the terms: whether its features can be approximated from its output.
    Exposed(bool),
    /// From a worker with a table, before scoring: whether it has warned that its rows are unlike those of training,
    /// and the aligned rows that it cannot read.
    Checked {
        has_warning: bool,
        invalid: List<u32>,
    },
    /// Before the terms of training: rows have weights.
    Weighted,
    /// A fold begins, and any before it is over. Its terms follow.
    Fold,
    /// The folds are over, and the model that is kept begins.
    FoldsDone,
    /// After the last mark.
    Explain(Question),
}

impl Message for Mark {
    const PREFIX: &[u8] = &[kind::COMPUTATION, 6, 0, 0, 0];

    fn count(&self, ledger: &mut Ledger) {
        ledger.count("mark", 0);
    }
}

impl Message for Opening {
    const PREFIX: &[u8] = &[kind::COMPUTATION, 8, 0, 0, 0];

    fn count(&self, ledger: &mut Ledger) {
        ledger.count("terms", 0);
    }
}

impl Message for Control {
    const PREFIX: &[u8] = &[kind::CONTROL];
}
