//! Cuckoo hashing (Pagh and Rodler, 2001): each id has three bins, one in each third of a table, and the receiver finds
//! it one of its own.

use std::collections::VecDeque;

use super::oprf::BATCH_UNIT;
use crate::block::{Block, Permutation};

/// The bins that an id may take.
pub const CHOICES: usize = 3;
const LEAST_BINS: usize = 4096;
/// In place of a row.
pub(super) const EMPTY: u32 = u32::MAX;

/// Which bins each id may take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bins {
    /// The bins in each third.
    third: usize,
    pub(super) seed: Block,
}

impl Bins {
    /// There are 1.6 bins for each of the receiver's `ids`. A placement then exists but for a chance under 2⁻⁴⁰.
    pub(super) fn new(ids: usize, seed: Block) -> Self {
        Self { third: (ids * 8).div_ceil(5).max(LEAST_BINS).div_ceil(CHOICES).next_multiple_of(BATCH_UNIT), seed }
    }

    pub(super) fn count(self) -> usize {
        CHOICES * self.third
    }

    /// Which of an id's three a bin is.
    #[inline]
    pub(super) fn choice(self, bin: usize) -> usize {
        usize::from(bin >= self.third) + usize::from(bin >= 2 * self.third)
    }

    /// The bins of each of some ids' hashes.
    pub(super) fn of(self, hashes: &[Block]) -> impl Iterator<Item = [u32; CHOICES]> {
        const DRAW_BITS: usize = 42;
        let permutation = Permutation::new(self.seed);
        hashes.chunks(1024).flat_map(move |hashes| {
            let mut draws = hashes.to_vec();
            permutation.apply(&mut draws);
            draws.into_iter().map(move |draws| {
                std::array::from_fn(|choice| {
                    let draw = draws >> (choice * DRAW_BITS) & ((1 << DRAW_BITS) - 1);
                    (choice * self.third) as u32 + ((draw * self.third as Block) >> DRAW_BITS) as u32
                })
            })
        })
    }

    /// By bin: the row placed there. None only if no placement exists.
    pub(super) fn place(self, hashes: &[Block]) -> Option<Vec<u32>> {
        let choices = Vec::from_iter(self.of(hashes));
        let mut rows = vec![EMPTY; self.count()];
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
    use super::*;

    #[test]
    fn every_row_gets_one_of_its_own_bins_unless_four_share_theirs() {
        let hashes = Vec::from_iter(0..50_000);
        let bins = Bins::new(hashes.len(), 9);
        let (rows, choices) = (bins.place(&hashes).unwrap(), Vec::from_iter(bins.of(&hashes)));
        assert!((0..).zip(&choices).all(|(row, own)| own.iter().any(|&bin| rows[bin as usize] == row)));
        assert_eq!(rows.iter().filter(|&&row| row != EMPTY).count(), hashes.len());
        assert!(bins.place(&[5; 3]).is_some() && bins.place(&[5; 4]).is_none());
    }

    /// By Hall's theorem, placing fails only if some k ids have all their bins among k − 1. With a bin from each third,
    /// an id lies within those with a chance of at most ((k − 1) / bins)³, and k is at least 4.
    #[test]
    fn the_union_bound_on_failure_is_under_two_to_the_minus_forty() {
        let log_choose = |n: f64, k: f64| libm::lgamma(n + 1.0) - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
        for ids in [4, 500, 2560, 2640, 2641, 2880, 10_080, 100_000, 1_000_000] {
            let bins = Bins::new(ids, 0).count() as f64;
            let term = |k: f64| {
                libm::exp(log_choose(ids as f64, k) + log_choose(bins, k - 1.0) + 3.0 * k * libm::log((k - 1.0) / bins))
            };
            let bound = libm::log2((4..=ids).map(|k| term(k as f64)).sum());
            assert!(bound < -40.0, "{ids} ids: {bound}");
        }
    }
}
