//! What parties tell each other of their columns.

use base::error::Result;

use super::Trees;
use crate::family::protection::INPUT_LIMIT;
use crate::family::{Setup, shapes};
use crate::protocol::trees::ColumnShape;

/// Of a node's own columns.
pub(super) fn shapes(settings: &Trees, setup: &Setup) -> Result<Vec<ColumnShape>> {
    shapes::of_columns(&settings.parties[setup.node], setup)
}

/// Each bin is an input of the product.
pub(super) fn inputs_in(shapes: &[ColumnShape]) -> usize {
    shapes.iter().map(|shape| usize::from(shape.bins)).sum()
}

pub(super) const POSSIBLE_SHAPES: &str = "columns of two or more bins, within the limit";

pub(super) fn are_possible(shapes: &[ColumnShape]) -> bool {
    inputs_in(shapes) <= INPUT_LIMIT && shapes.iter().all(shapes::is_possible)
}

/// Whether some `columns` ascend, and are among `count`.
pub(super) fn are_among(columns: &[u32], count: usize) -> bool {
    columns.is_sorted_by(|a, b| a < b) && columns.last().is_none_or(|&last| (last as usize) < count)
}

/// The numbers of the bins of some `columns`, which ascend.
pub(super) fn inputs_of(columns: &[u32], shapes: &[ColumnShape]) -> Vec<usize> {
    let (mut first, mut inputs, mut wanted) = (0, Vec::new(), columns.iter().peekable());
    for (column, shape) in (0..).zip(shapes) {
        let bins = first..first + usize::from(shape.bins);
        first = bins.end;
        inputs.extend(wanted.next_if_eq(&&column).map_or(0..0, |_| bins));
    }
    inputs
}
