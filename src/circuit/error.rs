//! What can be wrong with a circuit or its values.

/// A circuit, a value or a schedule was refused. The message names the wire and what was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CircuitError {
    wire: Option<String>,
    message: String,
}

impl CircuitError {
    pub(crate) fn at(wire: &str, problem: impl std::fmt::Display) -> Self {
        Self { wire: Some(wire.to_owned()), message: format!("wire {wire:?}: {problem}") }
    }

    pub(crate) fn whole(problem: impl std::fmt::Display) -> Self {
        Self { wire: None, message: problem.to_string() }
    }

    /// The name of the wire at fault, if it is one wire.
    pub fn wire(&self) -> Option<&str> {
        self.wire.as_deref()
    }
}
