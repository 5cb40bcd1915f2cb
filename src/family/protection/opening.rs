//! The one place where a shared value becomes a plain one. Its callers are the list of all that `both` opens.

use base::error::Result;
use mpc::shares::Share;

use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::shares::{Purpose, Shares};

/// Opens some values to the coordinator and others to the worker, modulo 2^`bits`. Gives this party's.
pub(in crate::family) async fn open(
    channels: &mut Channels<'_>,
    purpose: Purpose,
    [for_coordinator, for_worker]: [&[Share]; 2],
    bits: u32,
) -> Result<Vec<u64>> {
    let is_for_both = matches!(purpose, Purpose::SplitOwner | Purpose::OwnSplit | Purpose::OwnGradient);
    assert!(is_for_both || for_worker.is_empty(), "{purpose:?} is for the coordinator alone");
    let peer = channels.only_peer();
    let (own, others) =
        if peer.is_coordinator() { (for_worker, for_coordinator) } else { (for_coordinator, for_worker) };
    // A share's higher bits could tell of its carries, so they never leave.
    let mask = u64::MAX >> (u64::BITS - bits);
    #[expect(clippy::disallowed_methods, reason = "this is the opening")]
    let word = |share: &Share| share.expose() & mask;
    if !others.is_empty() {
        channels.send(peer, &Shares::Opened { purpose, shares: Bulk(others.iter().map(word).collect()) })?;
        channels.flush()?;
    }
    if own.is_empty() {
        return Ok(Vec::new());
    }
    match channels.receive(peer, "open its shares").await? {
        Shares::Opened { purpose: stated, shares: Bulk(shares) }
            if stated == purpose && shares.len() == own.len() && shares.iter().all(|&share| share <= mask) =>
        {
            Ok(own.iter().zip(shares).map(|(own, other)| word(own).wrapping_add(other) & mask).collect())
        }
        _ => Err(channels.unexpected(peer, "a share of each value that is to be opened")),
    }
}

/// An opened value of so many `bits`, as the number nearest to zero that it stands for.
pub(in crate::family) fn signed(value: u64, bits: u32) -> i64 {
    (value << (u64::BITS - bits)) as i64 >> (u64::BITS - bits)
}
