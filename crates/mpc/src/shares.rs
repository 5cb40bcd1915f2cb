//! Vectors of shares, and what a party can do with them alone. These are the arithmetic and Boolean sharings of
//! Demmler, Schneider and Zohner ("ABY", 2015).

use base::memory;
use std::ops::{AddAssign, Range, SubAssign};

/// Fewer numbers than this stay in memory, even if they are streamed.
const LEAST_ON_DISK: usize = 1 << 19;

/// One of a session's two parties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// The party that holds the tables of a lookup, and adds public numbers.
    First,
    /// Its peer.
    Second,
}

impl Side {
    /// In the order of a list "by side".
    pub const BOTH: [Self; 2] = [Self::First, Self::Second];

    /// The peer's side.
    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// One party's shares of some numbers. The two parties' shares add up to those, modulo two to the power of the *width*.
///
/// Shares cannot be read, printed or encoded. Mixing two widths is a programmer's error, and panics.
#[derive(Clone)]
pub struct Shares {
    /// Their bits above the width mean nothing.
    pub(crate) words: Vec<u64>,
    pub(crate) width: u32,
}

/// One party's shares of some words, which are the XOR of the two parties' shares.
#[derive(Clone)]
pub struct BitShares {
    pub(crate) words: Vec<u64>,
    pub(crate) width: u32,
}

impl BitShares {
    /// This party's shares of some words. For a word that one party holds alone, the other's share is zero.
    pub fn own(words: impl IntoIterator<Item = u64>, width: u32) -> Self {
        Self { words: words.into_iter().collect(), width }
    }

    /// How many words there are.
    pub fn count(&self) -> usize {
        self.words.len()
    }

    /// The words at some places.
    pub fn pick(&self, places: impl IntoIterator<Item = usize>) -> Self {
        Self::own(places.into_iter().map(|place| self.words[place]), self.width)
    }

    /// Some `bits` of each word.
    pub fn field(&self, bits: Range<u32>) -> Self {
        let width = bits.end - bits.start;
        Self::own(self.words.iter().map(|word| word >> bits.start & low_bits(width)), width)
    }

    /// Each word, with the bits of one of the `higher` words above its own.
    pub fn below(&self, higher: &Self) -> Self {
        let words = self.words.iter().zip(&higher.words);
        Self::own(words.map(|(low, high)| low & low_bits(self.width) | high << self.width), self.width + higher.width)
    }

    /// Puts `more` after the last word.
    pub fn append(&mut self, more: Self) {
        assert_eq!(self.width, more.width, "the words have one width");
        self.words.extend(more.words);
    }
}

/// A word whose lowest `width` bits are set.
pub(crate) fn low_bits(width: u32) -> u64 {
    u64::MAX.unbounded_shr(u64::BITS - width)
}

impl Shares {
    /// This party's terms of some sums. For a number that one party holds alone, the other's term is zero.
    pub fn own(terms: impl IntoIterator<Item = i64>, width: u32) -> Self {
        Self { words: terms.into_iter().map(|term| term as u64).collect(), width }
    }

    /// Shares of so many zeros.
    pub fn zeros(count: usize, width: u32) -> Self {
        Self { words: vec![0; count], width }
    }

    /// No shares yet, but room for so many, which will be appended and then read in order. If they are many, they lie in a temporary
    /// file, and leave memory after each step.
    pub fn streamed(count: usize, width: u32) -> Self {
        let room = || Vec::with_capacity(count);
        Self { words: if count < LEAST_ON_DISK { room() } else { memory::on_disk(room) }, width }
    }

    /// Those of them that lie in a file leave memory, until they are next read.
    pub fn release(&self) {
        memory::release(&self.words);
    }

    /// A copy that is [`streamed`](Self::streamed).
    pub fn streamed_copy(&self) -> Self {
        let mut copy = Self::streamed(self.count(), self.width);
        for words in self.words.chunks(LEAST_ON_DISK) {
            copy.words.extend_from_slice(words);
            [self, &copy].into_iter().for_each(Self::release);
        }
        copy
    }

