//! Shares of what a worker knows of each row, held by the coordinator and the lead.

use crate::protocol::product::Product;
use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use mpc::{Records, SecretRandom, Session, Shares};

use super::planes::transpose;
use super::route::{self, Route};
use crate::protocol::channels::Channels;

/// One party's XOR shares of some bits of a worker's, at each of some positions.
pub(crate) struct SharedBits {
    bits: usize,
    positions: Range<usize>,
    /// Empty if all its shares are zero.
    planes: Vec<u64>,
    /// At the coordinator, where ids are hidden: 1 at each position whose row the worker holds. At any other, the coordinator has
    /// the bits themselves, and the lead's shares mean nothing.
    is_held: Vec<u8>,
}

impl SharedBits {
    /// With `planes` for all the `positions`, or none if every share is zero.
    pub(crate) fn new(bits: usize, positions: Range<usize>, planes: Vec<u64>) -> Self {
        Self { bits, positions, planes, is_held: Vec::new() }
    }

    /// At the coordinator: whether the lead has the bits themselves.
    pub(crate) fn are_the_leads(&self) -> bool {
        self.planes.is_empty()
    }

    /// XORs this party's shares in one `plane`, from the position `first` on, into some `shares`.
    pub(crate) fn add_to(&self, plane: usize, first: usize, shares: &mut [u8]) {
        if !self.planes.is_empty() {
            let words = &self.planes[plane * self.positions.len().div_ceil(64)..];
            let lines = first - self.positions.start..;
            shares
                .iter_mut()
                .zip(lines)
                .for_each(|(share, line)| *share ^= (words[line / 64] >> (line % 64)) as u8 & 1);
        }
    }

    /// At the coordinator, for a product of some `values` with bits of which it has these `shares`, from the position `first` on. It
    /// adds what its own shares make of them to the `sums`, and leaves in their place what the lead's shares are to choose.
    pub(crate) fn divide(&self, shares: &[u8], first: usize, values: &mut [i64], sums: &mut Shares) {
        sums.add_own(values.iter().zip(shares).map(|(value, &bit)| value.wrapping_mul(bit.into())));
        values.iter_mut().zip(shares).for_each(|(value, &bit)| *value = value.wrapping_mul(1 - 2 * i64::from(bit)));
        let is_held = self.is_held.get(first - self.positions.start..).unwrap_or_default();
        values.iter_mut().zip(is_held).for_each(|(value, &is_held)| *value *= i64::from(is_held));
    }
}

/// Keeps a `follower` from running ahead of the coordinator.
async fn pace(channels: &mut Channels<'_>, follower: NodeId) -> Result<()> {
    if channels.own().is_coordinator() {
        return channels.send(follower, &Product::More);
    }
    if channels.own() == follower
        && channels.receive::<Product>(NodeId::COORDINATOR, "take in some bits").await? != Product::More
    {
        return Err(channels.unexpected(NodeId::COORDINATOR, "a call for more bits"));
    }
    Ok(())
}

impl Route {
    /// Every party calls it, for so many bits of each node's. The coordinator and the lead get their shares, by node. A worker's
    /// `planes` makes its own, and a follower counts no others. Unless they are the `last`, it then waits until those have arrived.
    pub(crate) async fn share_bits(
        &self,
        channels: &mut Channels<'_>,
        (positions, is_last): (Range<usize>, bool),
        counts: &[usize],
        planes: &dyn Fn(Range<usize>) -> Vec<u64>,
    ) -> Result<Vec<SharedBits>> {
        let (own, lead, lines) = (channels.own(), channels.crew.lead, positions.len());
        let mut all = Vec::new();
        for (worker, &bits) in NodeId::all(counts.len() - 1).zip(counts) {
            let planes = match self {
                _ if bits == 0 => Vec::new(),
                _ if worker == own => self.give_bits(channels, positions.clone(), bits, planes).await?,
                Self::Aligned if own == lead => channels.masks(worker, bits * lines.div_ceil(64))?,
                _ if own == lead => transpose(&channels.masks(worker, lines * bits.div_ceil(64))?, lines, bits),
                Self::Aligned if worker == lead => Vec::new(),
                _ => self.receive_bits(channels, worker, lines, bits).await?,
            };
            if !is_last && bits > 0 && channels.crew.is_follower(worker) {
                pace(channels, worker).await?;
            }
            let is_held = if bits > 0 { self.held(worker, lines) } else { Vec::new() };
            all.push(SharedBits { is_held, ..SharedBits::new(bits, positions.clone(), planes) });
        }
        Ok(all)
    }

    /// A worker's own. Gives the lead's shares.
    async fn give_bits(
        &self,
        channels: &mut Channels<'_>,
        positions: Range<usize>,
        bits: usize,
        planes: &dyn Fn(Range<usize>) -> Vec<u64>,
    ) -> Result<Vec<u64>> {
        let (lead, lines, width) = (channels.crew.lead, positions.len(), bits.div_ceil(64));
        let is_lead = channels.own() == lead;
        if let Self::Sealing(sealer) = self {
            let masks = if is_lead {
                SecretRandom::new()?.words(lines * width)
            } else {
                channels.masks(lead, lines * width)?
            };
            route::seal(channels, sealer, width, &masks, |rows| transpose(&planes(rows.clone()), bits, rows.len()))
                .await?;
            return Ok(transpose(&masks, lines, bits));
        }
        if is_lead {
            return Ok(planes(positions));
        }
        let masks = channels.masks(lead, bits * lines.div_ceil(64))?;
        let masked = |rows| planes(rows).into_iter().zip(&masks).map(|(word, mask)| word ^ mask).collect();
        self.send_records(channels, positions, width, masked).await.map(|()| masks)
    }

    /// Makes the shares right at every position, as an AND of two workers' bits needs. That costs a round trip where ids are hidden.
    pub(crate) async fn complete(&self, session: &mut Session<'_>, all: &mut [SharedBits]) -> Result<()> {
        if !self.is_hidden() {
            return Ok(());
        }
        let is_lead = self.lines().is_some();
        let mut all = Vec::from_iter(all.iter_mut().filter(|shared| shared.bits > 0));
        let lists = Vec::from_iter(all.iter().map(|SharedBits { bits, positions, planes, is_held }| {
            let words = bits.div_ceil(64);
            let records =
                if is_lead { transpose(planes, *bits, positions.len()) } else { vec![0; positions.len() * words] };
            Records { choices: is_held, records, words }
        }));
        let kept = session.keep_records(&lists).await?;
        for (shared, records) in all.iter_mut().zip(kept) {
            let new = transpose(&records, shared.positions.len(), shared.bits);
            shared.planes.iter_mut().zip(new).for_each(|(word, new)| *word = if is_lead { new } else { *word ^ new });
            shared.is_held.clear();
        }
        Ok(())
    }
}
