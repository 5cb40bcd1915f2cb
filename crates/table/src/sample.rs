//! A large table is judged from some of its rows.

/// At most so many of the `rows`, evenly spaced from the first.
pub(super) fn evenly<T>(rows: impl ExactSizeIterator<Item = T>, most: usize) -> impl Iterator<Item = T> {
    let step = rows.len().div_ceil(most).max(1);
    rows.step_by(step)
}
