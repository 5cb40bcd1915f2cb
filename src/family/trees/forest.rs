//! The trees of a model, as one node knows them: every tree's shape, and the conditions of its own splits.

use autodiff::tensor::{Precision, Tensor};
use base::node::NodeId;
use bincode::{Decode, Encode};

use crate::protocol::encoding::List;
use crate::protocol::trees::Condition;

/// A tree's nodes go level by level. Node n has the children 2n + 1 and 2n + 2, and every level is whole.
pub(super) fn children(node: usize) -> [usize; 2] {
    [2 * node + 1, 2 * node + 2]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub(super) enum Split {
    /// A leaf, or a place below one.
    #[default]
    None,
    Own(Condition),
    /// To a worker, every other party's split is the coordinator's.
    Of(NodeId),
    /// Only in scoring, at the coordinator: that of a worker which is away, and where it sends a row that it lacks.
    Away {
        owner: NodeId,
        goes_left: bool,
    },
}

impl Split {
    /// As the node `own` knows it.
    pub(super) fn owner(self, own: NodeId) -> Option<NodeId> {
        match self {
            Self::None => None,
            Self::Own(_) => Some(own),
            Self::Of(owner) | Self::Away { owner, .. } => Some(owner),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub(super) struct Node {
    pub(super) split: Split,
    /// At the coordinator: what a leaf adds to the score, and the node's curvature on the training rows.
    pub(super) value: i32,
    pub(super) cover: f64,
}

/// Its last level may be left out if it has only leaves.
pub(super) type Tree = List<Node>;

/// Adds a level to some trees that grow side by side. `nodes` go by tree, and are none where there are no rows. A tree
/// without any has ended.
pub(super) fn add_level(trees: &mut [Tree], nodes: &[Option<Node>]) {
    let width = nodes.len() / trees.len();
    for (tree, level) in
        trees.iter_mut().zip(nodes.chunks(width)).filter(|(_, level)| level.iter().any(Option::is_some))
    {
        tree.0.extend(level.iter().map(|node| node.unwrap_or_default()));
    }
}

/// A step adds one tree for each score, in turn.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub(super) struct Forest(pub(super) List<Tree>);

/// A stored node's tree, its owner, its column, bin and side for missing values, its value and its cover.
const FIELDS: usize = 7;
const NO_OWNER: f64 = -1.0;

impl Forest {
    pub(super) fn trees(&self) -> &[Tree] {
        &self.0.0
    }

    pub(super) fn trees_mut(&mut self) -> &mut Vec<Tree> {
        &mut self.0.0
    }

    pub(super) fn splits(&self) -> impl Iterator<Item = Split> {
        self.trees().iter().flat_map(|tree| &tree.0).map(|node| node.split)
    }

    /// A row for each node. `own` is the node that stores it.
    pub(super) fn to_tensor(&self, own: NodeId) -> Tensor {
        let row = |tree: usize, &Node { split, value, cover }: &Node| {
            let (owner, [column, bin, side]) = match split {
                Split::None => (NO_OWNER, [0.0; 3]),
                Split::Of(owner) | Split::Away { owner, .. } => (owner.index() as f64, [0.0; 3]),
                Split::Own(Condition { column, bin, missing_left }) => {
                    (own.index() as f64, [column.into(), bin.into(), missing_left.into()])
                }
            };
            [tree as f64, owner, column, bin, side, value.into(), cover]
        };
        let rows =
            self.trees().iter().enumerate().flat_map(|(tree, nodes)| nodes.0.iter().map(move |node| row(tree, node)));
        let rows: Vec<_> = rows.collect();
        Tensor::collect(Precision::F64, rows.len(), FIELDS, rows.into_flattened())
    }

    /// None unless it is a forest of a run with so many `parties`.
    pub(super) fn from_tensor(tensor: &Tensor, own: NodeId, parties: usize) -> Option<Self> {
        let node = |&[_, owner, column, bin, side, value, cover]: &[f64; FIELDS]| {
            let split = match owner as usize {
                _ if owner == NO_OWNER => Split::None,
                owner if owner >= parties => return None,
                owner if owner != own.index() => Split::Of(NodeId::at(owner)),
                _ => Split::Own(Condition { column: column as u32, bin: bin as u8, missing_left: side != 0.0 }),
            };
            Some(Node { split, value: value as i32, cover })
        };
        let values = Some(tensor.to_vec()).filter(|_| tensor.columns() == FIELDS)?;
        let trees = values.as_chunks().0.chunk_by(|a: &[f64; FIELDS], b| a[0] == b[0]);
        trees.map(|rows| rows.iter().map(node).collect()).collect::<Option<_>>().map(Self)
    }
}

/// By node: the mean of the leaves below it, by their covers.
pub(super) fn mean_values(tree: &Tree) -> Vec<f64> {
    let mut means = Vec::from_iter(tree.0.iter().map(|node| f64::from(node.value)));
    for (at, node) in tree.0.iter().enumerate().rev().filter(|(_, node)| node.split != Split::None) {
        let part = |child: usize| tree.0.get(child).map_or(0.0, |below| below.cover * means[child]);
        means[at] = children(at).map(part).iter().sum::<f64>() / node.cover;
    }
    means
}

/// By node: how far its split moves the score, as a sum of squares over its cover. That is the split's gain, times the
/// square of the learning rate.
pub(super) fn gains(tree: &Tree) -> Vec<f64> {
    let means = mean_values(tree);
    let gain = |at: usize| {
        let moved =
            |child: usize| Some(tree.0.get(child)?.cover * (means[child] - means[at]) * (means[child] - means[at]));
        if tree.0[at].split == Split::None { 0.0 } else { children(at).into_iter().filter_map(moved).sum() }
    };
    (0..tree.0.len()).map(gain).collect()
}
