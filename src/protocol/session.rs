//! The messages that open, divide, checkpoint and end a run, whatever its model.

use super::encoding::Bulk;
use base::node::NodeId;
use bincode::{Decode, Encode};

use super::account::LinkAccount;
use super::encoding::List;
use super::explanation::Question;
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

/// What each party of a job says first.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Greeting {
    /// The peer's commitments are to take it in.
    pub(crate) nonce: [u8; 32],
    /// The segment counts of its checkpoints, or zeros.
    pub(crate) holding: [u32; KEPT_CHECKPOINTS],
    /// Whether it was started to evaluate a model.
    pub(crate) evaluates: bool,
    /// From a worker: whether it gives rows' scores in training and evaluation. If not, it takes part in a tally.
    pub(crate) opens_scores: bool,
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
    /// From a worker of a network, after the opening: whether its features can be approximated from its output.
    Exposed(bool),
    /// From a worker with a table, before scoring: whether it has warned that its rows are unlike those of training,
    /// the aligned rows that it cannot read, and those that its `repeats` refuses.
    Checked {
        has_warning: bool,
        invalid: List<u32>,
        refused: List<u32>,
    },
    /// The same where ids are hidden, about its whole table. If that `has_invalid` rows, sealed marks follow. The coordinator is to
    /// keep its `repeats` for it.
    CheckedAll {
        has_warning: bool,
        has_invalid: bool,
        repeats: u64,
    },
    /// Before the opening of training: rows have weights.
    Weighted,
    /// A fold begins, and any before it is over. Its opening follows.
    Fold,
    /// The folds are over, and the model that is kept begins.
    FoldsDone,
    /// After the last mark.
    Explain(Question),
    Greeting(Greeting),
    /// Before ids are matched for training: a commitment to them, and whether the sender knows of a checkpoint that all hold.
    Ids {
        commitment: [u8; 32],
        is_resumed: bool,
    },
    /// Before the first model: a commitment to all the sender's inputs, and what is left of its `sums`.
    Offer {
        commitment: [u8; 32],
        sums: u64,
    },
    /// The model is finished, and its tally follows. Its training may have `reached` the `sums` of a party.
    Tally {
        reached: Option<NodeId>,
    },
    /// The tally of a stored model follows. It has the loss with this number.
    Evaluate {
        loss: u8,
        is_weighted: bool,
    },
    /// A message of the handshake between the lead and a follower, which the coordinator passes on.
    Tunnel(Bulk<u8>),
}

impl Message for Mark {
    const PREFIX: &[u8] = &[kind::COMPUTATION, 6, 0, 0, 0];

    fn count(&self, account: &mut LinkAccount) {
        account.count("mark", 0);
    }
}

impl Message for Opening {
    const PREFIX: &[u8] = &[kind::COMPUTATION, 8, 0, 0, 0];

    fn count(&self, account: &mut LinkAccount) {
        account.count("terms", 0);
    }
}

impl Message for Control {
    const PREFIX: &[u8] = &[kind::CONTROL];
}
