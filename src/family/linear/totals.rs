//! What the training rows in each bin of a scorecard add up to, for its table of points.

use base::error::Result;
use table::{Quantized, QuantizedColumn};

use super::parties::PartyInputs;
use super::protection::Protection;
use crate::family::plain::BinTotals;
use crate::family::{Setup, Supervision};
use crate::protocol::channels::Channels;

pub(super) struct RowTotals {
    /// These go by training row, so that sums owe nothing to the slots: its position, and what it adds to each of a bin's totals.
    positions: Vec<u32>,
    values: [Vec<f64>; 3],
    /// The positions that may have a training row.
    length: usize,
}

impl RowTotals {
    pub(super) fn new(setup: &Setup, supervision: &Supervision<'_>) -> Self {
        let (table, labels) = (setup.quantized(), supervision.labels);
        let mut totals = [const { Vec::new() }; 3];
        for &row in setup.training.iter() {
            let label = labels.values[row as usize];
            let outcome =
                if labels.classes.is_some() { f64::from(label as usize == supervision.positive) } else { label };
            let values = [1.0, labels.row_weight(row) * labels.exposure(row), labels.row_weight(row) * outcome];
            totals.iter_mut().zip(values).for_each(|(total, value)| total.push(value));
        }
        Self { positions: table.order.training_positions(), values: totals, length: table.training }
    }

    /// How many products a worker's bins take. Where every row counts the same, the count is the weight.
    pub(super) fn products(&self) -> u64 {
        2 + u64::from(self.values[0] != self.values[1])
    }

    /// By input of the coordinator's own `table`.
    pub(super) fn of_own(&self, table: &Quantized) -> Vec<BinTotals> {
        let of_column = |column: &QuantizedColumn| {
            let mut totals = vec![[0.0; 3]; column.inputs() + 1];
            if let QuantizedColumn::Bins { bins, .. } = column {
                for (kind, values) in self.values.iter().enumerate() {
                    self.positions
                        .iter()
                        .zip(values)
                        .for_each(|(&at, value)| totals[usize::from(bins[at as usize])][kind] += value);
                }
            }
            totals.into_iter().take(column.inputs()).map(BinTotals::from)
        };
        table.columns.iter().flat_map(of_column).collect()
    }

    /// By input of a `worker`'s. No sum in a product may be larger than the `bound`.
    pub(super) async fn of_worker(
        &self,
        channels: &mut Channels<'_>,
        protection: &mut dyn Protection,
        worker: &PartyInputs,
        bound: u64,
    ) -> Result<Vec<BinTotals>> {
        let mut totals = vec![[0.0; 3]; worker.inputs.len()];
        for (kind, values) in self.values.iter().enumerate() {
            if kind == 1 && self.products() == 2 {
                totals.iter_mut().for_each(|total| total[1] = total[0]);
                continue;
            }
            // A power of two keeps counts exact.
            let size = values.iter().map(|value| value.abs()).sum::<f64>() + 1e-100;
            let unit = libm::scalbn(1.0, libm::ilogb(bound as f64 / 2.0) - libm::ilogb(size) - 1);
            let mut whole = vec![0; self.length];
            self.positions
                .iter()
                .zip(values)
                .for_each(|(&at, value)| whole[at as usize] = (value * unit).round() as i64);

            let sums = protection.totals(channels, worker.node, whole).await?;
            totals.iter_mut().zip(sums).for_each(|(total, sum)| total[kind] = sum as f64 / unit);
        }
        Ok(totals.into_iter().map(BinTotals::from).collect())
    }
}
