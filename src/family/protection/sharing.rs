//! What each party keeps under `both`: its transfers, and its ends of the sealed product in each direction.

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use base::ranges;
use mpc::sealed::{Matrix, Scale};
use mpc::shares::{Pair, Share, Side, Supply};

use super::{Holder, Owner, Protect, Vectors, own_products};
use crate::protocol::channels::Channels;

/// One step on shares takes about so many rows at once, and so many values in all. That bounds its memory.
const BATCH_ROWS: usize = 1 << 16;
pub(in crate::family) const BATCH_VALUES: usize = 1 << 21;
/// What a row's `lookup` counts for among those.
pub(in crate::family) const LOOKUP_VALUES: usize = 32;

/// How both parties cut some rows, each with so many `values`, into steps.
pub(in crate::family) fn batches(rows: Range<usize>, values: usize) -> impl Iterator<Item = Range<usize>> {
    let length = (BATCH_VALUES / values.max(1)).clamp(1, BATCH_ROWS);
    ranges::cut(rows, length)
}

pub(in crate::family) fn side_of(channels: &Channels<'_>) -> Side {
    if channels.own().is_coordinator() { Side::Coordinator } else { Side::Worker }
}

/// Both nodes say so when the sums that the coordinator learns are over too few rows.
pub(in crate::family) fn warn_of_few_rows(channels: &Channels<'_>, are_too_few: bool) {
    if are_too_few {
        channels.context.warn(format_args!("the training rows are too few to hide in this model's sums, so the coordinator may work out some of {}'s table",
            channels.name(NodeId::worker(0))));
    }
}

/// None of it is ever stored, so a resumed run draws every secret anew.
pub(in crate::family) struct Sharing {
    pub(in crate::family) supply: Supply,
    holder: Holder,
    owner: Owner,
}

/// A party's shares of some vectors. Each list has `lanes` of them side by side.
struct SharedVectors<'a> {
    lists: &'a [&'a [Share]],
    lanes: usize,
}

impl Vectors for SharedVectors<'_> {
    fn count(&self) -> usize {
        self.lists.len() * self.lanes
    }

    #[expect(clippy::disallowed_methods, reason = "the shares are sealed, or multiplied by this party's own columns")]
    fn fill(&self, rows: Range<usize>, values: &mut [u64]) {
        for vector in 0..self.count() {
            let shares = self.lists[vector / self.lanes][rows.start * self.lanes + vector % self.lanes..].iter();
            let places = values[vector..].iter_mut().step_by(self.count());
            places.zip(shares.step_by(self.lanes)).for_each(|(place, share)| *place = share.expose());
        }
    }
}

impl Sharing {
    /// `matrix` has all of this party's inputs, and the other party has so many.
    pub(in crate::family) async fn start(
        channels: &mut Channels<'_>,
        matrix: &dyn Matrix,
        other_inputs: usize,
    ) -> Result<Self> {
        let (side, rows) = (side_of(channels), matrix.rows());
        let (holder, owner) = match side {
            Side::Coordinator => {
                let holder = Holder::start(channels, Protect::Both, rows, &[other_inputs]).await?;
                (holder, Owner::start(channels, Protect::Both, matrix).await?)
            }
            Side::Worker => {
                let owner = Owner::start(channels, Protect::Both, matrix).await?;
                (Holder::start(channels, Protect::Both, rows, &[other_inputs]).await?, owner)
            }
        };
        Ok(Self { supply: Supply::start(side, channels).await?, holder, owner })
    }

    pub(in crate::family) fn pair<'a>(&'a mut self, channels: &'a mut Channels<'_>) -> Pair<'a> {
        Pair::new(&mut self.supply, channels)
    }

    /// Shares of Xᵀv for the coordinator's X and for the worker's, by input and then by vector.
    ///
    /// X is this party's `matrix`, or the other party's `inputs`. Each of the `lists` has `lanes` vectors side by side.
    pub(in crate::family) async fn products(
        &mut self,
        channels: &mut Channels<'_>,
        (matrix, inputs): (&dyn Matrix, Vec<usize>),
        (lists, lanes): (&[&[Share]], usize),
        scale: Scale,
    ) -> Result<[Vec<Share>; 2]> {
        let (side, vectors) = (side_of(channels), SharedVectors { lists, lanes });
        let mut multiply = async |channels: &mut Channels<'_>| match matrix.inputs() {
            [] => Ok(Vec::new()),
            _ => self.owner.multiply_into_shares(channels, matrix, vectors.count(), scale).await,
        };
        // The worker's matrix goes first.
        let mut own = if side == Side::Worker { multiply(channels).await? } else { Vec::new() };
        let asked = Vec::from_iter((!inputs.is_empty()).then(|| (channels.only_peer(), inputs)));
        let sent = self.holder.send(channels, &asked, &vectors, scale).await?;
        let of_own_shares = own_products(matrix, &vectors);
        let others = sent.receive(channels).await?.into_iter().flat_map(|(_, sums)| sums).map(Share::own).collect();
        if side == Side::Coordinator {
            own = multiply(channels).await?;
        }
        own.iter_mut().zip(of_own_shares).for_each(|(sum, term)| *sum += Share::own(term));
        Ok(if side == Side::Coordinator { [own, others] } else { [others, own] })
    }
}
