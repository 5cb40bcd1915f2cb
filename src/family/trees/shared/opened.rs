//! What trees count for against each party's `sums`.

use base::node::NodeId;

use crate::family::Opened;
use crate::family::trees::forest::Tree;

/// The coordinator learns G and H of each split's left child, and a worker the column and the bin of each of its own.
const NUMBERS_OF_SPLIT: u64 = 2;

/// By so many full `trees` of this `depth`.
pub(super) fn most_opened(trees: usize, depth: usize) -> Opened {
    let numbers = NUMBERS_OF_SPLIT * (trees as u64) * ((1 << depth) - 1);
    Opened { to_coordinator: numbers, to_worker: numbers }
}

/// By some finished `trees`, as the node `own` knows them. The coordinator counts what all workers learn together.
pub(super) fn opened(trees: &[Tree], own: NodeId) -> Opened {
    let owners = || trees.iter().flat_map(|tree| &tree.0).filter_map(|node| node.split.owner(own));
    let workers = owners().filter(|owner| !owner.is_coordinator());
    let [to_coordinator, to_worker] = [owners().count(), workers.count()].map(|count| NUMBERS_OF_SPLIT * count as u64);
    Opened { to_coordinator, to_worker }
}
