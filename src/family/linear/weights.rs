//! One party's weights, and its partial scores.

use std::ops::Range;

use table::{NUMBER_UNIT, Quantized, QuantizedColumn};

/// The terms of a worker's final score are whole numbers of this. Exact ones would tell far more of its row.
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

    /// For one score: by how much the rounded scores of the training rows fall short, on average. The grid follows the
    /// labels' deviation, so under a heavy tail that can be several percent of their mean.
    pub(super) fn rounding_loss(&self, table: &Quantized) -> f64 {
        let fitted = table.fitted();
        let total = |scores: Vec<f64>| fitted.iter().map(|&position| scores[position as usize]).sum::<f64>();
        (total(self.scores(table, 0..table.training)) - total(self.rounded_scores(table, 0..table.training)))
            / fitted.len() as f64
    }

    fn sums(&self, table: &Quantized, positions: Range<usize>, round: impl Fn(f64) -> f64) -> Vec<f64> {
        let (count, mut weights) = (self.offsets.len(), &self.values[..]);
        let (mut all, mut sums) = (vec![0.0; positions.len() * count], Vec::new());
        for (score, &offset) in self.offsets.iter().enumerate() {
            sums.clear();
            sums.resize(positions.len(), round(offset));
            for column in &table.columns {
                let own = weights.split_off(..column.inputs()).expect("each input has a weight");
                add_column(column, own, positions.clone(), &round, &mut sums);
            }
            table.absent_among(positions.clone()).for_each(|at| sums[at] = 0.0);
            all.iter_mut().skip(score).step_by(count).zip(&sums).for_each(|(place, &sum)| *place = sum);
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

/// By input: a bin's share of the training rows. Numbers are centred already, so theirs is zero.
pub(super) fn means(table: &Quantized) -> Vec<f64> {
    let fitted = table.fitted();
    let mut means = Vec::new();
    for column in &table.columns {
        let mut counts = vec![0_u32; column.inputs()];
        if let QuantizedColumn::Bins { bins, .. } = column {
            fitted.iter().for_each(|&position| counts[usize::from(bins[position as usize])] += 1);
        }
        means.extend(counts.into_iter().map(|count| f64::from(count) / fitted.len() as f64));
    }
    means
}

/// The loss's gradient in centred weights, by score and then by input. `sums` are Xᵀd, by input and then by score, and
/// a cotangent of 1 is `unit` in d.
pub(super) fn gradient(table: &Quantized, means: &[f64], sums: &[i64], scores: usize, unit: f64) -> Vec<f64> {
    let mut gradient = Vec::with_capacity(sums.len());
    for score in 0..scores {
        let mut first = 0;
        for column in &table.columns {
            let inputs = first..first + column.inputs();
            first = inputs.end;
            let sum = |input: usize| sums[input * scores + score] as f64 / unit;
            if let QuantizedColumn::Numbers(_) = column {
                gradient.push(sum(inputs.start) / NUMBER_UNIT);
                continue;
            }
            // Every training row that the party holds is in one bin, so their sums add up to that of d over those.
            let total: f64 = inputs.clone().map(sum).sum();
            gradient.extend(inputs.map(|input| sum(input) - means[input] * total));
        }
    }
    gradient
}
