//! Counting how often each value occurs among some shares, without showing where.
//!
//! The second party shuffles the shares by an order of its own, and the values are then revealed. In a uniform order they show
//! their counts and nothing else, whatever the first party has put in its shares.

use base::error::Result;

use super::Session;
use super::reveal::{Purpose, To};
use crate::engine::Selection;
use crate::random::SecretRandom;
use crate::shares::{Shares, Side};

/// Where each of some items stands in an `order` of them.
fn places_of(order: &[usize]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&item, place)| places[item] = place);
    places
}

impl Session<'_> {
    /// The first party learns the count of each value that the `cells` can have, and the second nothing.
    pub async fn histogram(&mut self, purpose: impl Purpose, cells: Shares) -> Result<Vec<u64>> {
        let width = cells.width;
        let shuffled = self.shuffle(cells, 1).await?;
        let cells = self.reveal_cells(purpose, &shuffled).await?;
        Ok(self.counts(&cells, width))
    }

    /// The same, with the sum of the `weights` in each cell. They are wider than the cells, and their sums have their width.
    pub async fn weighted_histogram(
        &mut self,
        purpose: impl Purpose,
        cells: Shares,
        weights: Shares,
    ) -> Result<[Vec<u64>; 2]> {
        let (rows, cell_width) = (cells.count(), cells.width);
        // Shuffling a cell in a greater width keeps its lowest bits right.
        let both = self.shuffle(Shares::concat([Shares { width: weights.width, ..cells }, weights]), 2).await?;
        let cells = self.reveal_cells(purpose, &both.pick(0..rows).narrow(cell_width)).await?;

        // The first party sorts the weights by cell. Each cell's sum is then the difference of two running sums.
        let mut sorted = Vec::from_iter(0..cells.len());
        sorted.sort_by_key(|&row| cells[row]);
        let mut running = self.permute(Side::First, places_of(&sorted), both.pick(rows..2 * rows), 1).await?;
        (1..rows).for_each(|at| running.words[at] = running.words[at].wrapping_add(running.words[at - 1]));
        let cell_at = |at: usize| sorted.get(at).map(|&row| cells[row]);
        let (ends, others): (Vec<usize>, Vec<usize>) = (0..cells.len()).partition(|&at| cell_at(at) != cell_at(at + 1));
        let moved = self.permute(Side::First, places_of(&[&ends[..], &others].concat()), running, 1).await?;
        let most = rows.min(1 << cell_width);
        let is_end = (0..most).map(|at| u8::from(at < ends.len())).collect();
        let kept = self.multiplex(&[Selection::new(Side::First, is_end, &moved, 0..most, 1)]).await?;
        let totals = self.reveal(purpose, To::First(&kept[0])).await?.unsigned();

        let counts = self.counts(&cells, cell_width);
        let mut sums = vec![0; counts.len()];
        for (place, &end) in ends.iter().enumerate() {
            sums[cells[sorted[end]] as usize] =
                totals[place].wrapping_sub(place.checked_sub(1).map_or(0, |before| totals[before]));
        }
        Ok([counts, sums])
    }

    /// Puts so many `lists` in one order, which the second party draws.
    async fn shuffle(&mut self, values: Shares, lists: usize) -> Result<Shares> {
        let order =
            if self.side() == Side::First { Vec::new() } else { SecretRandom::new()?.order(values.count() / lists) };
        self.permute(Side::Second, order, values, lists).await
    }

    async fn reveal_cells(&mut self, purpose: impl Purpose, shuffled: &Shares) -> Result<Vec<u64>> {
        Ok(self.reveal(purpose, To::First(shuffled)).await?.unsigned())
    }

    fn counts(&self, cells: &[u64], width: u32) -> Vec<u64> {
        let mut counts = vec![0; usize::from(self.side() == Side::First) << width];
        cells.iter().for_each(|&cell| counts[cell as usize] += 1);
        counts
    }
}
