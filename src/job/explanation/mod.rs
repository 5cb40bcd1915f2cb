//! Explaining a finished model, after a run's last mark: importance, and each row's contributions.

mod answers;
mod applied;
mod contributions;

pub(crate) use self::answers::Explained;
pub(super) use self::answers::{answer, take_question};
pub(super) use self::applied::{AppliedModel, SAMPLE_ROWS};
pub(super) use self::contributions::{Contributions, REASONS, ScoredRows, UNEXPLAINABLE};
pub(crate) use self::contributions::{source_of_reasons, strongest};
