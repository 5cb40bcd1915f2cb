//! One pullback of any circuit, placed on nodes.

mod nodes;
mod placement;
mod problem;
mod processes;

pub use placement::Placement;
pub(crate) use problem::Problem;
pub(crate) use processes::{Placed, gather, prepare};
