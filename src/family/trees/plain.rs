//! Stored trees in plain numbers.

use base::node::NodeId;
use table::Quantizer;

use super::bits;
use super::forest::{Forest, Split, Tree, children, gains, mean_values};
use crate::family::plain::{PlainNode, PlainSplit};
use crate::protocol::trees::Condition;

/// By tree. `own` is the node whose forest it is, and a leaf's value of 1 adds `unit` to a margin.
pub(super) fn nodes(forest: &Forest, own: NodeId, quantizer: &Quantizer, unit: f64) -> Vec<Vec<PlainNode>> {
    let origins = quantizer.origins();
    let left_bins = |condition: Condition| {
        let (count, order) = quantizer.bins(condition.column as usize)?;
        let is_left = bits::sends_left(condition, count, order);
        let (column, first) = origins[condition.column as usize];
        Some((column, (0..count).filter(|&bin| is_left(bin as u8)).map(|bin| first + bin).collect()))
    };
    let tree = |tree: &Tree| {
        let node = |((at, value), gain): ((usize, f64), f64)| {
            let split = match tree.0[at].split {
                Split::None => None,
                Split::Own(condition) => Some((own, left_bins(condition))),
                Split::Of(owner) | Split::Away { owner, .. } => Some((owner, None)),
            };
            let split = split.map(|(owner, condition)| PlainSplit { owner, children: children(at), condition });
            PlainNode { split, value: unit * value, cover: tree.0[at].cover, gain: unit * unit * gain }
        };
        mean_values(tree).into_iter().enumerate().zip(gains(tree)).map(node).collect()
    };
    forest.trees().iter().map(tree).collect()
}
