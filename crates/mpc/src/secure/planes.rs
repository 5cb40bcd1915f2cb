//! Bit slicing. A *plane* holds one bit of each of many numbers, eight to a byte.

/// Transposes eight rows of eight bits (Warren, "Hacker's Delight", section 7-3).
#[inline(always)]
pub(super) fn transpose(mut square: u64) -> u64 {
    for (shift, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)] {
        let swapped = (square ^ square >> shift) & mask;
        square ^= swapped ^ swapped << shift;
    }
    square
}

/// Appends bit i of each number to plane i. A last byte that is not full is filled with zeros.
#[inline]
pub(super) fn append<T: bytemuck::Pod>(numbers: &[T], planes: &mut [Vec<u8>]) {
    const BLOCK_SQUARES: usize = 64;
    planes.iter_mut().for_each(|plane| plane.reserve(numbers.len().div_ceil(8)));
    let mut squares = [0; BLOCK_SQUARES];
    for numbers in numbers.chunks(8 * BLOCK_SQUARES) {
        let (whole, rest) = numbers.as_chunks::<8>();
        let squares = &mut squares[..numbers.len().div_ceil(8)];
        for (place, planes) in planes.chunks_mut(8).enumerate() {
            let square = |eight: &[T; 8]| {
                transpose(u64::from_le_bytes(std::array::from_fn(|at| bytemuck::bytes_of(&eight[at])[place])))
            };
            squares.iter_mut().zip(whole).for_each(|(slot, eight)| *slot = square(eight));
            if let Some(last) = squares.get_mut(whole.len()) {
                *last = square(&std::array::from_fn(|at| rest.get(at).copied().unwrap_or(T::zeroed())));
            }
            for (plane, shift) in planes.iter_mut().zip((0..).step_by(8)) {
                plane.extend(squares.iter().map(|square| (square >> shift) as u8));
            }
        }
    }
}

/// The planes of the numbers' lowest `bits`.
pub(super) fn of<T: bytemuck::Pod>(numbers: &[T], bits: usize) -> Vec<Vec<u8>> {
    let mut planes = vec![Vec::new(); bits];
    append(numbers, &mut planes);
    planes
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

#[inline]
pub(super) fn bit(plane: &[u8], at: usize) -> u8 {
    plane[at / 8] >> (at % 8) & 1
}
