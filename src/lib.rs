//! Cotangent trains one model across machines that hold different columns of the same rows.

mod error;
mod tensor;
mod wire;
