//! One pullback of any circuit, placed on nodes.

mod nodes;
mod problem;
mod processes;

pub(crate) use problem::Problem;
pub(crate) use processes::{Placed, gather, prepare};
