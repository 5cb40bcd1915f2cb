//! Cuckoo hashing (Pagh and Rodler, 2001): each id has a part, and there three bins, one in each third. The receiver finds it one of
//! its own.

use std::collections::VecDeque;

use crate::block::{Block, Permutation};

/// The bins that an id may take.
pub const CHOICES: usize = 3;
const LEAST_BINS: usize = 4096;
/// In place of a row.
pub(super) const EMPTY: u32 = u32::MAX;

/// There are 21 bins for every 16 of so many `ids`. A placement then exists but for a chance under 2⁻⁴⁰, and under 2⁻⁵¹ in a full part.
pub(super) fn bins_for(ids: usize) -> usize {
    (ids * 21).div_ceil(16).max(LEAST_BINS).next_multiple_of(CHOICES)
}

/// Which bins each id may take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bins {
    pub(super) parts: usize,
    pub(super) in_part: usize,
    pub(super) seed: Block,
}

impl Bins {
    /// Which of an id's three a part's `bin` is.
    #[inline]
    pub(super) fn choice(self, bin: usize) -> usize {
        usize::from(CHOICES * bin >= self.in_part) + usize::from(CHOICES * bin >= 2 * self.in_part)
    }

    /// The part of each of some ids' hashes, and its bins there.
    pub(super) fn of(self, hashes: &[Block]) -> impl Iterator<Item = (usize, [u32; CHOICES])> + use<> {
        let below = |draw: u32, count: usize| (draw as usize * count) >> u32::BITS;
        let third = self.in_part / CHOICES;
        let mut draws = hashes.to_vec();
        Permutation::new(self.seed).apply(&mut draws);
        draws.into_iter().map(bytemuck::cast::<_, [u32; 1 + CHOICES]>).map(move |[part, bins @ ..]| {
            (
                below(part, self.parts),
                std::array::from_fn(|choice| (choice * third + below(bins[choice], third)) as u32),
            )
        })
    }

    /// By bin of one part: which of its `hashes` is placed there. None only if no placement exists.
    pub(super) fn place(self, hashes: &[Block]) -> Option<Vec<u32>> {
        let choices = Vec::from_iter(self.of(hashes).map(|(_, bins)| bins));
        let mut rows = vec![EMPTY; self.in_part];
        let mut crowded = Vec::new();
        for (row, bins) in (0..).zip(&choices) {
            match bins.iter().find(|&&bin| rows[bin as usize] == EMPTY) {
                Some(&bin) => rows[bin as usize] = row,
                None => crowded.push(row),
            }
        }
        crowded.into_iter().try_for_each(|row| make_room(row, &choices, &mut rows))?;
        Some(rows)
    }
}

/// Searches breadth first for a chain of moves that ends in an empty bin, and makes them.
fn make_room(row: u32, choices: &[[u32; CHOICES]], rows: &mut [u32]) -> Option<()> {
    // Each bin that was reached, and the place here of the bin whose row could move to it.
    let mut reached: Vec<(u32, Option<usize>)> = Vec::new();
    let mut pending = VecDeque::from([(row, None)]);
    while let Some((mover, from)) = pending.pop_front() {
        for bin in choices[mover as usize] {
            // A search reaches only a handful of bins.
            if reached.iter().any(|&(other, _)| other == bin) {
                continue;
            }
            if rows[bin as usize] == EMPTY {
                let (mut free, mut from) = (bin, from);
                while let Some((taken, before)) = from.map(|place: usize| reached[place]) {
                    rows[free as usize] = rows[taken as usize];
                    (free, from) = (taken, before);
                }
                rows[free as usize] = row;
                return Some(());
            }
            pending.push_back((rows[bin as usize], Some(reached.len())));
            reached.push((bin, from));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use libm::{exp, lgamma, log};

    use super::*;

    #[test]
    fn every_row_gets_one_of_its_own_bins_unless_four_share_theirs() {
        let hashes = Vec::from_iter(0..50_000);
        let bins = Bins { parts: 1, in_part: bins_for(hashes.len()), seed: 9 };
        let rows = bins.place(&hashes).unwrap();
        assert!((0..).zip(bins.of(&hashes)).all(|(row, (_, own))| own.iter().any(|&bin| rows[bin as usize] == row)));
        assert_eq!(rows.iter().filter(|&&row| row != EMPTY).count(), hashes.len());
        assert!(bins.place(&[5; 3]).is_some() && bins.place(&[5; 4]).is_none());
    }

    /// By Hall's theorem, placing fails only if some k ids have all their bins among k − 1. With a bin from each third, an id lies within
    /// those with a chance of at most ((k − 1) / bins)³, and k is at least 4. In a smallest such set, each bin is that of two ids or more.
    /// For any z, k ids can fill j bins of one third so in at most k!·(eᶻ − 1 − z)ʲ / zᵏ ways.
    #[test]
    fn the_union_bound_on_failure_is_under_two_to_the_minus_forty() {
        const Z: f64 = 2.15;
        let log_choose = |n: f64, k: f64| lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0);
        for (ids, most) in
            [(4, -40.0), (500, -40.0), (3120, -40.0), (3300, -40.0), (10_080, -40.0), (32_768, -51.0), (67_800, -51.0)]
        {
            let bins = bins_for(ids) as f64;
            let term = |k: f64| {
                let within = 3.0 * k * log((k - 1.0) / bins);
                let twice = 3.0 * (lgamma(k + 1.0) - k * log(Z * bins / 3.0)) + (k - 1.0) * log(exp(Z) - 1.0 - Z);
                exp(log_choose(ids as f64, k) + log_choose(bins, k - 1.0) + base::order::smaller(within, twice))
            };
            let bound = libm::log2((4..=ids).map(|k| term(k as f64)).sum());
            assert!(bound < most, "{ids} ids: {bound}");
        }
    }
}
