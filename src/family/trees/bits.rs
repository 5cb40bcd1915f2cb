//! Which rows a split sends left, as a bit for each.

use std::collections::BTreeMap;
use std::ops::Range;

use base::simd;
use table::{BinOrder, Quantized, QuantizedColumn};

use super::forest::{Forest, Split};
use crate::protocol::trees::Condition;

pub(super) fn words_for(rows: usize) -> usize {
    rows.div_ceil(64)
}

/// Whether a table has the column and the bin that a condition names.
pub(super) fn fits(table: &Quantized, Condition { column, bin, missing_left }: Condition) -> bool {
    let Some(&QuantizedColumn::Bins { count, order, .. }) = table.columns.get(column as usize) else { return false };
    let has_missing = order == BinOrder::AscendingThenMissing;
    usize::from(bin) + usize::from(has_missing) < count && (has_missing || !missing_left)
}

/// Whether a condition sends a bin left, in a column of `count` bins.
#[inline(always)]
pub(super) fn sends_left(condition: Condition, count: usize, order: BinOrder) -> impl Fn(u8) -> bool {
    let lowest = if order == BinOrder::Unordered { condition.bin } else { 0 };
    let also = if condition.missing_left { (count - 1) as u8 } else { condition.bin };
    move |bin| (lowest <= bin) & (bin <= condition.bin) | (bin == also)
}

/// Appends the bits of a condition that [`fits`], for some positions.
pub(super) fn append(table: &Quantized, condition: Condition, positions: Range<usize>, words: &mut Vec<u64>) {
    let QuantizedColumn::Bins { bins, count, order } = &table.columns[condition.column as usize] else {
        unreachable!("the condition fits")
    };
    let is_left = sends_left(condition, *count, *order);
    let start = words.len();
    words.resize(start + words_for(positions.len()), 0);
    simd::vectorized(
        #[inline(always)]
        || {
            for (word, bins) in words[start..].iter_mut().zip(bins[positions].chunks(64)) {
                for (place, &bin) in bins.iter().enumerate() {
                    *word |= u64::from(is_left(bin)) << place;
                }
            }
        },
    );
}

/// The same, as a byte for each row.
pub(super) fn goes_left(table: &Quantized, condition: Condition, positions: Range<usize>) -> Vec<u8> {
    let mut words = Vec::new();
    append(table, condition, positions.clone(), &mut words);
    as_bytes(&words, positions.len()).collect()
}

/// The first so many bits of some `words`.
pub(super) fn as_bytes(words: &[u64], count: usize) -> impl Iterator<Item = u8> {
    (0..count).map(|row| (words[row / 64] >> (row % 64)) as u8 & 1)
}

/// A party's different conditions in a forest, in order of first use.
pub(super) struct Conditions {
    pub(super) distinct: Vec<Condition>,
    /// For each of its splits: its place in `distinct`.
    pub(super) of_split: Vec<u32>,
}

impl Conditions {
    pub(super) fn of(forest: &Forest) -> Self {
        let (mut places, mut distinct, mut of_split) = (BTreeMap::new(), Vec::new(), Vec::new());
        for split in forest.splits() {
            if let Split::Own(condition) = split {
                of_split.push(*places.entry(condition).or_insert_with(|| {
                    distinct.push(condition);
                    distinct.len() as u32 - 1
                }));
            }
        }
        Self { distinct, of_split }
    }

    pub(super) fn fit(&self, table: &Quantized) -> bool {
        self.distinct.iter().all(|&condition| fits(table, condition))
    }

    pub(super) fn bits(&self, table: &Quantized, positions: Range<usize>) -> Vec<u64> {
        let mut words = Vec::with_capacity(self.distinct.len() * words_for(positions.len()));
        self.distinct.iter().for_each(|&condition| append(table, condition, positions.clone(), &mut words));
        words
    }
}
