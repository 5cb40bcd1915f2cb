//! `monotone`: columns along which the score may only rise, or only fall.
//!
//! A split on such a column must go the right way, and no leaf below it may then cross the middle of its two sides.

use std::collections::BTreeMap;

use base::error::{Error, Result};
use table::{BinOrder, find_name, fold_name, listed};

use crate::family::Setup;
use crate::protocol::trees::ColumnShape;

/// Gives the shapes of a node's own columns the directions that its section of the job names.
pub(super) fn direct(shapes: &mut [ColumnShape], monotone: &BTreeMap<String, i8>, setup: &Setup) -> Result<()> {
    let table = setup.quantized();
    let names = Vec::from_iter(table.quantizer.names().flatten());
    let refuse = |problem: String| Error::input(format!("`monotone` {problem}")).within(setup.job.display());
    for (name, &direction) in monotone.iter().filter(|(_, direction)| **direction != 0) {
        if setup.shape.outputs > 2 {
            return Err(refuse(format!("needs two classes or an amount, and the label has {}", setup.shape.outputs)));
        }
        let place = find_name(names.iter().map(|known| (known, fold_name(known))), name).ok_or_else(|| {
            let used = if names.is_empty() { "none".into() } else { listed(names.iter().copied()) };
            refuse(format!("names {name:?}, but of this party's columns the trees use {used}"))
        })?;
        if shapes[place].order == BinOrder::Unordered {
            return Err(refuse(format!(
                "names {name:?}, which holds categories. Only numbers and dates have an order"
            )));
        }
        shapes[place].direction = direction;
    }
    Ok(())
}

/// The least and the most that a leaf below some node may add to the score.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds([i32; 2]);

impl Bounds {
    pub(super) const NONE: Self = Self([i32::MIN, i32::MAX]);

    pub(super) fn clamp(self, value: i32) -> i32 {
        value.clamp(self.0[0], self.0[1])
    }

    /// Those of a split's children, which as leaves would have these `values`.
    pub(super) fn of_children(self, direction: i8, values: [i32; 2]) -> [Self; 2] {
        let (Self([low, high]), middle) = (self, self.clamp(values[0]).midpoint(self.clamp(values[1])));
        match direction {
            0 => [self, self],
            1.. => [Self([low, middle]), Self([middle, high])],
            _ => [Self([middle, high]), Self([low, middle])],
        }
    }
}
