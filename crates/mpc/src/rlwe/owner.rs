//! The side that owns the matrix: it makes the hints, and multiplies encrypted vectors.

use std::ops::Range;

use rayon::prelude::*;

use super::ring::{ENERGY_LIMIT, Factor, ProductSum, Ring, Spectrum, Wide};
use super::{ENTRY_LIMIT, LOW_BITS, Matrix, N, Scale, dots, samplers};
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// So many inputs share one pass over the public polynomials.
const HINT_GROUP: usize = 4;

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

    /// H = ā₀·r + Σ āᵢ·xᵢ + e′, rounded to its high part.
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
        hints.into_iter().flat_map(Wide::rounded).collect()
    }
}

/// The products of a matrix with some encrypted vectors, as their rows arrive.
pub(crate) struct Products<'a> {
    matrix: &'a dyn Matrix,
    scale: Scale,
    vectors: usize,
    /// By input and then by vector: the sums of high parts, and those of low ones.
    highs: Vec<u64>,
    lows: Vec<u64>,
    next_row: usize,
}

const WRONG_LENGTH: Malformed = Malformed("an encrypted vector of the wrong length");

/// ⟨r, b⟩ for each of some inputs' r and each polynomial b, whose `digits` stand end to end.
fn blinded(blinds: &Blinds, inputs: &[usize], digits: &[i16]) -> Vec<u64> {
    let of_four = |inputs: &[usize]| {
        // A short last group repeats an input, whose products are not used.
        let four = std::array::from_fn(|at| &blinds.0[inputs[at % inputs.len()]][..]);
        let products = dots::four_with_each(four, digits);
        let of_input =
            |at: usize| products.chunks_exact(dots::DIGITS).map(move |it| dots::join(it.iter().map(|four| four[at])));
        Vec::from_iter((0..inputs.len()).flat_map(of_input))
    };
    inputs.par_chunks(4).with_min_len(16).flat_map_iter(of_four).collect()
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
        let rounding = scale.first;
        if vectors == 0 || first.len() != vectors * rounding.bytes(N) {
            return Err(WRONG_LENGTH);
        }
        let sums_of = |part: &dyn Fn(&[u8]) -> Vec<u64>| {
            let digits = Vec::from_iter(first.chunks_exact(rounding.bytes(N)).map(|bytes| dots::digits(&part(bytes))));
            blinded(blinds, matrix.inputs(), &digits.concat())
        };
        let highs = sums_of(&|bytes| rounding.highs(bytes, N).collect());
        let lows = match rounding.low_bits() {
            0 => vec![0; highs.len()],
            _ => sums_of(&|bytes| rounding.lows(bytes, N).collect()),
        };
        Ok(Self { matrix, scale, vectors, highs, lows, next_row: 0 })
    }

    /// Adds ⟨xᵢ, bᵢ⟩ for the next rows, which are whole blocks or else the last. `own` has a value for each vector in each
    /// of those rows, which is added to the encrypted one.
    pub(crate) fn add(&mut self, encrypted: &[u8], mut own: Vec<u64>) -> Result<(), Malformed> {
        let Self { matrix, scale, vectors, .. } = *self;
        let rounding = scale.row;
        let all_rows = own.len() / vectors;
        let length = all_rows / N * rounding.bytes(N) + rounding.bytes(all_rows % N);
        if encrypted.len() != length * vectors || self.next_row + all_rows > matrix.rows() {
            return Err(WRONG_LENGTH);
        }
        for (values, block) in own.chunks_mut(N * vectors).zip(encrypted.chunks(rounding.bytes(N) * vectors)) {
            let rows = self.next_row..self.next_row + values.len() / vectors;
            self.next_row = rows.end;
            let by_vector = || block.chunks_exact(block.len() / vectors).enumerate();
            for (vector, bytes) in by_vector() {
                for (value, high) in values[vector..].iter_mut().step_by(vectors).zip(rounding.highs(bytes, rows.len()))
                {
                    *value = scale.raise(*value).wrapping_add(high);
                }
            }
            matrix.add_products(rows.clone(), values, vectors, &mut self.highs);
            if rounding.low_bits() > 0 {
                for (vector, bytes) in by_vector() {
                    let places = values[vector..].iter_mut().step_by(vectors);
                    places.zip(rounding.lows(bytes, rows.len())).for_each(|(value, low)| *value = low);
                }
                matrix.add_products(rows, values, vectors, &mut self.lows);
            }
        }
        Ok(())
    }

    /// The owner's shares, by input and then by vector. Their noise tells of the matrix, so it must never be revealed.
    pub(crate) fn shares(self) -> Vec<u64> {
        assert_eq!(self.next_row, self.matrix.rows(), "a vector has every row");
        let rounded =
            |(high, low): (u64, u64)| high.wrapping_add(((low as i64 + (1 << (LOW_BITS - 1))) >> LOW_BITS) as u64);
        self.highs.into_iter().zip(self.lows).map(rounded).collect()
    }
}
