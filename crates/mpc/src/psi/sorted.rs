//! A sorted list of random numbers, in the code of Elias (1974) and Fano (1971). Its order carries nothing, so each number takes about
//! log₂(count) − 2 bits less than its width.

use crate::channel::Malformed;
use crate::packed;

/// What both ends know of a list.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) count: usize,
    pub(super) width: u32,
}

impl Shape {
    /// The highest bits, which go in unary.
    fn high_bits(self) -> u32 {
        self.count.ilog2()
    }

    /// The other bits go as they are, in two words.
    fn low_widths(self) -> [u32; 2] {
        let low = self.width - self.high_bits();
        [low.min(u64::BITS), low.saturating_sub(u64::BITS)]
    }

    fn lengths(self) -> [usize; 3] {
        let [first, second] = self.low_widths().map(|width| packed::length(self.count, width));
        [(self.count + (1 << self.high_bits())).div_ceil(8), first, second]
    }

    pub(super) fn bytes(self) -> usize {
        self.lengths().iter().sum()
    }

    pub(super) fn encode(self, mut numbers: Vec<u128>) -> Vec<u8> {
        numbers.sort_unstable();
        let mut bytes = vec![0; self.lengths()[0]];
        for (at, number) in numbers.iter().enumerate() {
            let bit = at + (number >> (self.width - self.high_bits())) as usize;
            bytes[bit / 8] |= 1 << (bit % 8);
        }
        for (shift, width) in [0, u64::BITS].into_iter().zip(self.low_widths()) {
            packed::append(numbers.iter().map(|number| (number >> shift) as u64), width, 0, &mut bytes);
        }
        bytes
    }

    /// The `bytes` are as many as this shape takes.
    pub(super) fn decode(self, bytes: &[u8]) -> Result<Vec<u128>, Malformed> {
        let (marks, rest) = bytes.split_at(self.lengths()[0]);
        let (first, second) = rest.split_at(self.lengths()[1]);
        if marks.iter().map(|byte| byte.count_ones() as usize).sum::<usize>() != self.count {
            return Err(Malformed("other than three values for each of its ids"));
        }
        let places = (0..8 * marks.len()).filter(|bit| marks[bit / 8] >> (bit % 8) & 1 == 1);
        let lows = packed::read(first, self.low_widths()[0]).zip(packed::read(second, self.low_widths()[1]));
        let number = |((at, place), (first, second)): ((usize, usize), (u64, u64))| {
            ((place - at) as u128) << (self.width - self.high_bits())
                | u128::from(second) << u64::BITS
                | u128::from(first)
        };
        Ok(places.enumerate().zip(lows).map(number).collect())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_come_back_sorted() {
        let mut draws = fastrand::Rng::with_seed(1);
        for (count, width) in [(1, 41), (2, 64), (255, 71), (256, 72), (257, 111), (3000, 60)] {
            let shape = super::Shape { count, width };
            let mut numbers = Vec::from_iter((0..count).map(|_| draws.u128(..1 << width)));
            numbers[0] = (1 << width) - 1;
            let mut bytes = shape.encode(numbers.clone());
            numbers.sort_unstable();
            assert_eq!((shape.decode(&bytes).unwrap(), bytes.len()), (numbers, shape.bytes()));
            bytes[0] ^= 1;
            assert!(shape.decode(&bytes).is_err());
        }
    }
}
