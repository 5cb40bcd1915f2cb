//! What both ends of a product must agree on.

use std::ops::Range;

use crate::rlwe::BLOCK_ROWS;
use crate::window::{self, Stretch};

/// A message holds at least so many blocks of vectors, which threads can share.
const MESSAGE_BLOCKS: usize = 4;

/// Some vectors with an entry for each of a matrix's rows, which are made a stretch at a time.
pub trait Vectors {
    /// How many vectors there are.
    fn count(&self) -> usize;

    /// Writes each of these rows' entries in turn. `values` starts as zeros.
    fn fill(&self, rows: Range<usize>, values: &mut [u64]);
}

pub(super) fn values_of(vectors: &dyn Vectors, rows: Range<usize>) -> Vec<u64> {
    let mut values = vec![0; rows.len() * vectors.count()];
    vectors.fill(rows, &mut values);
    values
}

/// How both ends cut vectors into messages.
pub(super) fn stretches(rows: usize, vectors: usize) -> impl Iterator<Item = Stretch> {
    window::stretches(rows, BLOCK_ROWS * MESSAGE_BLOCKS.div_ceil(vectors), vectors * size_of::<u64>())
}
