//! Seeded random streams that give the same draws everywhere.

/// A stream of draws, named by a seed and a purpose so that no two uses share one. Never for secrets.
#[derive(Clone, Debug)]
pub(crate) struct Stream(fastrand::Rng);

impl Stream {
    pub(crate) fn new(seed: u64, purpose: &str) -> Self {
        let hash = blake3::Hasher::new().update(&seed.to_le_bytes()).update(purpose.as_bytes()).finalize();
        let (state, _) = hash.as_bytes().split_first_chunk().expect("a hash is longer than a word");
        Self(fastrand::Rng::with_seed(u64::from_le_bytes(*state)))
    }

    /// A stream of its own for another purpose. This one does not move.
    pub(crate) fn branch(&self, purpose: &str) -> Self {
        Self::new(self.clone().word(), purpose)
    }

    /// The only draw taken from fastrand, whose other methods have changed between its versions.
    fn word(&mut self) -> u64 {
        self.0.u64(..)
    }

    /// Uniform on `0..bound`, to within `bound / 2^64`.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    /// Uniform on the open interval (0, 1).
    pub(crate) fn uniform(&mut self) -> f64 {
        ((self.word() >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    /// Standard normal, by the Box-Muller transform.
    pub(crate) fn normal(&mut self) -> f64 {
        (-2.0 * libm::log(self.uniform())).sqrt() * libm::cos(std::f64::consts::TAU * self.uniform())
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_generator_keeps_its_stream() {
        assert_eq!(super::Stream(fastrand::Rng::with_seed(42)).word(), 0xca71_d87c_7698_3989);
    }
}