    /// As `-=`, with little of either in memory at a time.
    pub fn subtract_streamed(&mut self, other: &Self) {
        assert!(self.width == other.width && self.count() == other.count(), "the two have one shape");
        for (own, others) in self.words.chunks_mut(LEAST_ON_DISK).zip(other.words.chunks(LEAST_ON_DISK)) {
            own.iter_mut().zip(others).for_each(|(own, other)| *own = own.wrapping_sub(*other));
            [&*own, others].into_iter().for_each(memory::release);
        }
    }

    /// One or more `parts`, end to end.
    pub fn concat(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts = parts.into_iter();
        let mut all = parts.next().expect("there is a part");
        parts.for_each(|part| all.append(part));
        all
    }

    /// How many numbers there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.words.len()
    }

    /// The same numbers, modulo a smaller power of two.
    pub fn narrow(self, width: u32) -> Self {
        assert!(width <= self.width, "shares of {} bits cannot give {width}", self.width);
        Self { width, ..self }
    }

    /// The numbers times two to the power of `places`. The width grows with them, up to 64.
    pub fn shift_up(mut self, places: u32) -> Self {
        self.words.iter_mut().for_each(|word| *word <<= places);
        Self { width: u64::BITS.min(self.width + places), ..self }
    }

    /// Puts `more` after the last number.
    pub fn append(&mut self, more: Self) {
        self.words.extend_from_slice(more.words_of(self.width));
    }

    /// The numbers at some places.
    pub fn pick(&self, places: impl IntoIterator<Item = usize>) -> Self {
        Self { words: places.into_iter().map(|place| self.words[place]).collect(), width: self.width }
    }

    /// For each group of places, the sum of the numbers there.
    pub fn sums(&self, groups: impl IntoIterator<Item: IntoIterator<Item = usize>>) -> Self {
        let add = |sum: u64, place: usize| sum.wrapping_add(self.words[place]);
        Self { words: groups.into_iter().map(|group| group.into_iter().fold(0, add)).collect(), width: self.width }
    }

    /// The sum of all the numbers.
    pub fn total(&self) -> Self {
        self.sums(std::iter::once(0..self.count()))
    }

    /// Adds terms that only this party knows to the first numbers.
    pub fn add_own(&mut self, terms: impl IntoIterator<Item = i64>) {
        self.words.iter_mut().zip(terms).for_each(|(word, term)| *word = word.wrapping_add(term as u64));
    }

    /// Adds narrower `terms` to the numbers' highest bits.
    pub(crate) fn add_as_top(&mut self, terms: Self) {
        let places = self.width - terms.width;
        *self += &terms.shift_up(places);
    }

    /// Adds as many of some `terms` as there are numbers, from place `first` on.
    #[inline]
    pub fn add_from(&mut self, terms: &Self, first: usize) {
        let terms = &terms.words_of(self.width)[first..][..self.count()];
        self.add_own(terms.iter().map(|&term| term as i64));
    }

    /// Adds the `terms` to the numbers from the `first` on, if there are any.
    pub fn add_at(&mut self, first: usize, terms: &Self) {
        let places = self.words.iter_mut().skip(first);
        places.zip(terms.words_of(self.width)).for_each(|(word, term)| *word = word.wrapping_add(*term));
    }

    #[inline]
    pub(crate) fn words_of(&self, width: u32) -> &[u64] {
        assert_eq!(self.width, width, "the shares have the width that is due");
        &self.words
    }
}

impl AddAssign<&Self> for Shares {
    fn add_assign(&mut self, terms: &Self) {
        assert_eq!(self.count(), terms.count(), "each number has a term");
        self.add_from(terms, 0);
    }
}

impl SubAssign<&Self> for Shares {
    fn sub_assign(&mut self, terms: &Self) {
        assert_eq!(self.count(), terms.count(), "each number has a term");
        self.add_own(terms.words_of(self.width).iter().map(|term| term.wrapping_neg() as i64));
    }
}
