//! The side that holds the vectors: it encrypts them, and takes its shares from the hints.

use rayon::prelude::*;

use super::ring::{Factor, ProductSum, Ring, Spectrum, Wide};
use super::{HINT_BYTES, N, Scale, dots, samplers};
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// One owner's hints, by input.
#[derive(Default)]
pub(crate) struct Hints(Vec<Vec<i16>>);

impl Hints {
    /// Takes the hints of the next inputs.
    pub(crate) fn extend(&mut self, words: &[u64]) -> Result<(), Malformed> {
        if words.is_empty() || !size_of_val(words).is_multiple_of(HINT_BYTES) {
            return Err(Malformed("a hint of the wrong length"));
        }
        self.0.extend(words.chunks_exact(N).map(dots::digits));
        Ok(())
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }
}

/// Encrypts some vectors side by side, each under a fresh secret s.
///
/// It goes through the blocks once, in order, so one s and one polynomial never encrypt two things.
pub(crate) struct Encryptor<'a> {
    ring: &'a Ring,
    scale: Scale,
    /// Each vector's s, end to end, and its spectrum.
    secrets: Vec<i16>,
    spectra: Vec<Spectrum>,
    random: SecretRandom,
    next_block: usize,
}

impl<'a> Encryptor<'a> {
    /// Also gives each vector's b₀.
    pub(crate) fn begin(ring: &'a Ring, scale: Scale, vectors: usize, random: &mut SecretRandom) -> (Self, Vec<u8>) {
        let secrets: Vec<i16> = (0..vectors).flat_map(|_| samplers::ternary(random)).collect();
        #[cfg(test)]
        secrets.chunks_exact(N).for_each(crate::spent::note_all);
        let spectra = secrets.chunks_exact(N).map(Spectrum::of_ternary).collect();
        let mut encryptor = Self { ring, scale, secrets, spectra, random: random.fork(), next_block: 0 };
        let first = encryptor.encrypt(&vec![0; N * vectors]);
        (encryptor, first)
    }

    /// Encrypts the next rows, which are whole blocks or else the last. `values` has one for each vector in each row.
    /// The bytes go by block and then by vector.
    pub(crate) fn encrypt(&mut self, values: &[u64]) -> Vec<u8> {
        let vectors = self.spectra.len();
        let rounding = if self.next_block == 0 { self.scale.first } else { self.scale.row };
        let mut parts = Vec::new();
        for values in values.chunks(N * vectors) {
            parts.extend((0..vectors).map(|vector| (self.next_block, vector, values, self.random.fork())));
            self.next_block += 1;
        }
        let encrypted = parts.into_par_iter().with_min_len(2).map(|(block, vector, values, mut random)| {
            let mut sum = self.times_secret(self.ring, block, vector, Wide::of_errors(samplers::errors(&mut random)));
            for (high, &value) in sum.high.iter_mut().zip(values.iter().skip(vector).step_by(vectors)) {
                *high = high.wrapping_add(self.scale.raise(value));
            }
            rounding.encode(sum, values.len() / vectors)
        });
        encrypted.collect::<Vec<_>>().concat()
    }

    /// Adds one `vector`'s s, times a `ring`'s polynomial number `block`, to a `sum`.
    pub(super) fn times_secret(&self, ring: &Ring, block: usize, vector: usize, mut sum: Wide) -> Wide {
        let mut product = ProductSum::zero();
        product.add(ring, block, Factor::Plain, &self.spectra[vector]);
        product.add_to(&mut sum);
        sum
    }

    /// The holder's shares of the products with some `inputs` of one owner, by input and then by vector. Each is −⟨H, s⟩.
    pub(crate) fn shares(&self, hints: &Hints, inputs: &[usize]) -> Vec<u64> {
        let of_hint = |hint: &Vec<i16>| {
            let products = dots::four_with_each(std::array::from_fn(|digit| &hint[digit * N..][..N]), &self.secrets);
            products.into_iter().map(|products| dots::join(products.into_iter()).wrapping_neg())
        };
        inputs.par_iter().with_min_len(64).flat_map_iter(|&input| of_hint(&hints.0[input])).collect()
    }
}
