//! Cutting a range of rows into pieces.

use std::ops::Range;

/// Every piece but the last has the `length`.
pub fn cut(whole: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(length).map(move |first| first..whole.end.min(first + length))
}
