//! What parties tell each other of their columns.

use base::error::Result;
use table::QuantizedColumn;

use super::{Trees, monotone};
use crate::family::Setup;
use crate::family::protection::INPUT_LIMIT;
use crate::protocol::trees::ColumnShape;

/// Of a node's own columns.
pub(super) fn shapes(settings: &Trees, setup: &Setup) -> Result<Vec<ColumnShape>> {
    let table = setup.quantized();
    let shape = |(place, column): (usize, &QuantizedColumn)| match *column {
        QuantizedColumn::Bins { count, order, .. } => {
            Some(ColumnShape { bins: count as u8, order, codes: table.quantizer.codes(place), direction: 0 })
        }
        QuantizedColumn::Numbers(_) => None,
    };
    let mut shapes = Vec::from_iter(table.columns.iter().enumerate().map_while(shape));
    monotone::direct(&mut shapes, &settings.parties[setup.node].monotone, setup).map(|()| shapes)
}

/// Each bin is an input of the product.
pub(super) fn inputs_in(shapes: &[ColumnShape]) -> usize {
    shapes.iter().map(|shape| usize::from(shape.bins)).sum()
}

pub(super) const POSSIBLE_SHAPES: &str = "columns of two or more bins, within the limit";

pub(super) fn are_possible(shapes: &[ColumnShape]) -> bool {
    inputs_in(shapes) <= INPUT_LIMIT
        && shapes.iter().all(|shape| {
            shape.bins > 1
                && shape.codes[0].saturating_add(shape.codes[1]) <= shape.edges()
                && matches!(shape.direction, -1..=1)
        })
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
