//! What can be wrong with a circuit or its values.

use base::cause::Cause;
use base::error::Error;

/// A circuit, a value or a schedule was refused. The message names the wire and what was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CircuitError {
    wire: Option<String>,
    message: String,
    /// Whether a value or a cotangent was not finite.
    overflowed: bool,
}

impl CircuitError {
    #[doc(hidden)]
    pub fn at(wire: &str, problem: impl std::fmt::Display) -> Self {
        Self { wire: Some(wire.to_owned()), message: format!("wire {wire:?}: {problem}"), overflowed: false }
    }

    /// Like [`at`](Self::at), for a value or a cotangent that is not finite.
    pub(crate) fn not_finite(wire: &str, problem: impl std::fmt::Display) -> Self {
        Self { overflowed: true, ..Self::at(wire, problem) }
    }

    #[doc(hidden)]
    pub fn whole(problem: impl std::fmt::Display) -> Self {
        Self { wire: None, message: problem.to_string(), overflowed: false }
    }

    /// The name of the wire at fault, if it is one wire.
    pub fn wire(&self) -> Option<&str> {
        self.wire.as_deref()
    }
}

impl From<CircuitError> for Error {
    fn from(error: CircuitError) -> Self {
        Self::wrapping(if error.overflowed { Cause::NotFinite } else { Cause::Other }, error)
    }
}
