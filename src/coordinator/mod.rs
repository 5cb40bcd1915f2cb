//! The coordinator: it pairs each backward request with its tape, and runs the optimizers.

pub(crate) mod derivative;
mod objective;
mod pass;
mod session;
pub(crate) mod sgd;

pub(crate) use objective::{Objective, decay};
pub(crate) use session::Session;
