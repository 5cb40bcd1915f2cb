//! Set intersection from symmetric operations: Kolesnikov, Kumaresan, Rosulek and Trieu (2016, section 5), with no
//! stash.
//!
//! The coordinator puts each of its ids in one of three [bins](super::bins), and learns that bin's
//! [function](mpc::oprf) at the id. The worker sends all three bins' values for each of its own ids.
//!
//! An id's three values travel together, and the coordinator later names only the id. Naming the value would show which
//! bin it took, which depends on its other ids.

mod coordinator;
mod worker;

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
pub(super) use coordinator::{Placed, begin};
use mpc::oprf::CODE_BITS;
use mpc::{Block, block_of};
use rayon::prelude::*;
pub(super) use worker::answer;

use super::IdList;
use super::bins::CHOICES;
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::window::Window;

/// The bins, or a worker's ids, in one message.
const MESSAGE_ITEMS: usize = 1 << 14;
/// A false match has a chance under 2 to the minus this.
const STATISTICAL_BITS: u32 = 40;

/// 126 bits of each id's hash. The lowest two are left for which of its bins it is in.
fn hashes(ids: &dyn IdList, rows: impl IndexedParallelIterator<Item = usize>) -> Vec<Block> {
    let key = blake3::derive_key("cotangent alignment 2 ids", &[]);
    let hash = |row| block_of(blake3::keyed_hash(&key, ids.get(row).as_bytes()).as_bytes());
    rows.with_min_len(4096).map(|row| hash(row) & !3).collect()
}

/// The bytes of a function's value that are sent: enough for every pair of values. At the limits, that is 12.
fn value_bytes(sizes: [usize; 2]) -> usize {
    (STATISTICAL_BITS + (sizes[0] * CHOICES * sizes[1]).next_power_of_two().ilog2()).div_ceil(8) as usize
}

/// Items that cross in several messages, at the pace of their receiver.
struct Stream {
    items: usize,
    window: Window,
    peer: NodeId,
}

impl Stream {
    fn of_queries(bins: usize, peer: NodeId) -> Self {
        Self::new(bins, CODE_BITS / 8, peer)
    }

    fn of_values(sizes: [usize; 2], peer: NodeId) -> Self {
        Self::new(sizes[1], CHOICES * value_bytes(sizes), peer)
    }

    fn new(items: usize, item_bytes: usize, peer: NodeId) -> Self {
        Self { items, window: Window::new(items.div_ceil(MESSAGE_ITEMS), MESSAGE_ITEMS * item_bytes), peer }
    }

    /// The items of each message.
    fn messages(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let items = self.items;
        (0..items).step_by(MESSAGE_ITEMS).map(move |first| first..items.min(first + MESSAGE_ITEMS))
    }

    async fn send(&self, channels: &mut Channels<'_>, items: &Range<usize>, message: &Alignment) -> Result<()> {
        if self.window.awaits_call(items.start / MESSAGE_ITEMS)
            && channels.receive::<Alignment>(self.peer, "take in what it was sent of the ids").await? != Alignment::More
        {
            return Err(channels.unexpected(self.peer, "a call for more"));
        }
        channels.send(self.peer, message)?;
        channels.flush()
    }

    async fn receive(&self, channels: &mut Channels<'_>, items: &Range<usize>) -> Result<Alignment> {
        let message = channels.receive(self.peer, "go on matching ids").await?;
        if self.window.earns_call(items.start / MESSAGE_ITEMS) {
            channels.send(self.peer, &Alignment::More)?;
            channels.flush()?;
        }
        Ok(message)
    }
}
