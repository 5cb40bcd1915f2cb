//! The scheme's distributions. None takes a branch or a memory index from what it draws.

use base::simd;

use super::N;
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
