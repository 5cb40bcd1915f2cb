//! Merged cells. A workbook stores their value once, in the first, and shows it across them all.

use std::collections::BTreeMap;

use calamine::Dimensions;

use super::cells::{SheetRow, Value};

/// Follows a sheet's rows downwards.
pub(super) struct Merges<'a> {
    /// Those that start below the last row, from the first.
    ahead: &'a [Dimensions],
    /// By first column: the last merge that began there, and its value.
    open: BTreeMap<u32, (Dimensions, Value)>,
}

impl<'a> Merges<'a> {
    /// The `regions` ascend by their first row.
    pub(super) fn new(regions: &'a [Dimensions]) -> Self {
        Self { ahead: regions, open: BTreeMap::new() }
    }

    /// Moves on to a row. A note across the whole of it is no value of any column.
    pub(super) fn reach(&mut self, row: &SheetRow) {
        let number = (row.line - 1) as u32;
        self.open.retain(|_, (region, _)| region.end.0 >= number);
        let (begun, ahead) = self.ahead.split_at(self.ahead.partition_point(|region| region.start.0 <= number));
        self.ahead = ahead;
        for &region in begun.iter().filter(|region| region.start.0 == number && row.filled() > 1) {
            if let Some(value) = row.get(region.start.1 as usize) {
                self.open.insert(region.start.1, (region, value.clone()));
            }
        }
    }

    /// What the row shows in a column where it has no cell of its own.
    pub(super) fn get(&self, column: usize) -> Option<&Value> {
        let (_, (region, value)) = self.open.range(..=column as u32).next_back()?;
        (column as u32 <= region.end.1).then_some(value)
    }
}
