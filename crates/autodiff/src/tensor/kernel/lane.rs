//! What the kernels need to know about `f32` and `f64`.

use std::cell::RefCell;

use fearless_simd::SimdFloatElement;

/// A type that fills the lanes of a vector.
pub trait Lane: SimdFloatElement + 'static {
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: f64;
    /// Past ± this, `exp` is infinite or zero.
    const EXP_LIMIT: f64;
    /// ln 2 rounded to this type, and what the rounding left out.
    const LN_2_PARTS: [Self; 2];
    /// (eʳ − 1 − r) / r², interpolated at the Chebyshev nodes of |r| ≤ ln 2 / 2. The highest power comes first.
    const EXP_POLYNOMIAL: &[Self];

    /// `self * factor + addend`, rounded once.
    fn fused(self, factor: Self, addend: Self) -> Self;

    /// Lends this thread's packing buffer.
    fn with_buffer<R>(work: impl FnOnce(&mut Vec<Self>) -> R) -> R;
}

impl Lane for f32 {
    const FRACTION_BITS: u32 = 23;
    const EXPONENT_BIAS: f64 = 127.0;
    const EXP_LIMIT: f64 = 105.0;
    const LN_2_PARTS: [Self; 2] = [std::f32::consts::LN_2, -1.9046542e-9];
    const EXP_POLYNOMIAL: &[Self] = &[0.00019890988, 0.0013933647, 0.0083333105, 0.041666467, 0.16666667, 0.5];

    #[inline]
    fn fused(self, factor: Self, addend: Self) -> Self {
        fused_f32(self, factor, addend)
    }

    fn with_buffer<R>(work: impl FnOnce(&mut Vec<Self>) -> R) -> R {
        thread_local!(static BUFFER: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });
        BUFFER.with_borrow_mut(work)
    }
}

impl Lane for f64 {
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_BIAS: f64 = 1023.0;
    const EXP_LIMIT: f64 = 746.0;
    const LN_2_PARTS: [Self; 2] = [std::f64::consts::LN_2, 2.3190468138462996e-17];
    const EXP_POLYNOMIAL: &[Self] = &[
        2.091468517911589e-9,
        2.5105214474759006e-8,
        2.7557273647403256e-7,
        2.7557255406285027e-6,
        2.4801587325544365e-5,
        0.00019841269874815834,
        0.001388888888888375,
        0.008333333333326136,
        0.04166666666666667,
        0.1666666666666667,
        0.5,
    ];

    #[inline]
    fn fused(self, factor: Self, addend: Self) -> Self {
        libm::fma(self, factor, addend)
    }

    fn with_buffer<R>(work: impl FnOnce(&mut Vec<Self>) -> R) -> R {
        thread_local!(static BUFFER: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) });
        BUFFER.with_borrow_mut(work)
    }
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
