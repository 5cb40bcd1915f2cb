//! The one scorer of a batch of rows. `predict`, `evaluate` and `serve` differ only in how they match it with the workers.

mod batch;
mod joint;
mod matching;
mod part;
mod scored;

pub(super) use self::batch::{Batch, NewRows};
pub(super) use self::joint::JointModel;
pub(super) use self::matching::{Found, Matching, send_invalid};
pub(super) use self::part::ModelPart;
pub(super) use self::scored::ScoredBatch;
