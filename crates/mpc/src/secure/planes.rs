//! Bit slicing. A *plane* holds one bit of each of many numbers, eight to a byte.

use base::{ranges, simd};
use std::ops::{Index, IndexMut, Range};
/// Transposes eight rows of eight bits (Warren, "Hacker's Delight", section 7-3).
#[inline(always)]
pub(super) fn transpose(mut square: u64) -> u64 {
    for (shift, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)] {
        let swapped = (square ^ square >> shift) & mask;
        square ^= swapped ^ swapped << shift;
    }
    square
}

/// Some planes of one length, end to end.
pub(super) struct Planes {
    bytes: Vec<u8>,
    length: usize,
}

impl Planes {
    pub(super) fn zeros(count: usize, length: usize) -> Self {
        Self { bytes: vec![0; count * length], length }
    }

    /// The bytes in a plane.
    #[inline(always)]
    pub(super) fn length(&self) -> usize {
        self.length
    }

    /// An earlier plane to read, and a later one to change.
    #[inline(always)]
    pub(super) fn pair(&mut self, [earlier, later]: [usize; 2]) -> (&[u8], &mut [u8]) {
        let (before, after) = self.bytes.split_at_mut(later * self.length);
        (&before[earlier * self.length..][..self.length], &mut after[..self.length])
    }

    /// Writes the lowest bits of some `numbers` to these `planes`, from lane `first` on, which begins a byte.
    #[inline]
    pub(super) fn write<T: bytemuck::Pod>(&mut self, numbers: &[T], planes: Range<usize>, first: usize) {
        const AT_ONCE: usize = 512;
        let mut bytes = [0; AT_ONCE];
        simd::vectorized(
            #[inline(always)]
            || {
                for (numbers, start) in numbers.chunks(AT_ONCE).zip((first / 8..).step_by(AT_ONCE / 8)) {
                    let bytes = &mut bytes[..numbers.len().next_multiple_of(8)];
                    for (place, eight) in ranges::cut(planes.clone(), 8).enumerate().take(size_of::<T>()) {
                        bytes.iter_mut().zip(numbers).for_each(|(byte, it)| *byte = bytemuck::bytes_of(it)[place]);
                        bytes[numbers.len()..].fill(0);
                        let mut squares = [0; AT_ONCE / 8];
                        let squares = &mut squares[..bytes.len() / 8];
                        for (square, &rows) in squares.iter_mut().zip(bytes.as_chunks().0) {
                            *square = transpose(u64::from_le_bytes(rows));
                        }
                        for (plane, shift) in eight.zip((0..).step_by(8)) {
                            let plane = &mut self[plane][start..][..squares.len()];
                            plane.iter_mut().zip(&*squares).for_each(|(byte, square)| *byte = (square >> shift) as u8);
                        }
                    }
                }
            },
        );
    }
}

impl Index<usize> for Planes {
    type Output = [u8];

    #[inline(always)]
    fn index(&self, plane: usize) -> &[u8] {
        &self.bytes[plane * self.length..][..self.length]
    }
}

impl IndexMut<usize> for Planes {
    #[inline(always)]
    fn index_mut(&mut self, plane: usize) -> &mut [u8] {
        &mut self.bytes[plane * self.length..][..self.length]
    }
}

/// The first `count` numbers whose bits are in up to 64 planes.
pub(super) fn numbers(planes: &[&[u8]], count: usize) -> Vec<u64> {
    let mut numbers = vec![0; count];
    for (planes, shift) in planes.chunks(8).zip((0..).step_by(8)) {
        for (at, eight) in numbers.chunks_mut(8).enumerate() {
            let square = planes.iter().rev().fold(0, |square, plane| square << 8 | u64::from(plane[at]));
            let bytes = transpose(square).to_le_bytes();
            eight.iter_mut().zip(bytes).for_each(|(number, byte)| *number |= u64::from(byte) << shift);
        }
    }
    numbers
}
