//! The numeric kernels. A dot product is one fused multiply-add chain in ascending index order.
//!
//! `reference` is the specification. The vector paths give its bits, so the choice of path changes only the speed.

mod chain;
mod elementwise;
mod lane;
mod product;
mod reference;
#[cfg(test)]
mod tests;
pub mod threads;

use base::simd::Path;
use chain::Chain;
pub use chain::Layout;
pub use lane::Lane;

use super::Real;

/// The m×n product. `size` is `[m, k, n]`.
pub fn matmul<T: Real>(layout: Layout, size: [usize; 3], a: &[T], b: &[T]) -> Vec<T> {
    product::evaluate(Path::selected(), Chain::Product(layout), size, a, b)
}

/// The m×n squared distances between the rows of `a`, m×k, and of `b`, n×k. `size` is `[m, k, n]`.
pub fn squared_distance<T: Real>(size: [usize; 3], a: &[T], b: &[T]) -> Vec<T> {
    product::evaluate(Path::selected(), Chain::SquaredDistance, size, a, b)
}

/// Replaces each value by its exponential.
pub fn exp<T: Real>(values: &mut [T]) {
    elementwise::exp(Path::selected(), values);
}

/// Replaces each value by its hyperbolic tangent.
pub(crate) fn tanh<T: Real>(values: &mut [T]) {
    elementwise::tanh(Path::selected(), values);
}

pub(crate) fn all_finite<T: Real>(values: &[T]) -> bool {
    elementwise::all_finite(Path::selected(), values)
}

/// Refuses a `COTANGENT_SIMD` or `COTANGENT_THREADS` that makes no sense. The kernels themselves ignore such a value.
pub fn check_environment() -> Result<(), String> {
    threads::from_environment().as_ref().map_err(String::clone)?;
    Path::from_environment().as_ref().map(|_| ()).map_err(String::clone)
}
