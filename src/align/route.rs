//! How what a worker knows of each row reaches the coordinator in scoring, whether ids are shared or hidden.

use std::ops::Range;
use std::sync::Arc;
use table::Workers;

use base::error::Result;
use base::node::NodeId;
use base::ranges;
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
    /// At the coordinator. A row that a worker lacks gets the record of the blank one.
    Opening {
        /// By worker: what opens its records.
        openers: Arc<[Option<Opener>]>,
        /// By place, or empty: the workers that are taken to lack the row, though they may hold it.
        withheld: Arc<[Workers]>,
    },
}

impl Route {
    pub(crate) fn opening(openers: Vec<Option<Opener>>) -> Self {
        Self::Opening { openers: openers.into(), withheld: Arc::default() }
    }

    /// Has the row at each place do without some `workers`. Where ids are shared, those blank it themselves.
    pub(crate) fn withhold(&mut self, workers: impl Iterator<Item = Workers>) {
        if let Self::Opening { withheld, .. } = self {
            *withheld = workers.collect();
        }
    }

    /// At the coordinator, where ids are hidden: 1 for each of so many `places` whose record it takes from a `worker`. Otherwise empty.
    pub(super) fn held(&self, worker: NodeId, places: usize) -> Vec<u8> {
        let Self::Opening { withheld, .. } = self else { return Vec::new() };
        let mut is_held = vec![0; places];
        for place in self.opener(worker).into_iter().flat_map(Opener::places) {
            is_held[place] = u8::from(withheld.get(place).is_none_or(|workers| workers & worker.bit() == 0));
        }
        is_held
    }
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
        if let Self::Opening { openers, .. } = self { openers[worker.index() - 1].as_ref() } else { None }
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
            Some(opener) => open(channels, worker, opener, &self.held(worker, rows), width).await,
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
        if self.opener(worker).is_none() {
            return receive_plain(channels, worker, bits * rows.div_ceil(64)).await;
        }
        Ok(transpose(&self.receive_records(channels, worker, rows, bits.div_ceil(64)).await?, rows, bits))
    }
}

async fn receive_plain(channels: &mut Channels<'_>, worker: NodeId, words: usize) -> Result<Vec<u64>> {
    match channels.receive(worker, "send its part for each row").await? {
        Records(Bulk(records)) if records.len() == words => Ok(records),
        _ => Err(channels.unexpected(worker, "its part for each row")),
    }
}

pub(super) async fn seal(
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
    is_held: &[u8],
    width: usize,
) -> Result<Vec<u64>> {
    let mut records = vec![0; is_held.len() * width];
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

    let others = records.chunks_exact_mut(width).zip(is_held).filter(|(_, is_held)| **is_held == 0);
    others.for_each(|(record, _)| record.copy_from_slice(&blank));
    Ok(records)
}
