//! The matrix-vector product Xᵀv between parties: each [`Owner`] has a fixed matrix X, and the [`Holder`] has vectors v.
//!
//! The vectors cross under RLWE encryption, with a hint for each column as in SimplePIR (Henzinger, Hong,
//! Corrigan-Gibbs, Meiklejohn and Vaikuntanathan, 2023), or else in the clear. See docs/sealed-product.md.

mod holder;
mod owner;

pub use holder::{Holder, Vectors};
pub use owner::{Contribution, Owner};

pub use crate::rlwe::{BLOCK_ROWS, ENTRY_LIMIT, HINT_BYTES, Matrix, ROW_BYTES, Scale};
use crate::window::{self, Stretch};

/// A message holds at least so many blocks of vectors, which threads can share.
const MESSAGE_BLOCKS: usize = 4;

/// Who ends with an owner's products. Both ends must say the same.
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
fn stretches(rows: usize, vectors: usize) -> impl Iterator<Item = Stretch> {
    window::stretches(rows, BLOCK_ROWS * MESSAGE_BLOCKS.div_ceil(vectors), vectors * ROW_BYTES)
}
