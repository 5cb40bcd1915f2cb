//! Dense matrices, and the kernels that fix the order of every sum.

mod dense;
mod features;
pub mod kernel;
mod real;
pub mod spare;

pub use dense::{Precision, Stored, Tensor, with_precision};
pub use features::Features;
pub use real::Real;
