//! The side that owns the matrix: it makes the hints, and multiplies encrypted vectors.

use std::ops::Range;

use rayon::prelude::*;

use super::ring::{ENERGY_LIMIT, Factor, ProductSum, Ring, Spectrum, Wide};
use super::{ENTRY_LIMIT, LOW_BITS, LOW_MASK, Matrix, N, ROW_BYTES, Scale, dots, samplers};
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// So many inputs share one pass over the public polynomials.
const HINT_GROUP: usize = 4;
/// A coefficient of b₀ has three digits in its low part, and four in its high part.
const LOW_DIGITS: usize = 3;
const FIRST_DIGITS: usize = LOW_DIGITS + dots::DIGITS;

/// The secret r of each input. One is drawn only together with its hint, so no r serves two inputs.
#[derive(Default)]
pub(crate) struct Blinds(Vec<Vec<i16>>);

impl Blinds {
    /// Gives the hints of up to `count` more inputs of the whole `matrix`, or none if all have one.
    pub(crate) fn next_hints(
        &mut self,
        ring: &Ring,
        matrix: &dyn Matrix,
        count: usize,
        random: &mut SecretRandom,
    ) -> Option<Vec<u64>> {
        assert!(matrix.rows() == ring.rows() && matrix.largest() <= ENTRY_LIMIT, "the matrix fits the scheme");
        let inputs = self.0.len()..matrix.inputs().len().min(self.0.len() + count);
        self.0.extend(inputs.clone().map(|_| samplers::ternary(random)));
        #[cfg(test)]
        self.0[inputs.clone()].iter().for_each(|blind| crate::spent::note_all(blind));
        let groups =
            inputs.clone().step_by(HINT_GROUP).map(|first| (first..inputs.end.min(first + HINT_GROUP), random.fork()));
        let hints = Vec::from_iter(groups)
            .into_par_iter()
            .map(|(group, mut random)| self.hints(ring, matrix, group, &mut random));
        (!inputs.is_empty()).then(|| hints.collect::<Vec<_>>().concat())
    }

    /// H = ā₀·r + Σ āᵢ·xᵢ + e′, without its low bits.
    fn hints(&self, ring: &Ring, matrix: &dyn Matrix, inputs: Range<usize>, random: &mut SecretRandom) -> Vec<u64> {
        let mut hints: Vec<Wide> = inputs.clone().map(|_| Wide::of_errors(samplers::errors(random))).collect();
        let block_energy = N as u64 * u64::from(matrix.largest().max(1).unsigned_abs()).pow(2);
        let blocks = Vec::from_iter(0..=matrix.rows().div_ceil(N));
        let mut entries = vec![0.0; N];
        for stretch in blocks.chunks((ENERGY_LIMIT / block_energy) as usize) {
            let mut sums: Vec<ProductSum> = inputs.clone().map(|_| ProductSum::zero()).collect();
            for &block in stretch {
                for (input, sum) in inputs.clone().zip(&mut sums) {
                    let small = if block == 0 {
                        Spectrum::of_ternary(&self.0[input])
                    } else {
                        let rows = (block - 1) * N..matrix.rows().min(block * N);
                        entries[rows.len()..].fill(0.0);
                        matrix.write_input(input, rows.clone(), &mut entries[..rows.len()]);
                        Spectrum::of(&entries)
                    };
                    sum.add(ring, block, Factor::Adjoint, &small);
                }
            }
            sums.into_iter().zip(&mut hints).for_each(|(sum, hint)| sum.add_to(hint));
        }
        hints.into_iter().flat_map(|hint| hint.high).collect()
    }
}

/// The products of a matrix with some encrypted vectors, as their rows arrive.
pub(crate) struct Products<'a> {
    matrix: &'a dyn Matrix,
    scale: Scale,
    vectors: usize,
    /// By input and then by vector: a low part and a high part.
    sums: Vec<u64>,
    next_row: usize,
}

/// Reads one vector's part of a block, as pairs of a low and a high part.
fn read_encrypted(bytes: &[u8]) -> impl Iterator<Item = [u64; 2]> {
    let (highs, lows) = bytes.split_at(bytes.len() / ROW_BYTES * 8);
    let low = |&[a, b, c, d, e]: &[u8; 5]| u64::from(u32::from_le_bytes([a, b, c, d])) | u64::from(e) << 32;
    lows.as_chunks().0.iter().zip(highs.as_chunks().0).map(move |(bytes, &high)| [low(bytes), u64::from_le_bytes(high)])
}

