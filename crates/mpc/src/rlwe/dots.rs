//! Inner products of ternary polynomials with wide ones. A wide one is cut into signed digits of 16 bits, so that
//! a product of a whole polynomial fits 32 bits and the processor does many at once.

use base::simd;

use super::N;

/// The digits in a word.
pub(super) const DIGITS: usize = 4;

/// Four polynomials of digits, lowest first, that make `words` modulo 2⁶⁴.
pub(super) fn digits(words: &[u64]) -> Vec<i16> {
    const CENTRE: u64 = 0x8000_8000_8000_8000;
    let mut digits = vec![0; DIGITS * N];
    simd::vectorized(
        #[inline(always)]
        || {
            for (digits, shift) in digits.chunks_exact_mut(N).zip([0, 16, 32, 48]) {
                for (digit, word) in digits.iter_mut().zip(words) {
                    *digit = ((word.wrapping_add(CENTRE) ^ CENTRE) >> shift) as i16;
                }
            }
        },
    );
    digits
}

/// The number, modulo 2⁶⁴, that products with each digit make.
pub(super) fn join(products: impl Iterator<Item = i32>) -> u64 {
    products
        .zip([0, 16, 32, 48])
        .fold(0, |sum, (product, shift)| sum.wrapping_add((i64::from(product) as u64) << shift))
}

/// The products of four polynomials with each of `others`. On one side or the other, all are ternary.
pub(super) fn four_with_each(four: [&[i16]; 4], others: &[i16]) -> Vec<[i32; 4]> {
    let mut products = vec![[0; 4]; others.len() / N];
    simd::vectorized(
        #[inline(always)]
        || {
            for (products, other) in products.iter_mut().zip(others.chunks_exact(N)) {
                for (product, polynomial) in products.iter_mut().zip(four) {
                    // In this form the compiler multiplies and adds pairs in one instruction.
                    let mut sum = 0_i32;
                    for (&a, &b) in polynomial.iter().zip(other) {
                        sum = sum.wrapping_add(i32::from(a).wrapping_mul(b.into()));
                    }
                    *product = sum;
                }
            }
        },
    );
    products
}
