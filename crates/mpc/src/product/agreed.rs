//! What both ends of a product must agree on.

use crate::rlwe::{BLOCK_ROWS, ROW_BYTES};
use crate::window::{self, Stretch};

/// A message holds at least so many blocks of vectors, which threads can share.
const MESSAGE_BLOCKS: usize = 4;

/// Who ends with an owner's products.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recipient {
    /// The holder of the vectors.
    Holder,
    /// The owner. It masks encrypted products, and has the holder decrypt them.
    Owner,
    /// Each ends with one of two terms of every product. They are random if the vectors are encrypted.
    Neither,
}

/// How both ends cut vectors into messages.
pub(super) fn stretches(rows: usize, vectors: usize) -> impl Iterator<Item = Stretch> {
    window::stretches(rows, BLOCK_ROWS * MESSAGE_BLOCKS.div_ceil(vectors), vectors * ROW_BYTES)
}
