//! The specification of products and distances, one number at a time. It is also the scalar path.

use std::ops::Range;

use super::{Chain, Layout, Real};

pub(super) fn evaluate<T: Real>(chain: Chain, [m, k, n]: [usize; 3], a: &[T], b: &[T], rows: Range<usize>) -> Vec<T> {
    let factors = |i: usize, p: usize, j: usize| match chain {
        Chain::Product(Layout::Plain) => (a[i * k + p], b[p * n + j]),
        Chain::Product(Layout::TransposeLeft) => (a[p * m + i], b[p * n + j]),
        Chain::Product(Layout::TransposeRight) => (a[i * k + p], b[j * k + p]),
        Chain::SquaredDistance => {
            let gap = a[i * k + p] - b[j * k + p];
            (gap, gap)
        }
    };
    let output = |i, j| (0..k).map(|p| factors(i, p, j)).fold(T::ZERO, |sum, (left, right)| left.fused(right, sum));
    (rows.start * n..rows.end * n).map(|at| output(at / n, at % n)).collect()
}

/// A correctly rounded `a * b + c`; musl's and the libm crate's `fmaf` misround some subnormal results.
///
/// The product is exact in `f64`. An inexact sum is moved to its odd neighbour, which is never a tie between two
/// `f32`s, so the second rounding goes the way that a single one would.
#[inline]
pub(super) fn fused_f32(a: f32, b: f32, c: f32) -> f32 {
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    let addend_taken = sum - product;
    let lost = (product - (sum - addend_taken)) + (addend - addend_taken);
    if lost == 0.0 || !sum.is_finite() {
        return sum as f32;
    }
    let toward_zero = sum.to_bits() - u64::from((lost < 0.0) != (sum < 0.0));
    f64::from_bits(toward_zero | 1) as f32
}
