//! The RLWE matrix-vector product: one party holds a fixed matrix, another holds vectors, and they compute Xᵀv with
//! neither seeing the other's. Its hints are those of SimplePIR (Henzinger, Hong, Corrigan-Gibbs, Meiklejohn and
//! Vaikuntanathan, 2023). docs/sealed-product.md gives the scheme, its parameters and its argument.
//!
//! The matrix's *owner* has [`Blinds`], and makes [`Products`]. The vectors' *holder* has [`Hints`] and an
//! [`Encryptor`]. Each step consumes the secret of the step before, so none can be used twice.
//!
//! A number modulo q = 2¹⁰⁴ is kept as its low 40 bits and its high 64. Hints and replies are the high part alone.

mod dots;
mod holder;
mod owner;
mod ring;
mod samplers;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

pub(crate) use holder::{Decryptor, Encryptor, Hints};
pub(crate) use owner::{Blinds, Products};
pub(crate) use ring::Ring;

/// N: the ring's degree, and the rows in a block.
pub const BLOCK_ROWS: usize = 4096;
const N: usize = BLOCK_ROWS;
const MODULUS_BITS: u32 = 104;
const LOW_BITS: u32 = 40;
const LOW_MASK: i64 = (1 << LOW_BITS) - 1;
/// An encrypted value's size on the wire.
pub const ROW_BYTES: usize = 13;
/// A hint's size, in memory and on the wire.
pub const HINT_BYTES: usize = 8 * N;
/// The largest size of a matrix's entry. With it, a block's sum of low parts fits 63 bits.
pub const ENTRY_LIMIT: i16 = 2047;

/// Δ, a power of two. Results are modulo q/Δ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    delta_bits: u32,
}

impl Scale {
    /// The most bits in a result. Δ is then 2⁵⁶, which leaves room for the flood and for a hint's dropped bits.
    pub const WIDEST: Self = Self { delta_bits: 56 };

    /// The largest Δ for results of at most `bound` in size, if there is one.
    pub fn holding(bound: u64) -> Option<Self> {
        Self::of_width((u64::BITS - bound.leading_zeros() + 1).max(2))
    }

    pub(crate) fn of_width(bits: u32) -> Option<Self> {
        (bits <= Self::WIDEST.result_bits()).then(|| Self { delta_bits: MODULUS_BITS - bits })
    }

    /// Whether noise flooding brings a reply within a statistical distance of 2⁻³⁹, for a column whose squares have
    /// this sum.
    pub fn floods(self, squares: u64) -> bool {
        // The distance is 17.5 · √(squares + 5,461) / Δ.
        307 * u128::from(squares + 5461) <= 1 << (2 * (self.delta_bits - 39))
    }

    /// The width of a result.
    pub const fn result_bits(self) -> u32 {
        MODULUS_BITS - self.delta_bits
    }

    /// Δ·value, as a high part.
    #[inline(always)]
    fn raise(self, value: u64) -> u64 {
        value << (self.delta_bits - LOW_BITS)
    }

    /// A result as the number nearest to zero that it stands for.
    #[inline]
    pub fn signed(self, result: u64) -> i64 {
        self.raise(result) as i64 >> (self.delta_bits - LOW_BITS)
    }

    pub(crate) fn all_signed(self, results: Vec<u64>) -> Vec<i64> {
        results.into_iter().map(|result| self.signed(result)).collect()
    }
}

/// The owner's matrix, or some of its columns, which are called inputs. No entry is over [`ENTRY_LIMIT`] in size.
pub trait Matrix: Sync {
    /// The length of each input.
    fn rows(&self) -> usize;

    /// Each input's number in the whole matrix.
    fn inputs(&self) -> &[usize];

    /// A public bound on the size of its entries.
    fn largest(&self) -> i16;

    /// Writes some rows of the input at `place` in [`inputs`](Self::inputs).
    fn write_input(&self, place: usize, rows: Range<usize>, entries: &mut [f64]);

    /// Adds Xᵀv to `sums`, modulo 2⁶⁴. `values` has `lanes` numbers for each of `rows`, and `sums` for each input.
    fn add_products(&self, rows: Range<usize>, values: &[u64], lanes: usize, sums: &mut [u64]);
}
