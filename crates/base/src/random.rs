//! Seeded random streams that give the same draws everywhere.

/// A stream of draws, named by a seed or a secret and by a purpose, so that no two uses share one.
#[derive(Clone, Debug)]
pub enum Stream {
    Seeded(fastrand::Rng),
    /// BLAKE3's output, which no number of draws predicts.
    Secret {
        output: Box<blake3::OutputReader>,
        words: Vec<u64>,
    },
}

impl Stream {
    /// Never for secrets.
    pub fn new(seed: u64, purpose: &str) -> Self {
        let hash = blake3::Hasher::new().update(&seed.to_le_bytes()).update(purpose.as_bytes()).finalize();
        let (state, _) = hash.as_bytes().split_first_chunk().expect("a hash is longer than a word");
        Self::Seeded(fastrand::Rng::with_seed(u64::from_le_bytes(*state)))
    }

    pub fn secret(key: &[u8; 32], purpose: &str) -> Self {
        let output = Box::new(blake3::Hasher::new_keyed(key).update(purpose.as_bytes()).finalize_xof());
        Self::Secret { output, words: Vec::new() }
    }

    /// A stream of its own for another purpose. This one does not move.
    pub fn branch(&self, purpose: &str) -> Self {
        let mut copy = self.clone();
        let Self::Secret { output, .. } = &mut copy else { return Self::new(copy.word(), purpose) };
        let mut key = [0; 32];
        output.fill(&mut key);
        Self::secret(&key, purpose)
    }

    fn word(&mut self) -> u64 {
        match self {
            // The only draw taken from fastrand, whose other methods have changed between its versions.
            Self::Seeded(generator) => generator.u64(..),
            Self::Secret { output, words } => {
                if words.is_empty() {
                    let mut block = [0; 64];
                    output.fill(&mut block);
                    words.extend(block.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)));
                }
                words.pop().expect("a block has eight")
            }
        }
    }

    /// Uniform on `0..bound`, to within `bound / 2^64`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    /// Uniform on the open interval (0, 1).
    pub fn uniform(&mut self) -> f64 {
        ((self.word() >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    /// Standard normal, by the Box-Muller transform.
    pub fn normal(&mut self) -> f64 {
        (-2.0 * libm::log(self.uniform())).sqrt() * libm::cos(std::f64::consts::TAU * self.uniform())
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// Draws that are named by a number and can be made in any order: SplitMix64 (Steele, Lea and Flood, 2014). Never for
/// secrets.
#[derive(Clone, Copy, Debug)]
pub struct Dither(u64);

impl Dither {
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(Stream::new(seed, purpose).word())
    }

    #[inline]
    pub fn word(self, number: usize) -> u64 {
        let word = self.0.wrapping_add((number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    }

    /// Rounds down after adding 16 bits of a draw as a fraction, so that the result is right on average. The value's
    /// size is under 2³⁰.
    #[inline]
    pub fn round(value: f64, bits: u16) -> i32 {
        (((value * 65_536.0) as i64 + i64::from(bits)) >> 16) as i32
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_generator_keeps_its_stream() {
        assert_eq!(super::Stream::Seeded(fastrand::Rng::with_seed(42)).word(), 0xca71_d87c_7698_3989);
    }
}
