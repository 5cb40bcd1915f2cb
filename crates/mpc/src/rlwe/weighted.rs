//! The product the other way round: Xw, which has a result for each row, for a vector w of weights.
//!
//! Weights and entries are packed into coefficients as in Cheetah (Huang, Lu, Hong and Ding, 2022), so that a product of two
//! polynomials holds the sums of a block of rows. As with Xᵀv, the half of a ciphertext that depends only on X is sent once, as a hint.

use std::ops::Range;

use rayon::prelude::*;

use super::ring::{ENERGY_LIMIT, Factor, ProductSum, Ring, Spectrum, Wide};
use super::{Encryptor, HINT_BYTES, Load, Matrix, N, Scale, samplers};
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// A polynomial of weights is sent at every step, and a hint once. So the first costs about so many times the second.
const WEIGHTS_PER_HINT: usize = 10;
/// A polynomial has at most 2 to this power of the inputs.
const MOST_GROUP_BITS: u32 = 8;

/// How a matrix is cut into polynomials. Each has a *group* of inputs, for a *block* of rows.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    rows: usize,
    inputs: usize,
    group: usize,
}

impl Tiling {
    /// The cheapest for a matrix of this size, which has at least one input.
    pub fn new(rows: usize, inputs: usize) -> Self {
        let all = (0..=MOST_GROUP_BITS).map(|bits| Self { rows, inputs, group: 1 << bits });
        all.min_by_key(|it| WEIGHTS_PER_HINT * it.groups() + it.blocks()).expect("there are several")
    }

    fn block_rows(self) -> usize {
        N / self.group
    }

    pub(crate) fn blocks(self) -> usize {
        self.rows.div_ceil(self.block_rows())
    }

    fn groups(self) -> usize {
        self.inputs.div_ceil(self.group)
    }

    /// The length of the weights, once they are spread over their polynomials.
    pub(crate) fn spread_length(self) -> usize {
        self.groups() * N
    }

    /// For results of this `width`. The squares of a row's entries add up to at most `squares`, and the results of so
    /// many `matrices` are added up.
    pub fn scale(self, width: u32, squares: u64, matrices: usize) -> Option<Scale> {
        let squares = squares * self.block_rows() as u64;
        Scale::new(width, Load { rows: self.spread_length(), inputs: 1, squares, vectors: matrices })
    }

    /// What the hints take.
    pub fn hint_bytes(self) -> usize {
        self.blocks() * HINT_BYTES
    }

    /// What one vector of weights takes.
    pub fn vector_bytes(self, scale: Scale) -> usize {
        scale.vector_bytes(self.spread_length())
    }

    /// The results for some `rows`. `of_block` gives a block's polynomial, which ends with those of its own.
    fn results(self, rows: Range<usize>, of_block: impl Fn(usize) -> Vec<u64> + Sync) -> Vec<u64> {
        let each = self.block_rows();
        let wanted = |block: usize| {
            let own = rows.start.saturating_sub(block * each)..each.min(rows.end - block * each);
            of_block(block)[N - each..][own].to_vec()
        };
        (rows.start / each..rows.end.div_ceil(each)).into_par_iter().map(wanted).collect::<Vec<_>>().concat()
    }

    /// The `sum` plus p₀·r + Σ pᵢ·Xᵢ over the groups of one `block`, where the `ring` has the p.
    fn combine(self, mut sum: Wide, ring: &Ring, blind: &[i16], matrix: &dyn Matrix, block: usize) -> Vec<u64> {
        let each = self.block_rows();
        let rows = block * each..self.rows.min((block + 1) * each);
        let energy = N as u64 * u64::from(matrix.largest().max(1).unsigned_abs()).pow(2);
        let mut entries = vec![0.0; N];
        for stretch in base::ranges::cut(0..1 + self.groups(), (ENERGY_LIMIT / energy) as usize) {
            let mut products = ProductSum::zero();
            for number in stretch {
                let Some(group) = number.checked_sub(1) else {
                    products.add(ring, 0, Factor::Plain, &Spectrum::of_ternary(blind));
                    continue;
                };
                // Inputs go from the last place down, so that each meets its own weight there.
                for (input, entries) in (group * self.group..).zip(entries.chunks_exact_mut(each).rev()) {
                    if input < self.inputs {
                        matrix.write_input(input, rows.clone(), &mut entries[..rows.len()]);
                    } else {
                        entries.fill(0.0);
                    }
                }
                products.add(ring, number, Factor::Plain, &Spectrum::of(&entries));
            }
            products.add_to(&mut sum);
        }
        sum.rounded()
    }
}

