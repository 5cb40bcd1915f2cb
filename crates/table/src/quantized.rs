//! A table under its quantizer: a byte for each bin, or two for each number, column by column.

use rayon::prelude::*;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::cell::listed_up_to;
use super::quantizer::{Rule, standardised};
use super::{BinOrder, NUMBER_UNIT, Prepared, Quantizer, RowOrder};

/// By position.
pub enum QuantizedColumn {
    Numbers(Vec<i16>),
    /// A row that the quantizer was fitted on has a bin below `count`. Another may have `count` itself, and is then in no bin.
    Bins {
        bins: Vec<u8>,
        count: usize,
        order: BinOrder,
    },
}

impl QuantizedColumn {
    /// A number is one input of a model, and so is each bin.
    pub fn inputs(&self) -> usize {
        match self {
            Self::Numbers(_) => 1,
            Self::Bins { count, .. } => *count,
        }
    }

    /// Writes one of its inputs at some positions.
    pub fn write_input(&self, input: usize, positions: Range<usize>, entries: &mut [f64]) {
        match self {
            Self::Numbers(numbers) => {
                entries.iter_mut().zip(&numbers[positions]).for_each(|(entry, &number)| *entry = number.into())
            }
            Self::Bins { bins, .. } => entries
                .iter_mut()
                .zip(&bins[positions])
                .for_each(|(entry, &bin)| *entry = (usize::from(bin) == input).into()),
        }
    }

    /// One of its inputs at one position.
    #[inline]
    pub fn input(&self, input: usize, position: usize) -> f64 {
        match self {
            Self::Numbers(numbers) => numbers[position].into(),
            Self::Bins { bins, .. } => (usize::from(bins[position]) == input).into(),
        }
    }

    /// Each position gets the entry that stood at one of these `places`.
    fn gather(&mut self, places: &[u32]) {
        match self {
            Self::Numbers(numbers) => *numbers = places.iter().map(|&place| numbers[place as usize]).collect(),
            Self::Bins { bins, .. } => *bins = places.iter().map(|&place| bins[place as usize]).collect(),
        }
    }

    /// `rows` are the values of the table's rows with these `numbers`.
    fn extend(&mut self, rule: &Rule, table: &Prepared, numbers: &[u32], rows: &[&[f64]]) {
        match (self, rule) {
            (Self::Numbers(numbers), Rule::Constant) => numbers.extend(rows.iter().map(|_| NUMBER_UNIT as i16)),
            (Self::Numbers(numbers), Rule::Number { source, group, shrink, .. }) => {
                let column = table.number(*source, *group).expect("the rule fits the table");
                numbers.extend(rows.iter().map(|values| standardised(column, *shrink, values)));
            }
            (Self::Bins { bins, .. }, Rule::Ranges { source, edges, missing, .. }) => {
                let bin = |value: f64| {
                    if value.is_nan() { *missing } else { edges.partition_point(|&edge| edge < value) as u8 }
                };
                bins.extend(rows.iter().map(|values| bin(values[table.scaled[*source].column])));
            }
            (Self::Bins { bins, count, .. }, Rule::Categories { source, bins: by_category, .. }) => {
                let bin = |place: usize| by_category.get(place).copied().unwrap_or(*count as u8);
                let column = &table.one_hots[*source];
                let place = |(&row, values): (&u32, &&[f64])| {
                    if table.is_absent(row) { column.missing_place } else { column.place(values) }
                };
                bins.extend(numbers.iter().zip(rows).map(place).map(bin));
            }
            (Self::Bins { bins, .. }, Rule::Absence { source, .. }) => {
                bins.extend(
                    numbers.iter().map(|&row| u8::from(table.lacking(row) & table.absences[*source].worker != 0)),
                );
            }
            _ => unreachable!("a column is made for its rule"),
        }
    }
}

#[derive(Default)]
pub struct Quantized {
    pub quantizer: Quantizer,
    pub columns: Vec<QuantizedColumn>,
    pub rows: usize,
    /// How many of the first positions may have a training row.
    pub training: usize,
    pub order: Arc<RowOrder>,
    /// The positions that have no row of this party's, ascending. Their cells are all missing.
    pub absent: Vec<u32>,
    /// Sentences on columns that were left out.
    pub warnings: Vec<String>,
}

impl Quantized {
    /// None if the quantizer was fitted on a table of other columns.
    pub fn new(table: &Prepared, quantizer: Quantizer, order: Arc<RowOrder>) -> Option<Self> {
        /// So many rows' values stay in the cache while each column takes its own.
        const TILE_ROWS: usize = 128;
        if !quantizer.0.iter().all(|rule| rule.fits(table)) {
            return None;
        }
        let rows = order.rows.len();
        let empty = |rule: &Rule| match rule.bins() {
            None => QuantizedColumn::Numbers(Vec::with_capacity(rows)),
            Some((count, order)) => QuantizedColumn::Bins { bins: Vec::with_capacity(rows), count, order },
        };
        let mut columns: Vec<QuantizedColumn> = quantizer.0.iter().map(empty).collect();
        let sorted = table.for_sweep(&order.rows);
        let swept = sorted.as_ref().map_or(&order.rows, |[rows, _]| rows);
        let mut sweep = table.sweep(swept.iter().copied());
        for tile in swept.chunks(TILE_ROWS) {
            let values = Vec::from_iter(sweep.by_ref().take(tile.len()));
            columns.iter_mut().zip(&quantizer.0).for_each(|(column, rule)| column.extend(rule, table, tile, &values));
        }
        drop(sweep);
        if let Some([_, went]) = &sorted {
            columns.par_iter_mut().for_each(|column| column.gather(went));
        }
        let absent =
            (0..).zip(&order.rows).filter(|(_, row)| table.is_absent(**row)).map(|(position, _)| position).collect();
        let warnings =
            Vec::from_iter(Some(order.training()).filter(|&rows| rows > 0).and_then(|_| left_out(table, &quantizer)));
        Some(Self { quantizer, columns, rows, training: order.training(), order, absent, warnings })
    }

    /// Puts the absent rows in no bin, so that they add nothing to a weighted sum.
    pub fn without_absent(mut self) -> Self {
        for column in &mut self.columns {
            if let QuantizedColumn::Bins { bins, count, .. } = column {
                self.absent.iter().for_each(|&position| bins[position as usize] = *count as u8);
            }
        }
        self
    }

    /// The positions of the rows that it was fitted on, in the order of those rows.
    pub fn fitted(&self) -> Vec<u32> {
        let mut positions = self.order.training_positions();
        positions.retain(|position| self.absent.binary_search(position).is_err());
        positions
    }

    /// The absent ones among some positions, counted from the first of those.
    pub fn absent_among(&self, positions: Range<usize>) -> impl Iterator<Item = usize> {
        let [first, end] =
            [positions.start, positions.end].map(|at| self.absent.partition_point(|&it| (it as usize) < at));
        self.absent[first..end].iter().map(move |&position| position as usize - positions.start)
    }

    pub fn inputs(&self) -> usize {
        self.columns.iter().map(QuantizedColumn::inputs).sum()
    }
}

fn left_out(table: &Prepared, quantizer: &Quantizer) -> Option<String> {
    let used: HashSet<&str> = quantizer.0.iter().filter_map(Rule::name).collect();
    let names = Vec::from_iter(table.names().filter(|name| !used.contains(name)));
    (!names.is_empty()).then(|| {
        let names = listed_up_to(8, names.into_iter());
        format!("the model leaves out {names}, where too few training rows differ from the usual value")
    })
}
