//! Sums over a column's training values.

use super::Table;
use super::column::Column;
use super::robust::Robust;
use super::survey::Reading;

/// One column's training values, summed in the order of the ids.
#[derive(Clone, Default)]
pub(super) struct ColumnStatistics {
    pub(super) present: usize,
    sum: f64,
    pub(super) squares: f64,
    pub(super) range: Option<(f64, f64)>,
    pub(super) fractional: bool,
    /// For text: how often each code occurs.
    pub(super) counts: Vec<usize>,
    /// What each number goes through before it is counted.
    pub(super) robust: Option<Robust>,
}

impl ColumnStatistics {
    pub(super) fn all(table: &Table, rows: &[u32], robust: Vec<Option<Robust>>) -> Vec<Self> {
        let start = |(column, robust): (&Column, _)| {
            let codes = if column.reading == Reading::Text { column.codes.len() + 1 } else { 0 };
            Self { counts: vec![0; codes], robust, ..Self::default() }
        };
        let mut all: Vec<Self> = table.columns.iter().zip(robust).map(start).collect();
        for &row in rows {
            all.iter_mut().zip(table.row(row)).for_each(|(statistics, &value)| statistics.add(value));
        }
        let means: Vec<f64> = all.iter().map(Self::mean).collect();
        for &row in rows {
            for ((statistics, mean), value) in all.iter_mut().zip(&means).zip(table.row(row)) {
                let value = statistics.prepared(*value);
                statistics.squares += if value.is_nan() { 0.0 } else { (value - mean) * (value - mean) };
            }
        }
        all
    }

    pub(super) fn prepared(&self, value: f64) -> f64 {
        self.robust.as_ref().map_or(value, |robust| robust.apply(value))
    }

    fn add(&mut self, value: f64) {
        let value = self.prepared(value);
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
