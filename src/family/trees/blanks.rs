//! Where each worker's splits send a row that it lacks. With that, the coordinator can score rows while the worker is away.

use autodiff::tensor::{Precision, Tensor};
use base::error::Result;
use base::node::NodeId;
use table::Workers;

use super::forest::{Forest, Split};
use crate::family::{REFERENCE_PREFIX, StoredShard};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::explanation::{Question, Reply};
use crate::protocol::session::Control;

/// By node, if it is known: whether each of its splits sends such a row left.
pub(super) struct Blanks(Vec<Option<Vec<bool>>>);

/// That of the tensor which has one row, with a 1 or a 0 for each split of a `worker`.
fn name(worker: NodeId) -> String {
    format!("{REFERENCE_PREFIX}blank.{}", worker.index() - 1)
}

fn splits_of(forest: &Forest, worker: NodeId) -> usize {
    forest.splits().filter(|&split| split == Split::Of(worker)).count()
}

/// At the coordinator: gives the tensors for its shard.
pub(super) async fn ask(channels: &mut Channels<'_>, forest: &Forest) -> Result<Vec<(String, Tensor)>> {
    let workers = channels.peers().filter(|&worker| splits_of(forest, worker) > 0);
    workers.clone().try_for_each(|worker| channels.send(worker, &Control::Explain(Question::Blank)))?;
    let mut all = Vec::new();
    for worker in workers {
        match channels.receive(worker, "say where a row goes that it lacks").await? {
            Reply::Numbers(Bulk(bits)) if bits.len() == splits_of(forest, worker) => {
                all.push((
                    name(worker),
                    Tensor::collect(Precision::F32, 1, bits.len(), bits.iter().map(|&bit| (bit & 1) as f64)),
                ));
            }
            _ => return Err(channels.unexpected(worker, "a bit for each of its splits")),
        }
    }
    Ok(all)
}

impl Blanks {
    /// Those in the `shard` of a `forest` of so many `parties`.
    pub(super) fn of(shard: &StoredShard, forest: &Forest, parties: usize) -> Self {
        let of_worker = |worker: NodeId| {
            let bits = shard.tensors.get(&name(worker)).map(Tensor::to_vec).unwrap_or_default();
            (bits.len() == splits_of(forest, worker)).then(|| bits.into_iter().map(|bit| bit != 0.0).collect())
        };
        Self(NodeId::all(parties.saturating_sub(1)).map(|node| node.place().and_then(|_| of_worker(node))).collect())
    }

    pub(super) fn has(&self, worker: NodeId) -> bool {
        self.0.get(worker.index()).is_some_and(Option::is_some)
    }

    /// The `forest` as it is while some workers are `away`.
    pub(super) fn without(&self, forest: &Forest, away: Workers) -> Option<Forest> {
        let mut forest = forest.clone();
        let mut bits = Vec::from_iter(self.0.iter().map(|bits| bits.iter().flatten().copied()));
        for node in forest.trees_mut().iter_mut().flat_map(|tree| &mut tree.0) {
            if let Split::Of(owner) = node.split
                && away & owner.bit() != 0
            {
                node.split = Split::Away { owner, goes_left: bits[owner].next()? };
            }
        }
        Some(forest)
    }
}