impl<'a> Products<'a> {
    /// Starts each sum at ⟨r, b₀⟩. `first` is what [`Encryptor::begin`](super::Encryptor::begin) gave.
    pub(crate) fn begin(
        blinds: &Blinds,
        matrix: &'a dyn Matrix,
        scale: Scale,
        vectors: usize,
        first: &[u8],
    ) -> Result<Self, Malformed> {
        if vectors == 0 || first.len() != vectors * N * ROW_BYTES {
            return Err(Malformed("an encrypted vector of the wrong length"));
        }
        let mut digits = Vec::with_capacity(vectors * FIRST_DIGITS * N);
        for bytes in first.chunks_exact(N * ROW_BYTES) {
            let (lows, highs): (Vec<u64>, Vec<u64>) = read_encrypted(bytes).map(<(u64, u64)>::from).unzip();
            digits.extend_from_slice(&dots::digits(&lows)[..LOW_DIGITS * N]);
            digits.extend_from_slice(&dots::digits(&highs));
        }
        let mut sums = vec![0; matrix.inputs().len() * vectors * 2];
        let groups = sums.par_chunks_mut(4 * vectors * 2).zip(matrix.inputs().par_chunks(4));
        groups.with_min_len(16).for_each(|(sums, inputs)| {
            // A short last group repeats an input, whose products are not used.
            let four = std::array::from_fn(|at| &blinds.0[inputs[at % inputs.len()]][..]);
            let products = dots::four_with_each(four, &digits);
            for (at, sums) in sums.chunks_exact_mut(vectors * 2).enumerate() {
                for (sum, products) in sums.as_chunks_mut().0.iter_mut().zip(products.chunks_exact(FIRST_DIGITS)) {
                    let (low, high) = products.split_at(LOW_DIGITS);
                    *sum = [low, high].map(|products| dots::join(products.iter().map(|four| four[at])));
                }
            }
        });
        Ok(Self { matrix, scale, vectors, sums, next_row: 0 })
    }

    /// Adds ⟨xᵢ, bᵢ⟩ for the next `rows`, which are whole blocks or else the last.
    pub(crate) fn add(&mut self, rows: usize, encrypted: &[u8]) -> Result<(), Malformed> {
        if encrypted.len() != rows * self.vectors * ROW_BYTES || self.next_row + rows > self.matrix.rows() {
            return Err(Malformed("an encrypted vector of the wrong length"));
        }
        let mut values = Vec::new();
        for block in encrypted.chunks(N * self.vectors * ROW_BYTES) {
            let rows = block.len() / (self.vectors * ROW_BYTES);
            values.resize(rows * self.vectors, [0; 2]);
            for (vector, bytes) in block.chunks_exact(rows * ROW_BYTES).enumerate() {
                let places = values.iter_mut().skip(vector).step_by(self.vectors);
                places.zip(read_encrypted(bytes)).for_each(|(place, value)| *place = value);
            }
            self.carry();
            let rows = self.next_row..self.next_row + rows;
            self.next_row = rows.end;
            self.matrix.add_products(rows, values.as_flattened(), 2 * self.vectors, &mut self.sums);
        }
        Ok(())
    }

    fn carry(&mut self) {
        for [low, high] in self.sums.as_chunks_mut().0 {
            *high = high.wrapping_add((*low as i64 >> LOW_BITS) as u64);
            *low &= LOW_MASK as u64;
        }
    }

    /// Replies that decrypt to ⟨x, v⟩ + m, where `addends` gives each m. Every one gets its own flood.
    fn replies(self, addends: impl Iterator<Item = u64>, random: &mut SecretRandom) -> Vec<u64> {
        assert_eq!(self.next_row, self.matrix.rows(), "a vector has every row");
        let floods = samplers::floods(random, self.scale, self.sums.len() / 2);
        let reply = |((&[low, high], flood), addend): ((&[u64; 2], i128), u64)| {
            let carried = ((i128::from(low as i64) + flood) >> LOW_BITS) as u64;
            high.wrapping_add(carried).wrapping_add(self.scale.raise(addend))
        };
        self.sums.as_chunks().0.iter().zip(floods).zip(addends).map(reply).collect()
    }

    /// Replies that give the products to the vectors' holder.
    pub(crate) fn reply(self, random: &mut SecretRandom) -> Vec<u64> {
        self.replies(std::iter::repeat(0), random)
    }

    /// Replies that decrypt to uniform values, which are the holder's shares of the products. Also gives
    /// the owner's.
    pub(crate) fn reply_masked(self, random: &mut SecretRandom) -> (Vec<u64>, Vec<u64>) {
        let masks = random.words(self.sums.len() / 2);
        #[cfg(test)]
        masks.iter().for_each(|&mask| crate::spent::note(mask.into()));
        (self.replies(masks.iter().copied(), random), masks.into_iter().map(u64::wrapping_neg).collect())
    }
}