/// The owner's secret r for each block. Each is drawn together with its hint.
pub(crate) struct BlockBlinds {
    tiling: Tiling,
    blinds: Vec<Vec<i16>>,
}

impl BlockBlinds {
    pub(crate) fn new(tiling: Tiling) -> Self {
        Self { tiling, blinds: Vec::new() }
    }

    /// H = a₀·r + Σ aᵢ·Xᵢ + e′ for up to `count` more blocks, or none if all have one.
    pub(crate) fn next_hints(
        &mut self,
        ring: &Ring,
        matrix: &dyn Matrix,
        count: usize,
        random: &mut SecretRandom,
    ) -> Option<Vec<u64>> {
        let blocks = self.blinds.len()..self.tiling.blocks().min(self.blinds.len() + count);
        self.blinds.extend(blocks.clone().map(|_| samplers::ternary(random)));
        #[cfg(test)]
        self.blinds[blocks.clone()].iter().for_each(|blind| crate::spent::note_all(blind));
        let errors = Vec::from_iter(blocks.clone().map(|block| (block, samplers::errors(random))));
        let hint = |(block, errors): (usize, Vec<i64>)| {
            self.tiling.combine(Wide::of_errors(errors), ring, &self.blinds[block], matrix, block)
        };
        (!blocks.is_empty()).then(|| errors.into_par_iter().map(hint).collect::<Vec<_>>().concat())
    }

    /// The owner's shares for some `rows`: b₀·r + Σ bᵢ·Xᵢ. Their noise tells of the matrix.
    pub(crate) fn shares(
        &self,
        encrypted: &[u8],
        matrix: &dyn Matrix,
        scale: Scale,
        rows: Range<usize>,
    ) -> Result<Vec<u64>, Malformed> {
        if encrypted.len() != self.tiling.vector_bytes(scale) {
            return Err(Malformed("encrypted weights of the wrong length"));
        }
        let (first, others) = encrypted.split_at(scale.first.bytes(N));
        let others = others.chunks_exact(scale.row.bytes(N)).map(|bytes| scale.row.decode(bytes));
        let ring = Ring::of_polynomials(std::iter::once(scale.first.decode(first)).chain(others).collect());
        Ok(self
            .tiling
            .results(rows, |block| self.tiling.combine(Wide::zero(), &ring, &self.blinds[block], matrix, block)))
    }
}

/// The holder's copy of the hints.
pub(crate) struct BlockHints {
    tiling: Tiling,
    hints: Ring,
}

impl BlockHints {
    /// `words` has a hint for each block.
    pub(crate) fn new(tiling: Tiling, words: &[u64]) -> Self {
        let wide = |high: &[u64]| Wide { high: high.into(), ..Wide::zero() };
        Self { tiling, hints: Ring::of_polynomials(words.chunks_exact(N).map(wide).collect()) }
    }

    /// Encrypts some `weights` under a fresh secret.
    pub(crate) fn encrypt<'a>(
        &self,
        ring: &'a Ring,
        weights: &[i64],
        scale: Scale,
        random: &mut SecretRandom,
    ) -> (Encryptor<'a>, Vec<u8>) {
        let mut spread = vec![0; self.tiling.spread_length()];
        let places = spread.iter_mut().step_by(self.tiling.block_rows());
        places.zip(weights).for_each(|(place, &weight)| *place = weight as u64);
        let (mut encryptor, mut bytes) = Encryptor::begin(ring, scale, 1, random);
        bytes.extend(encryptor.encrypt(&spread));
        (encryptor, bytes)
    }

    /// The holder's shares for some `rows`: −H·s.
    pub(crate) fn shares(&self, encryptor: &Encryptor<'_>, rows: Range<usize>) -> Vec<u64> {
        self.tiling.results(rows, |block| {
            encryptor
                .times_secret(&self.hints, block, 0, Wide::zero())
                .rounded()
                .into_iter()
                .map(u64::wrapping_neg)
                .collect()
        })
    }
}
