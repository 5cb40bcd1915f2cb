//! Typed circuits: operations and their pullbacks, schedules, the reverse sweep and placement.

mod builder;
mod dot;
mod error;
pub mod file;
mod graph;
mod op;
mod placement;
mod plan;
mod schedule;
mod shape;
mod sweep;
mod tape;

pub use builder::Builder;
pub use error::CircuitError;
pub use graph::{Circuit, Port, Wire};
pub use op::Op;
pub use placement::{Placement, WORKER_LIMIT};
pub use plan::Plan;
pub use schedule::{Event, Schedule};
pub use shape::{RowCount, Shape};
pub use sweep::Pullback;
pub use tape::Tape;
