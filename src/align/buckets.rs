//! Buckets of ids, by the first bits of their hashes. Naming a bucket hides an id only in the crowd of that bucket.
//!
//! An id's bucket never changes, and a larger bucket is made of smaller ones. So asking again shows nothing new.

use std::ops::Range;

use mpc::psi;
use rayon::prelude::*;

use super::protocols::IdList;

/// No bucket is named by more bits.
pub(super) const MOST_BITS: u8 = 28;
/// The most rows that a served id may be hidden among.
pub(crate) const BUCKET_LIMIT: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(crate) struct Bucket {
    pub(crate) bits: u8,
    pub(crate) number: u32,
}

impl Bucket {
    /// The bits that put nearest to so large a `crowd` of some `ids` in a bucket.
    pub(crate) fn bits_for(ids: usize, crowd: usize) -> u8 {
        libm::log2(ids as f64 / crowd as f64).round().clamp(0.0, MOST_BITS.into()) as u8
    }

    /// The number of the bucket that has an id with this `hash`.
    pub(crate) fn number_of(hash: u128, bits: u8) -> u32 {
        hash.unbounded_shr(u128::BITS - u32::from(bits)) as u32
    }
}

/// Some buckets of one size, as a bit for each.
pub(super) struct Wanted {
    pub(super) bits: u8,
    pub(super) marks: Vec<u8>,
}

fn bucket_numbers(ids: &dyn IdList, row: usize, bits: u8) -> impl Iterator<Item = usize> {
    (0..ids.kinds()).filter_map(move |kind| Some(Bucket::number_of(psi::hash(ids.get(row, kind)?), bits) as usize))
}

impl Wanted {
    /// Those that have one of the `ids`.
    pub(super) fn of(ids: &dyn IdList, bits: u8) -> Self {
        let mut marks = vec![0; (1_usize << bits).div_ceil(8)];
        (0..ids.rows()).flat_map(|row| bucket_numbers(ids, row, bits)).for_each(|at| marks[at / 8] |= 1 << (at % 8));
        Self { bits, marks }
    }

    /// The rows that have an id in one of them. None unless there is a bit for each bucket.
    pub(super) fn rows(&self, ids: &dyn IdList) -> Option<Vec<u32>> {
        let is_wanted =
            |&row: &u32| bucket_numbers(ids, row as usize, self.bits).any(|at| self.marks[at / 8] >> (at % 8) & 1 == 1);
        let is_whole = self.bits <= MOST_BITS && self.marks.len() == (1_usize << self.bits).div_ceil(8);
        is_whole.then(|| (0..ids.rows() as u32).into_par_iter().filter(is_wanted).collect())
    }
}

/// A serving worker's ids of every kind, in the order of their hashes.
pub(crate) struct IdIndex {
    pub(super) hashes: Vec<u128>,
    pub(super) rows: Vec<u32>,
}

impl IdIndex {
    pub(crate) fn new(ids: &dyn IdList) -> Self {
        let kinds = ids.kinds();
        let entry = |at: usize| Some((psi::hash(ids.get(at / kinds, at % kinds)?), (at / kinds) as u32));
        let mut entries: Vec<_> = (0..ids.rows() * kinds).into_par_iter().filter_map(entry).collect();
        entries.par_sort_unstable();
        let (hashes, rows) = entries.into_iter().unzip();
        Self { hashes, rows }
    }

    pub(crate) fn ids(&self) -> usize {
        self.hashes.len()
    }

    /// The row that has an id.
    pub(crate) fn find(&self, id: &str) -> Option<u32> {
        self.hashes.binary_search(&psi::hash(id)).ok().map(|at| self.rows[at])
    }

    /// The places of a bucket's ids. None if it is too large to serve, or could not be named.
    pub(crate) fn places(&self, Bucket { bits, number }: Bucket) -> Option<Range<usize>> {
        let number_of = |&hash: &u128| Bucket::number_of(hash, bits.min(MOST_BITS));
        let first = self.hashes.partition_point(|hash| number_of(hash) < number);
        let places = first..first + self.hashes[first..].partition_point(|hash| number_of(hash) == number);
        Some(places).filter(|places| bits <= MOST_BITS && places.len() <= BUCKET_LIMIT)
    }
}
