//! What a party tells the others of its columns.

use base::error::{Error, Result};
use table::{BinOrder, QuantizedColumn, find_name, fold_name, listed};

use super::{PartySettings, Setup};
use crate::protocol::trees::ColumnShape;

/// Of a node's own columns, with the directions that its `monotone` names.
pub(super) fn of_columns(settings: &PartySettings, setup: &Setup) -> Result<Vec<ColumnShape>> {
    let table = setup.quantized();
    let shape = |(place, column): (usize, &QuantizedColumn)| match *column {
        QuantizedColumn::Bins { count, order, .. } => {
            ColumnShape { bins: count as u8, order, codes: table.quantizer.codes(place), direction: 0 }
        }
        QuantizedColumn::Numbers(_) => ColumnShape { bins: 0, order: BinOrder::Ascending, codes: [0; 2], direction: 0 },
    };
    let mut shapes = Vec::from_iter(table.columns.iter().enumerate().map(shape));
    // A number may be followed by more columns of the same name, which mark its missing and unusual values.
    let (names, origins) = (table.quantizer.table_columns(), table.quantizer.origins());
    let refuse = |problem: String| Error::input(format!("`monotone` {problem}")).within(setup.job.display());
    for (name, &direction) in settings.monotone.iter().filter(|(_, direction)| **direction != 0) {
        if setup.shape.outputs > 2 {
            return Err(refuse(format!("needs two classes or an amount, and the label has {}", setup.shape.outputs)));
        }
        let column = find_name(names.iter().map(|known| (known, fold_name(known))), name).ok_or_else(|| {
            let used = if names.is_empty() { "none".into() } else { listed(names.iter().copied()) };
            refuse(format!("names {name:?}, but of this party's columns the model uses {used}"))
        })?;
        let shape = &mut shapes[origins.partition_point(|&(origin, _)| origin < column)];
        if shape.order == BinOrder::Unordered {
            return Err(refuse(format!(
                "names {name:?}, which holds categories. Only numbers and dates have an order"
            )));
        }
        shape.direction = direction;
    }
    Ok(shapes)
}

/// Whether a peer's column of bins can have this shape.
pub(super) fn is_possible(shape: &ColumnShape) -> bool {
    shape.bins > 1
        && shape.codes[0].saturating_add(shape.codes[1]) <= shape.edges()
        && matches!(shape.direction, -1..=1)
}
