//! Cotangent trains one model across machines that hold different columns of the same rows.

mod error;
mod guest;
mod tensor;
mod wire;
