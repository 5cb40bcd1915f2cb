//! Stored trees in plain numbers.

use base::node::NodeId;
use table::Preprocessor;

use super::explanation::{gains, mean_values};
use super::forest::{Split, Tree, children};
use super::{StoredTrees, bits};
use crate::family::plain::{PlainNode, PlainPart, PlainShard, PlainSplit, PlainTrees};
use crate::protocol::trees::Condition;

/// None if the shard's parts do not fit together.
pub(super) fn shard(stored: &StoredTrees, own: NodeId, encoding: &Preprocessor) -> Option<PlainShard> {
    let (coding, outputs) = (&stored.description.coding, stored.description.outputs.as_ref());
    let unit = outputs.map_or(0.0, |outputs| outputs.unit);
    let left_bins = |condition: Condition| {
        let (count, order) = coding.bins(condition.column as usize)?;
        let is_left = bits::sends_left(condition, count, order);
        Some((condition.column as usize, (0..count).map(|bin| is_left(bin as u8)).collect()))
    };
    let tree = |tree: &Tree| {
        let node = |((at, value), gain): ((usize, f64), f64)| {
            let split = match tree.0[at].split {
                Split::None => None,
                Split::Own(condition) => Some((own, left_bins(condition))),
                Split::Of(owner) => Some((owner, None)),
            };
            let split = split.map(|(owner, condition)| PlainSplit { owner, children: children(at), condition });
            PlainNode { split, value: unit * value, cover: tree.0[at].cover, gain: unit * unit * gain }
        };
        mean_values(tree).into_iter().enumerate().zip(gains(tree)).map(node).collect()
    };
    let scores = outputs.map_or(0, |outputs| outputs.first_scores.len().min(outputs.offsets.len()));
    let first_margins = (0..scores).filter_map(|score| Some(outputs?.first_margin(score))).collect();
    let trees = PlainTrees { first_margins, trees: stored.forest.trees().iter().map(tree).collect() };
    Some(PlainShard { columns: coding.plain(encoding)?, part: PlainPart::Trees(trees) })
}
