//! The one scorer of a batch of rows. `predict`, `evaluate` and `serve` differ only in how they match it with the workers.

mod batch;
mod joint;
mod part;

pub(super) use self::batch::{Batch, NewRows};
pub(super) use self::joint::{JointModel, Matching, ScoredBatch};
pub(super) use self::part::ModelPart;
