//! The error that every layer above the circuit engine returns.

use std::any::Any;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use super::cause::{Cause, Failure};
use super::node::NodeId;

pub type Result<T> = std::result::Result<T, Error>;

/// A cause for code and peers, and a message for this node's user.
///
/// The message says where, what, and what to do next. It may quote this node's paths and data, so it is only printed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    cause: Cause,
    /// The peer where the cause arose, if it was not this node.
    origin: Option<NodeId>,
    message: String,
    /// The error of a lower layer that this one was made from.
    inner: Option<Arc<dyn Any + Send + Sync>>,
}

impl Error {
    pub fn new(cause: Cause, message: impl Display) -> Self {
        Self { cause, origin: None, message: message.to_string(), inner: None }
    }

    /// A wrong call or a bad file.
    pub fn input(message: impl Display) -> Self {
        Self::new(Cause::BadInput, message)
    }

    /// A failed run or check.
    pub fn failed(message: impl Display) -> Self {
        Self::new(Cause::Other, message)
    }

    pub fn reading(path: &Path, problem: impl Display) -> Self {
        Self::new(Cause::Unreadable, format!("{}: cannot read it: {problem}", path.display()))
    }

    /// The operating system could not give a file. That is bad input only if the file's name or mode is at fault.
    pub fn reading_failed(path: &Path, error: std::io::Error) -> Self {
        use std::io::ErrorKind::{InvalidFilename, IsADirectory, NotADirectory, NotFound, PermissionDenied};
        let is_users_fault =
            matches!(error.kind(), NotFound | PermissionDenied | IsADirectory | NotADirectory | InvalidFilename);
        let cause = error.raw_os_error().filter(|_| !is_users_fault).map_or(Cause::Unreadable, Cause::ReadFailed);
        Self { cause, ..Self::reading(path, error) }
    }

    pub fn writing(path: &Path, error: std::io::Error) -> Self {
        Self::new(Cause::Unwritable(error.raw_os_error()), format!("{}: cannot write it: {error}", path.display()))
    }

    /// A peer's word that it, or one of its own peers, has failed.
    pub fn relayed(failure: Failure, message: impl Display) -> Self {
        Self { origin: Some(failure.origin), ..Self::new(failure.cause, message) }
    }

    /// Keeps `inner`, for [`Error::inner`] to give back.
    pub fn wrapping(cause: Cause, inner: impl Display + Any + Send + Sync) -> Self {
        let message = inner.to_string();
        Self { cause, origin: None, message, inner: Some(Arc::new(inner)) }
    }

    /// Says where it happened.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub fn cause(&self) -> Cause {
        self.cause
    }

    pub fn inner<T: Any>(&self) -> Option<&T> {
        self.inner.as_ref()?.downcast_ref()
    }

    pub fn is_relayed(&self) -> bool {
        self.origin.is_some()
    }

    /// Whether this node's own user has something to correct.
    pub fn is_bad_input(&self) -> bool {
        self.cause.is_bad_input() && !self.is_relayed()
    }

    /// What node `own` tells its peers and its log.
    pub fn failure(&self, own: NodeId) -> Failure {
        Failure { origin: self.origin.unwrap_or(own), cause: self.cause }
    }
}
