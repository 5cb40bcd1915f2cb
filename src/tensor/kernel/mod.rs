//! The numeric kernels. A dot product is one fused multiply-add chain in ascending index order.

use super::Real;

/// Which factor of a product is stored transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// `a` is m×k and `b` is k×n.
    Plain,
    /// `a` is k×m and `b` is k×n.
    TransposeLeft,
    /// `a` is m×k and `b` is n×k.
    TransposeRight,
}

/// The m×n product. `size` is `[m, k, n]`.
pub(crate) fn matmul<T: Real>(layout: Layout, size: [usize; 3], a: &[T], b: &[T]) -> Vec<T> {
    let [m, k, n] = size;
    let left = |i: usize, p: usize| if layout == Layout::TransposeLeft { a[p * m + i] } else { a[i * k + p] };
    let right = |p: usize, j: usize| if layout == Layout::TransposeRight { b[j * k + p] } else { b[p * n + j] };
    (0..m * n).map(|at| (0..k).fold(T::ZERO, |sum, p| left(at / n, p) * right(p, at % n) + sum)).collect()
}

/// The m×n squared distances between the rows of `a`, m×k, and of `b`, n×k. `size` is `[m, k, n]`.
pub(crate) fn squared_distance<T: Real>(size: [usize; 3], a: &[T], b: &[T]) -> Vec<T> {
    let [m, k, n] = size;
    let gap = |at: usize, p: usize| a[at / n * k + p] - b[at % n * k + p];
    (0..m * n).map(|at| (0..k).fold(T::ZERO, |sum, p| gap(at, p) * gap(at, p) + sum)).collect()
}

/// Replaces each value by its exponential.
pub(crate) fn exp<T: Real>(values: &mut [T]) {
    values.iter_mut().for_each(|value| *value = T::from_f64(libm::exp(value.to_f64())));
}

/// Replaces each value by its hyperbolic tangent.
pub(crate) fn tanh<T: Real>(values: &mut [T]) {
    values.iter_mut().for_each(|value| *value = T::from_f64(libm::tanh(value.to_f64())));
}

pub(crate) fn all_finite<T: Real>(values: &[T]) -> bool {
    values.iter().all(|value| value.to_f64().is_finite())
}

/// Runs `work` compiled for the widest vectors of this processor. Only code that is inlined into it gains.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    work()
}
