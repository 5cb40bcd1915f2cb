//! Numbers of any width, end to end in bytes.

use crate::shares::low_bits;

/// The bytes that so many numbers take.
pub(crate) fn length(count: usize, width: u32) -> usize {
    (count * width as usize).div_ceil(8)
}

/// Appends the lowest `width` bits of each word. The `filler` gives any bits that the last byte lacks.
#[inline]
pub(crate) fn append(words: impl Iterator<Item = u64>, width: u32, filler: u8, bytes: &mut Vec<u8>) {
    let mask = low_bits(width);
    let mut held = 0_u128;
    let mut bits = 0;
    bytes.reserve(length(words.size_hint().0, width));
    for word in words {
        held |= u128::from(word & mask) << bits;
        bits += width;
        if bits >= u64::BITS {
            bytes.extend_from_slice(&(held as u64).to_le_bytes());
            held >>= u64::BITS;
            bits -= u64::BITS;
        }
    }
    held |= u128::from(filler) << bits;
    bytes.extend_from_slice(&held.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

/// The numbers in some bytes, and then zeros without end.
#[inline]
pub(crate) fn read(bytes: &[u8], width: u32) -> impl Iterator<Item = u64> {
    let mask = low_bits(width);
    (0..).map(move |number: usize| {
        let first = number * width as usize;
        let rest = bytes.get(first / 8..).unwrap_or_default();
        let window =
            rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).map_or(0, |&it| it)));
        (u128::from_le_bytes(window) >> (first % 8)) as u64 & mask
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_width_come_back() {
        let mut draws = fastrand::Rng::with_seed(1);
        for (width, count) in (0..=64).flat_map(|width| [0, 1, 8, 37].map(|count| (width, count))) {
            let words = Vec::from_iter((0..count).map(|_| draws.u64(..)));
            let mut bytes = Vec::new();
            append(words.iter().copied(), width, draws.u8(..), &mut bytes);
            assert_eq!(bytes.len(), length(count, width));
            assert!(read(&bytes, width).take(count).eq(words.iter().map(|word| word & low_bits(width))));
        }
    }
}
