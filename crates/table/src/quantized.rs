//! A table under its quantizer: a byte for each bin, or two for each number, column by column.

use std::collections::HashSet;
use std::ops::Range;

use super::cell::listed_up_to;
use super::quantizer::{Rule, standardised};
use super::{BinOrder, NUMBER_UNIT, Prepared, Quantizer};

/// The order of a quantized table: its training rows, then those that are held out. A row's index there is its *position*.
pub struct RowOrder {
    /// By position: the aligned row.
    pub rows: Vec<u32>,
}

impl RowOrder {
    /// `training` ascends.
    pub fn new(training: &[u32], rows: usize) -> Self {
        let mut skipped = training.iter().peekable();
        let held_out = (0..rows as u32).filter(|row| skipped.next_if_eq(&row).is_none());
        Self { rows: training.iter().copied().chain(held_out).collect() }
    }

    pub fn positions(&self, rows: &[u32]) -> Vec<u32> {
        let mut positions = vec![0; self.rows.len()];
        self.rows.iter().zip(0..).for_each(|(&row, position)| positions[row as usize] = position);
        rows.iter().map(|&row| positions[row as usize]).collect()
    }

    /// By position: whether the row is among these.
    pub fn marks(&self, rows: &[u32]) -> Vec<bool> {
        let mut marks = vec![false; self.rows.len()];
        self.positions(rows).into_iter().for_each(|position| marks[position as usize] = true);
        marks
    }

    /// The shortest stretch of positions that holds some rows, and each row's place in it.
    pub fn span(&self, rows: &[u32]) -> (Range<usize>, Vec<u32>) {
        let mut places = self.positions(rows);
        let span = places.iter().min().zip(places.iter().max()).map_or(0..0, |(&first, &last)| first..last + 1);
        places.iter_mut().for_each(|place| *place -= span.start);
        (span.start as usize..span.end as usize, places)
    }
}

/// By position.
pub enum QuantizedColumn {
    Numbers(Vec<i16>),
    /// Every training row has a bin below `count`. Another row may have `count` itself, and is then in no bin.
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

    /// Writes one of its inputs, at every `step`th of some positions.
    pub fn write_input(&self, input: usize, positions: Range<usize>, step: usize, entries: &mut [f64]) {
        match self {
            Self::Numbers(numbers) => {
                let numbers = numbers[positions].iter().step_by(step);
                entries.iter_mut().zip(numbers).for_each(|(entry, &number)| *entry = number.into());
            }
            Self::Bins { bins, .. } => {
                let bins = bins[positions].iter().step_by(step);
                entries.iter_mut().zip(bins).for_each(|(entry, &bin)| *entry = (usize::from(bin) == input).into());
            }
        }
    }

    /// Puts a row in no bin.
    fn leave_out(&mut self, position: usize) {
        if let Self::Bins { bins, count, .. } = self {
            bins[position] = *count as u8;
        }
    }

    fn extend(&mut self, rule: &Rule, table: &Prepared, rows: &[&[f64]]) {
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
                bins.extend(rows.iter().map(|values| bin(table.one_hots[*source].place(values))));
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
    /// How many of the rows are for training.
    pub training: usize,
    /// Sentences on columns that were left out.
    pub warnings: Vec<String>,
}

impl Quantized {
    /// None if the quantizer was fitted on a table of other columns.
    pub fn new(table: &Prepared, quantizer: Quantizer, training: &[u32]) -> Option<Self> {
        /// So many rows' values stay in the cache while each column takes its own.
        const TILE_ROWS: usize = 128;
        if !quantizer.0.iter().all(|rule| rule.fits(table)) {
            return None;
        }
        let rows = table.rows();
        let empty = |rule: &Rule| match rule.bins() {
            None => QuantizedColumn::Numbers(Vec::with_capacity(rows)),
            Some((count, order)) => QuantizedColumn::Bins { bins: Vec::with_capacity(rows), count, order },
        };
        let mut columns: Vec<QuantizedColumn> = quantizer.0.iter().map(empty).collect();
        let order = RowOrder::new(training, rows).rows;
        for tile in order.chunks(TILE_ROWS) {
            let values: Vec<&[f64]> = tile.iter().map(|&row| table.row(row)).collect();
            columns.iter_mut().zip(&quantizer.0).for_each(|(column, rule)| column.extend(rule, table, &values));
        }
        for position in (0..rows).filter(|&position| table.is_absent(order[position])) {
            columns.iter_mut().for_each(|column| column.leave_out(position));
        }
        let warnings = Vec::from_iter(left_out(table, &quantizer).filter(|_| !training.is_empty()));
        Some(Self { quantizer, columns, rows, training: training.len(), warnings })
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
