//! The scheme's distributions. None takes a branch or a memory index from what it draws.

use base::simd;

use super::{N, Scale};
use crate::random::SecretRandom;

/// The centred binomial's parameter. Its deviation is √(η / 2), or 3.24.
const ETA: u32 = 21;

/// A polynomial with coefficients uniform in {−1, 0, 1}, to within 2⁻⁶⁴ each.
pub(super) fn ternary(random: &mut SecretRandom) -> Vec<i16> {
    random.words(N).into_iter().map(|word| ((u128::from(word) * 3) >> 64) as i16 - 1).collect()
}

/// A polynomial of errors: each is the heads of 21 coins less those of 21 more.
pub(super) fn errors(random: &mut SecretRandom) -> Vec<i64> {
    let (coins, mut errors) = (random.words(N), vec![0; N]);
    // Counting the second 21 as tails adds η, which is taken off again.
    let all = (1 << (2 * ETA)) - 1;
    simd::vectorized(
        #[inline(always)]
        || {
            errors
                .iter_mut()
                .zip(&coins)
                .for_each(|(error, coins)| *error = i64::from((coins & all).count_ones()) - i64::from(ETA))
        },
    );
    errors
}

/// Floods: each is the sum of four uniform draws from [−Δ/16, Δ/16).
pub(super) fn floods(random: &mut SecretRandom, scale: Scale, count: usize) -> Vec<i128> {
    let width = scale.delta_bits - 3;
    let draw = |halves: &[u64; 2]| {
        let uniform = (u128::from(halves[0]) << 64 | u128::from(halves[1])) >> (u128::BITS - width);
        uniform as i128 - (1 << (width - 1))
    };
    random.words(8 * count).as_chunks::<8>().0.iter().map(|words| words.as_chunks().0.iter().map(draw).sum()).collect()
}
