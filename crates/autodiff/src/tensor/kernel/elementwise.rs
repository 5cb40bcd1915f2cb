//! `exp`, `tanh` and the finiteness check. Every path runs these same operations, each of which IEEE 754 fixes.

use base::on_path;
use base::simd::Path;
use fearless_simd::prelude::*;

use super::Real;

/// Past this, `tanh` rounds to 1 in both precisions.
const TANH_LIMIT: f64 = 20.0;

pub(super) fn exp<T: Real>(path: Path, values: &mut [T]) {
    on_path!(path, simd => map(simd, values, #[inline(always)] |x| exp_vector::<_, T>(simd, x)));
}

pub(super) fn tanh<T: Real>(path: Path, values: &mut [T]) {
    on_path!(path, simd => map(simd, values, #[inline(always)] |x| tanh_vector::<_, T>(simd, x)));
}

pub(super) fn all_finite<T: Real>(path: Path, values: &[T]) -> bool {
    on_path!(path, simd => all_finite_with(simd, values))
}

#[inline(always)]
fn all_finite_with<S: Simd, T: Real>(simd: S, values: &[T]) -> bool {
    let chunks = values.chunks_exact(T::Native::<S>::LEN);
    let rest = chunks.remainder();
    // Only an exponent of all ones carries into the sign when one is added to it.
    let (one, exponent) = (constant::<S, T>(simd, 1.0), constant::<S, T>(simd, f64::INFINITY).to_bits());
    let unit = power_of_two::<S, T>(simd, constant::<S, T>(simd, 1.0 - T::EXPONENT_BIAS)).to_bits();
    let mut union = unit;
    for chunk in chunks {
        union |= (T::Native::<S>::from_slice(simd, chunk).to_bits() & exponent) + unit;
    }
    let signs = one.copysign(T::Native::<S>::from_bits(union));
    signs.simd_eq(one).all_true() && rest.iter().all(|value| value.to_f64().is_finite())
}

#[inline(always)]
fn map<S: Simd, T: Real>(simd: S, values: &mut [T], function: impl Fn(T::Native<S>) -> T::Native<S>) {
    let mut chunks = values.chunks_exact_mut(T::Native::<S>::LEN);
    for chunk in &mut chunks {
        function(T::Native::<S>::from_slice(simd, chunk)).store_slice(chunk);
    }
    let rest = chunks.into_remainder();
    if !rest.is_empty() {
        let mut padded = constant::<S, T>(simd, 0.0);
        padded.as_mut_slice()[..rest.len()].copy_from_slice(rest);
        rest.copy_from_slice(&function(padded).as_slice()[..rest.len()]);
    }
}

#[inline(always)]
fn exp_vector<S: Simd, T: Real>(simd: S, x: T::Native<S>) -> T::Native<S> {
    // Comparing and selecting lets NaN through on every processor; `min` and `max` do not.
    let limit = constant::<S, T>(simd, T::EXP_LIMIT);
    let x = x.abs().simd_gt(limit).select(limit.copysign(x), x);
    let [n, head, tail] = reduce::<S, T>(simd, x);
    // 2ⁿ itself may be out of range. Its halves are not, and only the last product rounds.
    let half = round::<S, T>(simd, n * constant::<S, T>(simd, 0.5));
    (head + tail + constant::<S, T>(simd, 1.0))
        * power_of_two::<S, T>(simd, half)
        * power_of_two::<S, T>(simd, n - half)
}

/// tanh |x| = g / (g + 2) with g = exp(2|x|) − 1, which is formed without cancellation.
#[inline(always)]
fn tanh_vector<S: Simd, T: Real>(simd: S, x: T::Native<S>) -> T::Native<S> {
    let limit = constant::<S, T>(simd, TANH_LIMIT);
    let (one, two) = (constant::<S, T>(simd, 1.0), constant::<S, T>(simd, 2.0));
    let size = x.abs().simd_gt(limit).select(limit, x.abs());
    let [n, head, tail] = reduce::<S, T>(simd, size + size);
    let scale = power_of_two::<S, T>(simd, n);
    let leading = scale.mul_add_precise(head, scale - one);
    let growth = scale.mul_add_precise(tail, leading);
    let divisor = growth + two;
    let reciprocal = one / divisor;
    let quotient = growth * reciprocal;
    // One Newton step puts back what rounding took from the growth, the divisor and the quotient.
    let growth_lost = scale.mul_add_precise(tail, leading - growth);
    let two_taken = divisor - growth;
    let divisor_lost = (growth - (divisor - two_taken)) + (two - two_taken) + growth_lost;
    let residual =
        (-quotient).mul_add_precise(divisor, growth) + (-quotient).mul_add_precise(divisor_lost, growth_lost);
    residual.mul_add_precise(reciprocal, quotient).copysign(x)
}

/// `[n, head, tail]` such that n is whole and eˣ = 2ⁿ (1 + head + tail).
#[inline(always)]
fn reduce<S: Simd, T: Real>(simd: S, x: T::Native<S>) -> [T::Native<S>; 3] {
    let n = round::<S, T>(simd, x * constant::<S, T>(simd, std::f64::consts::LOG2_E));
    let head = n.mul_add_precise(T::Native::<S>::splat(simd, -T::LN_2_PARTS[0]), x);
    let low = n * T::Native::<S>::splat(simd, -T::LN_2_PARTS[1]);
    let r = head + low;
    let mut polynomial = T::Native::<S>::splat(simd, T::EXP_POLYNOMIAL[0]);
    for &coefficient in &T::EXP_POLYNOMIAL[1..] {
        polynomial = polynomial.mul_add_precise(r, T::Native::<S>::splat(simd, coefficient));
    }
    [n, head, (r * r).mul_add_precise(polynomial, low)]
}

/// The nearest whole number to a small `x`: a sum this large has no bits for a fraction.
#[inline(always)]
fn round<S: Simd, T: Real>(simd: S, x: T::Native<S>) -> T::Native<S> {
    let shift = constant::<S, T>(simd, (3_u64 << (T::FRACTION_BITS - 1)) as f64);
    (x + shift) - shift
}

/// 2ⁿ for a whole `n` in the range of normal exponents. The sum leaves the biased exponent in the lowest bits.
#[inline(always)]
fn power_of_two<S: Simd, T: Real>(simd: S, n: T::Native<S>) -> T::Native<S> {
    let biased = n + constant::<S, T>(simd, (1_u64 << T::FRACTION_BITS) as f64 + T::EXPONENT_BIAS);
    T::Native::<S>::from_bits(biased.to_bits() << T::FRACTION_BITS)
}

#[inline(always)]
fn constant<S: Simd, T: Real>(simd: S, value: f64) -> T::Native<S> {
    T::Native::<S>::splat(simd, T::from_f64(value))
}
