//! The coordinator's side: it queries one function for each bin, and looks for their values among the worker's.

use base::error::Result;
use base::node::NodeId;
use mpc::Block;
use mpc::oprf::{self, CODE_BITS};
use mpc::random::SecretRandom;
use mpc::transfer::extension;
use rayon::prelude::*;

use super::{Stream, hashes, value_bytes};
use crate::align::bins::{Bins, CHOICES, EMPTY};
use crate::align::{ABSENT, IdList};
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};

/// What an empty bin's function is asked, which is no id's input.
const FILLER: Block = CHOICES as Block;

/// Answers a worker's offer of transfers.
pub(in crate::align) async fn begin(
    channels: &mut Channels<'_>,
    worker: NodeId,
    random: &mut SecretRandom,
) -> Result<extension::Sender> {
    let Alignment::Offer(offer) = channels.receive(worker, "offer transfers").await? else {
        return Err(channels.unexpected(worker, "an offer of transfers"));
    };
    let (sender, answers) = extension::Sender::new(&offer, random).map_err(channels.blaming(worker))?;
    channels.send(worker, &Alignment::Points(List(answers)))?;
    Ok(sender)
}

/// The coordinator's ids in their bins. One placement serves every worker.
pub(in crate::align) struct Placed {
    bins: Bins,
    hashes: Vec<Block>,
    /// By bin.
    rows: Vec<u32>,
}

impl Placed {
    pub(in crate::align) fn new(ids: &dyn IdList, random: &mut SecretRandom) -> Self {
        let hashes = hashes(ids, (0..ids.len()).into_par_iter());
        loop {
            // No worker has seen the seed yet, so one that fails is drawn again.
            let bins = Bins::new(ids.len(), random.blocks(1)[0]);
            if let Some(rows) = bins.place(&hashes) {
                return Self { bins, hashes, rows };
            }
        }
    }

    /// By the coordinator's row: where its id stands among the worker's `theirs`.
    pub(in crate::align) async fn positions(
        &self,
        channels: &mut Channels<'_>,
        worker: NodeId,
        mut transfers: extension::Sender,
        theirs: usize,
    ) -> Result<Vec<u32>> {
        channels.send(worker, &Alignment::Bins { seed: self.bins.seed })?;
        let Alignment::Extension { columns, seed } = channels.receive(worker, "extend its transfers").await? else {
            return Err(channels.unexpected(worker, "an extension of its transfers"));
        };
        let receiver =
            oprf::Receiver::new(transfers.extend(CODE_BITS, &columns.0).map_err(channels.blaming(worker))?, seed);
        let sizes = [self.hashes.len(), theirs];
        let index = self.query(channels, worker, receiver, value_bytes(sizes)).await?;
        look_up(channels, worker, &index, sizes).await
    }

    async fn query(
        &self,
        channels: &mut Channels<'_>,
        worker: NodeId,
        mut receiver: oprf::Receiver,
        value_bytes: usize,
    ) -> Result<Index> {
        let (stream, mut index) =
            (Stream::of_queries(self.rows.len(), worker), Index::new(self.hashes.len(), value_bytes));
        for bins in stream.messages() {
            let rows = &self.rows[bins.clone()];
            let input = |(bin, &row): (usize, &u32)| {
                self.hashes.get(row as usize).map_or(FILLER, |hash| hash | self.bins.choice(bin) as Block)
            };
            let (message, values) = receiver.query(&Vec::from_iter(bins.clone().zip(rows).map(input)));
            stream.send(channels, &bins, &Alignment::Queries(Bulk(message))).await?;
            let taken = rows.iter().enumerate().filter(|(_, row)| **row != EMPTY);
            let entries: Vec<(Block, u32)> = taken.map(|(place, &row)| (values.at(place), row)).collect();
            entries.into_iter().for_each(|(value, row)| index.insert(value, row));
        }
        Ok(index)
    }
}

async fn look_up(channels: &mut Channels<'_>, worker: NodeId, index: &Index, sizes: [usize; 2]) -> Result<Vec<u32>> {
    let (stream, width, mut positions) = (Stream::of_values(sizes, worker), value_bytes(sizes), vec![ABSENT; sizes[0]]);
    for items in stream.messages() {
        let mut bytes = match stream.receive(channels, &items).await? {
            Alignment::Values(Bulk(bytes)) if bytes.len() == items.len() * CHOICES * width => bytes,
            _ => return Err(channels.unexpected(worker, "three values for each of its ids")),
        };
        // With this, every value can be read as a whole block.
        bytes.extend([0; size_of::<Block>()]);
        let value = |at: usize| Block::from_le_bytes(*bytes[at * width..].first_chunk().expect("the end was padded"));
        let found = (0..items.len() * CHOICES)
            .into_par_iter()
            .with_min_len(8192)
            .filter_map(|at| Some((index.row(value(at))?, at / CHOICES)));
        for (row, place) in found.collect::<Vec<_>>() {
            if std::mem::replace(&mut positions[row as usize], (items.start + place) as u32) != ABSENT {
                return Err(channels.blame(worker, "sent the same id's value twice"));
            }
        }
    }
    Ok(positions)
}

/// From a function's value to the coordinator's row. Values are pseudorandom, so they are their own hashes.
struct Index {
    /// A row plus one in the top 32 bits, over its value. Zero is a free slot.
    slots: Vec<Block>,
    value_mask: Block,
}

impl Index {
    const ROW_SHIFT: u32 = 96;

    fn new(rows: usize, value_bytes: usize) -> Self {
        Self { slots: vec![0; rows + rows / 2 + 1], value_mask: (1 << (8 * value_bytes)) - 1 }
    }

    /// The slot that holds a value, or else the free one where it would go.
    #[inline]
    fn slot(&self, value: Block) -> usize {
        let mut slot = (value as u32 as usize * self.slots.len()) >> 32;
        while self.slots[slot] != 0 && (self.slots[slot] ^ value) & self.value_mask != 0 {
            slot = if slot + 1 == self.slots.len() { 0 } else { slot + 1 };
        }
        slot
    }

    fn insert(&mut self, value: Block, row: u32) {
        let slot = self.slot(value);
        self.slots[slot] = Block::from(row + 1) << Self::ROW_SHIFT | value & self.value_mask;
    }

    #[inline]
    fn row(&self, value: Block) -> Option<u32> {
        ((self.slots[self.slot(value)] >> Self::ROW_SHIFT) as u32).checked_sub(1)
    }
}
