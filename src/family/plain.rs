//! A shard in plain numbers, from which a validator who has every shard can rebuild the model.

use base::node::NodeId;
use table::PlainColumn;

pub(crate) struct PlainShard {
    pub(crate) columns: Vec<PlainColumn>,
    pub(crate) part: PlainPart,
}

/// What a party adds to each margin.
pub(crate) enum PlainPart {
    Sums(Vec<WeightedSum>),
    Trees(PlainTrees),
}

pub(crate) struct WeightedSum {
    pub(crate) offset: f64,
    /// By input.
    pub(crate) weights: Vec<f64>,
}

pub(crate) struct PlainTrees {
    /// At the coordinator: each margin before any tree.
    pub(crate) first_margins: Vec<f64>,
    /// They add to the margins in turn.
    pub(crate) trees: Vec<Vec<PlainNode>>,
}

/// Only the coordinator's has the numbers, and knows whose each split is.
pub(crate) struct PlainNode {
    pub(crate) split: Option<PlainSplit>,
    /// A leaf's value, or the mean of the leaves below.
    pub(crate) value: f64,
    pub(crate) cover: f64,
    pub(crate) gain: f64,
}

pub(crate) struct PlainSplit {
    pub(crate) owner: NodeId,
    /// Left, then right.
    pub(crate) children: [usize; 2],
    /// At its owner: the column, and the inputs that send a row left.
    pub(crate) condition: Option<(usize, Vec<usize>)>,
}
