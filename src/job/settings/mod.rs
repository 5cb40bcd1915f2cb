//! The job file's tables `[model]`, `[train]` and `[privacy]`.

mod choice;
mod keys;
mod privacy;

pub(super) use choice::Choice;
pub(super) use keys::{BINS, ModelTable, TrainTable, usable_bins};
pub(super) use privacy::{IdPrivacy, PrivacyTable};
