//! Dense matrices, and the kernels that fix the order of every sum.

mod dense;
mod features;
pub mod kernel;
mod real;
pub(crate) mod spare;
mod values;

pub use dense::{Precision, Tensor, with_precision};
pub use features::Features;
pub use real::Real;
