//! The side that holds the vectors: it encrypts them, and decrypts the replies.

use rayon::prelude::*;

use super::ring::{Factor, ProductSum, Ring, Spectrum, Wide};
use super::{HINT_BYTES, N, ROW_BYTES, Scale, dots, samplers};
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
    ///
    /// The bytes go by block and then by vector: the rows' high parts, then their low parts.
    pub(crate) fn encrypt(&mut self, values: &[u64]) -> Vec<u8> {
        let vectors = self.spectra.len();
        let mut encrypted = vec![0; values.len() * ROW_BYTES];
        let mut parts = Vec::new();
        for (values, bytes) in values.chunks(N * vectors).zip(encrypted.chunks_mut(N * vectors * ROW_BYTES)) {
            for (vector, bytes) in bytes.chunks_exact_mut(values.len() / vectors * ROW_BYTES).enumerate() {
                parts.push((self.next_block, vector, values, bytes, self.random.fork()));
            }
            self.next_block += 1;
        }
        parts.into_par_iter().with_min_len(2).for_each(|(block, vector, values, bytes, mut random)| {
            let mut product = ProductSum::zero();
            let mut sum = Wide::of_errors(samplers::errors(&mut random));
            product.add(self.ring, block, Factor::Plain, &self.spectra[vector]);
            product.add_to(&mut sum);
            let (highs, lows) = bytes.split_at_mut(8 * values.len() / vectors);
            let values = values.iter().skip(vector).step_by(vectors);
            for ((bytes, high), &value) in highs.as_chunks_mut().0.iter_mut().zip(sum.high).zip(values) {
                *bytes = high.wrapping_add(self.scale.raise(value)).to_le_bytes();
            }
            for (bytes, low) in lows.as_chunks_mut::<5>().0.iter_mut().zip(sum.low) {
                bytes.copy_from_slice(&low.to_le_bytes()[..5]);
            }
        });
        encrypted
    }

    /// Ends the encryption, and readies the decryption of each owner's replies for some of its inputs.
    pub(crate) fn finish<'h>(self, owners: impl Iterator<Item = (&'h Hints, &'h [usize])>) -> Vec<Decryptor> {
        let keys_of = |hint: &Vec<i16>| {
            let products = dots::four_with_each(std::array::from_fn(|digit| &hint[digit * N..][..N]), &self.secrets);
            products.into_iter().map(|products| dots::join(products.into_iter()))
        };
        let decryptor = |(hints, inputs): (&Hints, &[usize])| Decryptor {
            scale: self.scale,
            keys: inputs.par_iter().with_min_len(64).flat_map_iter(|&input| keys_of(&hints.0[input])).collect(),
        };
        owners.map(decryptor).collect()
    }
}

/// Decrypts one owner's replies, once.
pub(crate) struct Decryptor {
    scale: Scale,
    /// ⟨H, s⟩, by input and then by vector.
    keys: Vec<u64>,
}

impl Decryptor {
    /// Each ⟨x, v⟩ + m, modulo q/Δ. The unrounded values, which hold the noise, never leave this function.
    pub(crate) fn decrypt(self, replies: &[u64]) -> Result<Vec<u64>, Malformed> {
        if replies.len() != self.keys.len() {
            return Err(Malformed("the wrong number of sums"));
        }
        let delta = self.scale.raise(1);
        let mut is_in_range = true;
        let round = |(reply, key): (&u64, &u64)| {
            let centred = reply.wrapping_sub(*key).wrapping_add(delta / 2);
            // The flood is at most Δ/4, and the dropped bits add at most Δ/16.
            is_in_range &= (centred & (delta - 1)).abs_diff(delta / 2) < delta / 8 * 3;
            centred >> delta.trailing_zeros()
        };
        let results = replies.iter().zip(&self.keys).map(round).collect();
        if is_in_range { Ok(results) } else { Err(Malformed("a sum whose noise is out of range")) }
    }
}
