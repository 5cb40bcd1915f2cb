//! Cotangent trains one model across machines that hold different columns of the same rows.

mod circuit;
mod cli;
mod coordinator;
mod error;
mod files;
mod guest;
mod log;
mod model;
mod node;
mod progress;
mod random;
mod report;
mod study;
mod tensor;
mod wire;
mod worker;

pub use circuit::{Builder, Circuit, CircuitError, Event, Op, Port, Schedule, Wire};
#[doc(hidden)]
pub use cli::main;
pub use tensor::{Precision, Tensor};
