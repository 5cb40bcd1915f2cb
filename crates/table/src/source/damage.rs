//! Libraries may panic on a damaged file. Here that becomes an error like any other.

use std::io;
use std::panic::{self, AssertUnwindSafe};

/// After an error, whatever `read` was using must be dropped.
pub(super) fn contained<T, E: From<io::Error>>(read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    outcome.unwrap_or_else(|_| Err(io::Error::other("its parts do not fit together").into()))
}
