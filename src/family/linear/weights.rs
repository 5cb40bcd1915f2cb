//! The weights that a party holds for its own inputs, and its part of the scores.

use std::ops::Range;

use table::{NUMBER_UNIT, Quantized, QuantizedColumn};

/// The terms of a worker that holds its own weights are whole numbers of this. Exact ones would tell far more of its row.
const TERM_UNIT: f64 = 1.0 / 512.0;

/// A partial score is the sum of the inputs' weights, times the numbers among them, plus an offset.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    /// By score and then by input.
    pub(super) values: Vec<f64>,
    /// By score.
    pub(super) offsets: Vec<f64>,
}

impl Weights {
    /// The offsets take off each input's training mean, given in `means`, so that partial scores stay near zero.
    pub(super) fn centred(values: Vec<f64>, means: &[f64], scores: usize) -> Self {
        let offset =
            |score: usize| -values[score * means.len()..].iter().zip(means).map(|(w, mean)| w * mean).sum::<f64>();
        Self { offsets: (0..scores).map(offset).collect(), values }
    }

    /// Row by row. Each score adds its columns in order, so its bits do not depend on the other rows. A row that the
    /// party lacks has zero: the coordinator has an input for that.
    pub(super) fn scores(&self, table: &Quantized, positions: Range<usize>) -> Vec<f64> {
        self.sums(table, positions, |term| term)
    }

    /// The same, as a worker gives them for the finished model.
    pub(super) fn rounded_scores(&self, table: &Quantized, positions: Range<usize>) -> Vec<f64> {
        self.sums(table, positions, rounded)
    }

    /// In one `score`, with each term rounded.
    pub(super) fn margins(
        &self,
        table: &Quantized,
        score: usize,
        positions: Range<usize>,
        round: impl Fn(f64) -> f64,
    ) -> Vec<f64> {
        let mut weights = &self.values[score * table.inputs()..];
        let mut sums = vec![round(self.offsets[score]); positions.len()];
        for column in &table.columns {
            let own = weights.split_off(..column.inputs()).expect("each input has a weight");
            add_column(column, own, positions.clone(), &round, &mut sums);
        }
        table.absent_among(positions).for_each(|at| sums[at] = 0.0);
        sums
    }

    fn sums(&self, table: &Quantized, positions: Range<usize>, round: impl Fn(f64) -> f64) -> Vec<f64> {
        let count = self.offsets.len();
        let mut all = vec![0.0; positions.len() * count];
        for score in 0..count {
            let sums = self.margins(table, score, positions.clone(), &round);
            all.iter_mut().skip(score).step_by(count).zip(sums).for_each(|(place, sum)| *place = sum);
        }
        all
    }
}

/// Whether a worker's number is so small that sums and squares of such stay finite.
pub(super) fn is_within_limit(value: f64) -> bool {
    value.abs() < 1e100
}

/// A term as a worker gives it for the finished model.
pub(super) fn rounded(term: f64) -> f64 {
    (term / TERM_UNIT).round_ties_even() * TERM_UNIT
}

/// Adds one column's term to the sum at each of some positions.
pub(super) fn add_column(
    column: &QuantizedColumn,
    weights: &[f64],
    positions: Range<usize>,
    round: impl Fn(f64) -> f64,
    sums: &mut [f64],
) {
    match column {
        QuantizedColumn::Numbers(numbers) => {
            let weight = weights[0] / NUMBER_UNIT;
            sums.iter_mut()
                .zip(&numbers[positions])
                .for_each(|(sum, &number)| *sum += round(weight * f64::from(number)));
        }
        QuantizedColumn::Bins { bins, .. } => {
            let weight = |bin: u8| weights.get(usize::from(bin)).copied().unwrap_or(0.0);
            sums.iter_mut().zip(&bins[positions]).for_each(|(sum, &bin)| *sum += round(weight(bin)));
        }
    }
}
