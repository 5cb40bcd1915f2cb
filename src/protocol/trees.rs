//! The messages that grow trees and score rows with them.

use bincode::{Decode, Encode};
use std::ops::Range;
use table::BinOrder;

use super::encoding::{Bulk, List};
use super::{Message, conversation, kind};

/// A column, as far as the choice of a split or of its weights depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) struct ColumnShape {
    /// Zero for a linear model's number.
    pub(crate) bins: u8,
    pub(crate) order: BinOrder,
    /// If the bins are ordered: how many of the first, and of the last before that of missing values, hold special codes.
    pub(crate) codes: [u8; 2],
    /// Its `monotone`: 1, -1 or 0. A worker is not told the coordinator's.
    pub(crate) direction: i8,
}

impl ColumnShape {
    #[cfg(test)]
    pub(crate) fn plain(bins: u8, order: BinOrder) -> Self {
        Self { bins, order, codes: [0; 2], direction: 0 }
    }

    /// How many edges there are between its ordered bins. Each has the number of the bin below it.
    pub(crate) fn edges(self) -> u8 {
        self.bins - 1 - u8::from(self.order == BinOrder::AscendingThenMissing)
    }

    /// The edges that have usual values on both sides.
    pub(crate) fn usual_edges(self) -> Range<u8> {
        self.codes[0]..self.edges() - self.codes[1]
    }

    /// The direction that a split must keep, or 0. One that leaves all usual values on one side is free.
    pub(crate) fn direction_at(self, condition: Condition) -> i8 {
        if self.usual_edges().contains(&condition.bin) { self.direction } else { 0 }
    }
}

/// Which rows a split sends left: those in `bin` or, if the bins are ordered, in any up to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub(crate) struct Condition {
    pub(crate) column: u32,
    pub(crate) bin: u8,
    /// Whether the bin of missing values goes left too.
    pub(crate) missing_left: bool,
}

/// A job's `thresholds`: how many are tried in each ordered column at each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum Thresholds {
    All,
    Drawn(u8),
}

impl Thresholds {
    /// As a job has it.
    pub(crate) fn to_json(self) -> serde_json::Value {
        if let Self::Drawn(count) = self { count.into() } else { "all".into() }
    }
}

/// What the coordinator may learn of many rows together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum Sum {
    ValidationLoss,
    /// Under a log link, once training is over: the predicted amounts.
    TrainingAmount,
}

/// All that a worker without shares is told of the other parties' columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) struct FollowedSizes {
    pub(crate) inputs: u32,
    /// Of any column.
    pub(crate) most_bins: u8,
    /// Of a candidate's place.
    pub(crate) place_bits: u8,
}

/// What it is told of a place in a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum FollowedNode {
    /// It lies below a leaf.
    Empty,
    Leaf,
    OthersSplit,
    /// The place of the split among the worker's candidates, plus a mask that only it and the lead know.
    OwnSplit(u32),
}

/// What a worker is told of a node of a tree, below `both`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum NodeView {
    Leaf,
    OthersSplit,
    OwnSplit(Condition),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Request {
    /// So many vectors follow. The sums over each bin of these columns, which ascend, are for the coordinator.
    Histograms {
        columns: List<u32>,
        vectors: u32,
    },
    /// The next level of a tree; one node starts a new tree. Answered by the `Bits` of any splits of the worker's own.
    Level(List<NodeView>),
    /// Drop all trees but so many.
    Truncate {
        trees: u32,
    },
    /// Answered by `Conditions`.
    ListConditions,
    /// Answered by the bits of each different condition, on these positions.
    Bits {
        first: u32,
        count: u32,
    },
    /// This and the rest are for `both`. To the lead, as training begins: every node's columns.
    Columns(List<List<ColumnShape>>),
    /// Grow a round of trees, each of which considers these columns of each party.
    Grow {
        trees: List<List<List<u32>>>,
        thresholds: Thresholds,
    },
    Sum(Sum),
    /// Take every row's score again from the trees.
    Rescore,
    /// Give the coordinator the final scores of these positions.
    Score {
        first: u32,
        count: u32,
    },
    /// In place of `Columns`, if no worker has any. Nothing is then put in shares.
    Unshared,
    /// In place of `Columns`, to any worker but the lead.
    Sizes(FollowedSizes),
    /// To such a worker: these trees grow side by side. Each has its number, and the worker's columns that it considers.
    Follow {
        trees: List<(u32, List<u32>)>,
        thresholds: Thresholds,
    },
    /// Their next level, by tree.
    Splits(List<FollowedNode>),
    /// To a lead that has followers, before leaves are added up. By tree and node: the owner of its split, or 255.
    Owners(List<Bulk<u8>>),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Reply {
    /// As training begins.
    Columns(List<ColumnShape>),
    /// For each split in turn, a bit for each row, set if it goes left. Each starts a new word.
    Bits(Bulk<u64>),
    /// For each of the worker's splits in all trees, the number of its condition, in order of first use.
    Conditions(List<u32>),
}

impl Message for Request {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::TREES];
}

impl Message for Reply {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::TREES];
}
