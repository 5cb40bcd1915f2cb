//! How what a worker knows of each row reaches the coordinator in scoring, whether ids are shared or hidden.

use std::ops::Range;
use std::sync::Arc;

use base::error::Result;
use base::node::NodeId;
use base::ranges;
use mpc::SecretRandom;
use mpc::psi::{Opener, Sealer};

use super::messages::{receive_stretch, send_stretch};
use super::planes::transpose;
use crate::protocol::alignment::{Alignment, Records};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;

const COORDINATOR: NodeId = NodeId::COORDINATOR;

#[derive(Clone, Default)]
pub(crate) enum Route {
    /// Both parties have the rows at the same positions, and the coordinator asks for some of those.
    #[default]
    Aligned,
    /// At a worker whose ids are hidden. Its table has the rows that have seals, and then a blank one. It gives all of them
    /// whatever is asked.
    Sealing(Arc<Sealer>),
    /// At the coordinator, by worker: what opens those. A row that the worker lacks gets the record of the blank one.
    Opening(Arc<[Option<Opener>]>),
}

/// One party's XOR shares of some bits of the worker's, for each line.
pub(crate) struct SharedBits {
    planes: Vec<u64>,
    lines: usize,
    /// At the coordinator, by line: 1 if the worker holds its row. On any other line, the coordinator has the bits themselves.
    is_held: Vec<u8>,
}

impl SharedBits {
    /// This party's shares in one `plane`, on some `lines`. At the worker they are its choices in a multiplexer.
    pub(crate) fn of(&self, plane: usize, lines: Range<usize>) -> impl Iterator<Item = u8> {
        let words = &self.planes[plane * self.lines.div_ceil(64)..];
        lines.map(move |line| (words[line / 64] >> (line % 64)) as u8 & 1)
    }

    /// At the coordinator, for a product of one `plane` with some `values`. It adds what its own share makes of them to the
    /// `sums`, and leaves in their place what the worker's share is to choose.
    pub(crate) fn divide(&self, plane: usize, lines: Range<usize>, values: &mut [i64], sums: &mut [i64]) {
        let shares = self.of(plane, lines.clone()).zip(&self.is_held[lines]);
        for ((value, sum), (bit, &is_held)) in values.iter_mut().zip(sums).zip(shares) {
            let own = value.wrapping_mul(bit.into());
            *sum = sum.wrapping_add(own);
            *value = value.wrapping_sub(own).wrapping_sub(own).wrapping_mul(is_held.into());
        }
    }
}

impl Route {
    pub(crate) fn is_hidden(&self) -> bool {
        !matches!(self, Self::Aligned)
    }

    /// At a worker whose ids are hidden: the lines that both parties compute on.
    pub(crate) fn lines(&self) -> Option<usize> {
        if let Self::Sealing(sealer) = self { Some(sealer.lines()) } else { None }
    }

    /// Cuts some `positions` into those that the coordinator asks for at once, which have this `length` where it can choose.
    pub(crate) fn stretches(
        &self,
        positions: Range<usize>,
        length: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let length = if self.is_hidden() { positions.len().max(1) } else { length };
        ranges::cut(positions, length)
    }

    /// What a request says of the number of its `rows`. Where ids are hidden, that could tell of the overlap.
    pub(crate) fn told(&self, rows: usize) -> u32 {
        if self.is_hidden() { 0 } else { rows as u32 }
    }

    fn opener(&self, worker: NodeId) -> Option<&Opener> {
        if let Self::Opening(openers) = self { openers[worker.index() - 1].as_ref() } else { None }
    }

    /// At a worker: gives a record of so many words for each of some `positions`. `records` makes them, row by row.
    pub(crate) async fn send_records(
        &self,
        channels: &mut Channels<'_>,
        positions: Range<usize>,
        width: usize,
        records: impl Fn(Range<usize>) -> Vec<u64>,
    ) -> Result<()> {
        match self {
            Self::Sealing(sealer) => seal(channels, sealer, width, &[], records).await,
            _ => channels.send(COORDINATOR, &Records(Bulk(records(positions)))),
        }
    }

    /// The same for so many bits. `planes` makes them.
    pub(crate) async fn send_bits(
        &self,
        channels: &mut Channels<'_>,
        positions: Range<usize>,
        bits: usize,
        planes: impl Fn(Range<usize>) -> Vec<u64>,
    ) -> Result<()> {
        let records = |rows: Range<usize>| {
            if self.is_hidden() { transpose(&planes(rows.clone()), bits, rows.len()) } else { planes(rows) }
        };
        self.send_records(channels, positions, bits.div_ceil(64), records).await
    }

