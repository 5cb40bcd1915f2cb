//! Checkpoints of release 0.2.0, in which each party had its own weights.

use base::error::Result;

use crate::protocol::encoding::List;
use crate::runtime::Snapshot;

/// Today's checkpoints begin with this, where those began with their number of steps.
pub(super) const MARK: u64 = u64::MAX;

/// Reads what follows the steps, for a party with so many `weights` in all. Gives those that it had reached, and then those that
/// it had kept. The rest was its part of the optimizer, which begins afresh.
pub(super) fn weights(snapshot: &mut Snapshot, weights: usize) -> Result<Vec<f64>> {
    let (_penalty, List(reached), List(kept)): (f64, List<f64>, List<f64>) = snapshot.take()?;
    snapshot.take::<(List<f64>, List<List<f64>>)>()?;
    ([reached.len(), kept.len()] == [weights; 2]).then(|| [reached, kept].concat()).ok_or_else(Snapshot::mismatch)
}

/// Reads what follows that at the coordinator. Gives how many penalties had been begun.
pub(super) fn penalties_begun(snapshot: &mut Snapshot) -> Result<u32> {
    snapshot.take::<(u32, u32, u32, List<f64>)>().map(|(begun, ..)| begun)
}
