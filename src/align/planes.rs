//! Bits by row and bits by plane. A *plane* has one bit of each row, in whole words, and a *record* has all bits of one row.

/// Transposes 64 rows of 64 bits (Warren, "Hacker's Delight", section 7-3).
fn transpose_square(square: &mut [u64; 64]) {
    for shift in [32, 16, 8, 4, 2, 1] {
        let mask = u64::MAX / ((1 << shift) + 1);
        for pair in square.chunks_exact_mut(2 * shift) {
            let (lower, upper) = pair.split_at_mut(shift);
            for (lower, upper) in lower.iter_mut().zip(upper) {
                let swapped = (*lower >> shift ^ *upper) & mask;
                *lower ^= swapped << shift;
                *upper ^= swapped;
            }
        }
    }
}

/// Turns so many `lists` of so many `bits` each into a list for each bit. So it makes records of planes, and planes of records.
pub(super) fn transpose(words: &[u64], lists: usize, bits: usize) -> Vec<u64> {
    let [length, new_length] = [bits, lists].map(|count| count.div_ceil(64));
    let mut all = vec![0; bits * new_length];
    for (word, new_word) in (0..length).flat_map(|word| (0..new_length).map(move |new_word| (word, new_word))) {
        let mut square =
            std::array::from_fn(|at| words.get((64 * new_word + at) * length + word).copied().unwrap_or(0));
        transpose_square(&mut square);
        all[64 * word * new_length + new_word..]
            .iter_mut()
            .step_by(new_length)
            .zip(square)
            .for_each(|(word, bits)| *word = bits);
    }
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_bit_changes_its_list_for_its_place() {
        let mut draws = fastrand::Rng::with_seed(1);
        for (lists, bits) in [(1, 1), (3, 200), (64, 64), (130, 65), (0, 5), (5, 0)] {
            let [length, new_length] = [bits, lists].map(|count: usize| count.div_ceil(64));
            let words = Vec::from_iter((0..lists * length).map(|_| draws.u64(..)));
            let new = super::transpose(&words, lists, bits);
            for (list, bit) in (0..lists).flat_map(|list| (0..bits).map(move |bit| (list, bit))) {
                assert_eq!(
                    words[list * length + bit / 64] >> (bit % 64) & 1,
                    new[bit * new_length + list / 64] >> (list % 64) & 1
                );
            }
        }
    }
}
