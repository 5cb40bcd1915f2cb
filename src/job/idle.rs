//! Settings that a job gives, but that its other settings leave without effect.

use std::fmt::Display;

use base::error::{Error, Result};

/// The first of some keys that is given. Each comes with whether it is.
pub(super) fn first_given<'a>(keys: &[(&'a str, bool)]) -> Option<&'a str> {
    keys.iter().find(|(_, is_given)| *is_given).map(|(key, _)| *key)
}

/// Refuses any of the `keys` that is given. `why` completes "has no effect ...".
pub(super) fn refuse_idle(keys: &[(&str, bool)], why: impl Display) -> Result<()> {
    first_given(keys).map_or(Ok(()), |key| Err(Error::input(format!("`{key}` has no effect {why}. Remove it."))))
}
