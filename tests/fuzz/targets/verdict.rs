//! What a target makes of its input.

/// An error is a reader's refusal.
pub(super) type Verdict = Result<(), Box<dyn std::error::Error>>;
