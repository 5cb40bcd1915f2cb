//! Typed circuits: operations and their pullbacks, schedules, the reverse sweep and placement.

mod builder;
mod error;
mod graph;
mod op;
mod plan;
mod schedule;
mod shape;
mod tape;

pub use builder::Builder;
pub use error::CircuitError;
pub use graph::{Circuit, Port, Wire};
pub use op::Op;
pub(crate) use plan::{COORDINATOR, Plan};
pub use schedule::{Event, Schedule};
pub(crate) use shape::{Rows, Shape};
pub(crate) use tape::Tape;
