//! The coordinator: it pairs each backward request with its tape, and runs the optimizers.

pub(crate) mod derivative;
mod objective;
mod optimizer;
mod pass;
mod session;
mod sgd;

pub(crate) use objective::{Objective, decay};
pub(crate) use optimizer::Optimizer;
pub(crate) use session::Session;
