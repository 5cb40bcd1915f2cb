//! Shares of the results of a product.

use std::ops::{AddAssign, SubAssign};

use crate::rlwe::Scale;
use crate::shares::{Shares, Side};

/// One party's shares of some results, with their noise. That tells of the matrix, so they cannot be revealed.
#[derive(Clone)]
pub struct NoisyShares {
    pub(crate) shares: Shares,
    pub(crate) scale: Scale,
}

impl NoisyShares {
    pub(crate) fn new(words: Vec<u64>, scale: Scale) -> Self {
        Self { shares: Shares { words, width: u64::BITS }, scale }
    }

    pub(crate) fn into_words(self) -> Vec<u64> {
        self.shares.words
    }

    /// Adds terms that only this party knows to the first results.
    pub fn add_own(&mut self, terms: impl IntoIterator<Item = i64>) {
        let scale = self.scale;
        self.shares.add_own(terms.into_iter().map(|term| scale.raise(term as u64) as i64));
    }

    /// Shares of each result with one more bit below it. That bit tells of the noise, and carries nothing into the others.
    pub(crate) fn with_spare_bit(&self, side: Side) -> Shares {
        let is_first = u64::from(side == Side::First);
        let leading = |word: &u64| {
            (word.wrapping_add(self.scale.offset() * is_first) >> (self.scale.noise_bits() - 1)) + is_first
        };
        Shares { words: self.shares.words.iter().map(leading).collect(), width: self.scale.width() + 1 }
    }

    /// One or more `parts`, end to end.
    pub fn concat(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts = parts.into_iter();
        let mut all = parts.next().expect("there is a part");
        parts.for_each(|part| all.shares.append(part.shares));
        all
    }

    /// How many numbers there are.
    pub fn count(&self) -> usize {
        self.shares.count()
    }

    /// The numbers at some places.
    pub fn pick(&self, places: impl IntoIterator<Item = usize>) -> Self {
        Self { shares: self.shares.pick(places), scale: self.scale }
    }

    /// For each group of places, the sum of the numbers there. The scale's load must allow for it.
    pub fn sums(&self, groups: impl IntoIterator<Item: IntoIterator<Item = usize>>) -> Self {
        Self { shares: self.shares.sums(groups), scale: self.scale }
    }
}

/// The load of each one's scale must allow for the sum.
impl AddAssign<&Self> for NoisyShares {
    fn add_assign(&mut self, terms: &Self) {
        assert_eq!(self.scale.width(), terms.scale.width(), "the results have one width");
        self.shares += &terms.shares;
    }
}

impl SubAssign<&Self> for NoisyShares {
    fn sub_assign(&mut self, terms: &Self) {
        self.shares -= &terms.shares;
    }
}
