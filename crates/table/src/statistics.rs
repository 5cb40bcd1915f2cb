//! Sums over a column's training values.

use super::Table;
use super::column::Column;
use super::number::INFINITE;
use super::reading::Reading;
use super::robust::Robust;

/// One column's training values, summed in the order of the ids.
#[derive(Clone, Default)]
pub(super) struct ColumnStatistics {
    pub(super) present: usize,
    sum: f64,
    pub(super) squares: f64,
    pub(super) range: Option<(f64, f64)>,
    pub(super) fractional: bool,
    /// The cells that are missing. The others, as they are written: their number without infinities, their sum, and
    /// their squared distances from their mean.
    pub(super) missing: usize,
    cells: usize,
    cell_sum: f64,
    cell_squares: f64,
    /// For text: how often each code occurs.
    pub(super) counts: Vec<usize>,
    /// What each number goes through before it is counted.
    pub(super) robust: Option<Robust>,
}

fn is_finite(cell: f64) -> bool {
    !cell.is_nan() && cell.abs() != INFINITE
}

impl ColumnStatistics {
    pub(super) fn all(table: &Table, rows: &[u32], robust: Vec<Option<Robust>>) -> Vec<Self> {
        let start = |(column, robust): (&Column, _)| {
            let codes = if column.reading == Reading::Text { column.codes.len() + 1 } else { 0 };
            Self { counts: vec![0; codes], robust, ..Self::default() }
        };
        let mut all: Vec<Self> = table.columns.iter().zip(robust).map(start).collect();
        let mut sweep = table.values.sweep();
        for &row in rows {
            all.iter_mut().zip(sweep.row(row as usize)).for_each(|(statistics, &value)| statistics.add(value));
        }
        let means = Vec::from_iter(all.iter().map(|statistics| (statistics.mean(), statistics.of_cells()[0])));
        for &row in rows {
            for ((statistics, (mean, cell_mean)), &cell) in all.iter_mut().zip(&means).zip(sweep.row(row as usize)) {
                let value = statistics.prepared(cell);
                statistics.squares += if value.is_nan() { 0.0 } else { (value - mean) * (value - mean) };
                statistics.cell_squares += if is_finite(cell) { (cell - cell_mean) * (cell - cell_mean) } else { 0.0 };
            }
        }
        all
    }

    /// The mean and the deviation of the cells as they are written.
    pub(super) fn of_cells(&self) -> [f64; 2] {
        let count = self.cells.max(1) as f64;
        [self.cell_sum / count, (self.cell_squares / count).sqrt()]
    }

    pub(super) fn prepared(&self, value: f64) -> f64 {
        self.robust.as_ref().map_or(value, |robust| robust.apply(value))
    }

    fn add(&mut self, cell: f64) {
        self.missing += usize::from(cell.is_nan());
        if is_finite(cell) {
            self.cells += 1;
            self.cell_sum += cell;
        }
        let value = self.prepared(cell);
        if !self.counts.is_empty() {
            self.counts[value as usize] += 1;
        } else if !value.is_nan() {
            self.present += 1;
            self.sum += value;
            self.fractional |= value != value as i64 as f64;
            let (low, high) = self.range.unwrap_or((value, value));
            self.range = Some((if value < low { value } else { low }, if value > high { value } else { high }));
        }
    }

    pub(super) fn mean(&self) -> f64 {
        self.sum / self.present.max(1) as f64
    }
}
