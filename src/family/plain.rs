//! A shard in plain numbers, from which a validator who has every shard can rebuild the model.

use base::node::NodeId;
use table::{Bin, PlainColumn};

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
    /// What a worker adds to a row that it lacks.
    pub(crate) of_absent_row: f64,
    /// By input.
    pub(crate) weights: Vec<f64>,
}

impl WeightedSum {
    /// The weights of those bins of some `columns` that are `set`.
    pub(crate) fn of_bins(&self, columns: &[PlainColumn], is_set: impl Fn(&Bin) -> bool) -> f64 {
        let bins = columns.iter().flat_map(|column| &column.bins).filter(|(_, bin)| is_set(bin));
        bins.flat_map(|(inputs, _)| inputs).filter_map(|&input| self.weights.get(input)).sum()
    }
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

/// What the training rows in one bin add up to.
#[derive(Clone, Copy)]
pub(crate) struct BinTotals {
    pub(crate) rows: f64,
    /// Their weights times their exposures.
    pub(crate) weight: f64,
    /// The weighted sum of their amounts, or the weight of the positive ones.
    pub(crate) outcomes: f64,
}

impl From<[f64; 3]> for BinTotals {
    fn from([rows, weight, outcomes]: [f64; 3]) -> Self {
        Self { rows, weight, outcomes }
    }
}

/// The weights that the coordinator holds for a worker.
pub(crate) struct HeldWeights {
    pub(crate) sums: Vec<WeightedSum>,
    /// By column of the worker's table: its inputs.
    pub(crate) columns: Vec<std::ops::Range<usize>>,
}