    /// At the coordinator: a `worker`'s records for so many `rows`.
    pub(crate) async fn receive_records(
        &self,
        channels: &mut Channels<'_>,
        worker: NodeId,
        rows: usize,
        width: usize,
    ) -> Result<Vec<u64>> {
        match self.opener(worker) {
            Some(opener) => open(channels, worker, opener, rows, width).await,
            None => receive_plain(channels, worker, rows * width).await,
        }
    }

    /// The same for so many planes of `bits`.
    pub(crate) async fn receive_bits(
        &self,
        channels: &mut Channels<'_>,
        worker: NodeId,
        rows: usize,
        bits: usize,
    ) -> Result<Vec<u64>> {
        match self.opener(worker) {
            Some(opener) => Ok(transpose(&open(channels, worker, opener, rows, bits.div_ceil(64)).await?, rows, bits)),
            None => receive_plain(channels, worker, bits * rows.div_ceil(64)).await,
        }
    }

    /// Under `both`, at either party: its shares of so many `bits` on each of the `lines`. Only the worker's `planes` is called.
    /// None where ids are shared, since the worker then has the bits themselves.
    pub(crate) async fn share_bits(
        &self,
        channels: &mut Channels<'_>,
        lines: usize,
        bits: usize,
        planes: impl Fn(Range<usize>) -> Vec<u64>,
    ) -> Result<Option<SharedBits>> {
        let mut is_held = Vec::new();
        let planes = match self {
            Self::Aligned => return Ok(None),
            Self::Sealing(sealer) => {
                let width = bits.div_ceil(64);
                let masks = SecretRandom::new()?.words(lines * width);
                seal(channels, sealer, width, &masks, |rows| transpose(&planes(rows.clone()), bits, rows.len()))
                    .await?;
                transpose(&masks, lines, bits)
            }
            Self::Opening(_) => {
                is_held = vec![0; lines];
                self.opener(NodeId::worker(0)).into_iter().flat_map(Opener::places).for_each(|line| is_held[line] = 1);
                self.receive_bits(channels, NodeId::worker(0), lines, bits).await?
            }
        };
        Ok(Some(SharedBits { planes, lines, is_held }))
    }
}

async fn receive_plain(channels: &mut Channels<'_>, worker: NodeId, words: usize) -> Result<Vec<u64>> {
    match channels.receive(worker, "send its part for each row").await? {
        Records(Bulk(records)) if records.len() == words => Ok(records),
        _ => Err(channels.unexpected(worker, "its part for each row")),
    }
}

async fn seal(
    channels: &mut Channels<'_>,
    sealer: &Sealer,
    width: usize,
    masks: &[u64],
    records: impl Fn(Range<usize>) -> Vec<u64>,
) -> Result<()> {
    if width == 0 {
        return Ok(());
    }
    let (delivery, stretches) = sealer.begin(width);
    let mut blank = None;
    for stretch in stretches {
        // The blank row follows the last, so a short list takes one pass over the model.
        let rows = stretch.items.clone();
        let mut own = records(rows.start..rows.end + usize::from(rows.end == sealer.rows()));
        blank = Some(own.split_off(rows.len() * width));
        let sealed = sealer.seal(delivery, rows, &own, masks);
        send_stretch(channels, COORDINATOR, &stretch, &Alignment::Sealed(Bulk(sealed))).await?;
    }
    channels.send(COORDINATOR, &Alignment::Sealed(Bulk(blank.unwrap_or_else(|| records(0..1)))))
}

async fn open(
    channels: &mut Channels<'_>,
    worker: NodeId,
    opener: &Opener,
    rows: usize,
    width: usize,
) -> Result<Vec<u64>> {
    let mut records = vec![0; rows * width];
    if width == 0 {
        return Ok(records);
    }
    let (delivery, stretches) = opener.begin(width);
    for stretch in stretches {
        let Alignment::Sealed(Bulk(sealed)) = receive_stretch(channels, worker, &stretch).await? else {
            return Err(channels.unexpected(worker, "sealed records"));
        };
        opener.open(delivery, stretch.items, &sealed, &mut records, width).map_err(channels.blaming(worker))?;
    }
    let blank = match channels.receive(worker, "send its part for a blank row").await? {
        Alignment::Sealed(Bulk(blank)) if blank.len() == width => blank,
        _ => return Err(channels.unexpected(worker, "the record of a blank row")),
    };
    let mut is_held = vec![false; rows];
    opener.places().for_each(|place| is_held[place] = true);
    let others = records.chunks_exact_mut(width).zip(is_held).filter(|(_, is_held)| !is_held);
    others.for_each(|(record, _)| record.copy_from_slice(&blank));
    Ok(records)
}
