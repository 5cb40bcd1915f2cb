//! A party's inputs as the coordinator knows them: by their numbers, and not by their names.

use std::ops::Range;

use base::error::Result;
use mpc::product::ENTRY_LIMIT;
use table::{NUMBER_LIMIT, NUMBER_UNIT, Quantized, QuantizedColumn};

use crate::family::protection::INPUT_LIMIT;
use crate::family::{PartySettings, Setup, shapes};
use crate::protocol::linear::InputColumn;

/// The grid of a worker's weights divides the deviation of its part into 2 to this power of steps, or more if that leaves so many bits
/// of a row's entropy hidden. A number is taken to have the last.
const LEAST_GRID_BITS: f64 = 4.0;
const HIDDEN_BITS: f64 = 14.0;
const NUMBER_ENTROPY: f64 = 8.0;

/// By column: its bins, or zero for a number.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(super) struct Layout(pub(super) Vec<u8>);

/// A node's own columns.
pub(super) fn describe(settings: &PartySettings, setup: &Setup) -> Result<Vec<InputColumn>> {
    let origins = setup.quantized().quantizer.origins();
    let continues = |place: usize| place > 0 && origins[place].0 == origins[place - 1].0;
    let shapes = shapes::of_columns(settings, setup)?.into_iter().enumerate();
    Ok(shapes.map(|(place, shape)| InputColumn { shape, continues: continues(place) }).collect())
}

/// Whether a peer can have these `columns`.
pub(super) fn are_possible(columns: &[InputColumn]) -> bool {
    let is_number = |it: &InputColumn| it.shape.bins == 0 && matches!(it.shape.direction, -1..=1);
    Layout::of(columns).inputs() <= INPUT_LIMIT
        && columns.iter().all(|it| is_number(it) || shapes::is_possible(&it.shape))
}

impl Layout {
    pub(super) fn of(columns: &[InputColumn]) -> Self {
        Self(columns.iter().map(|column| column.shape.bins).collect())
    }

    pub(super) fn of_table(table: &Quantized) -> Self {
        let bins =
            |column: &QuantizedColumn| if let QuantizedColumn::Bins { count, .. } = column { *count as u8 } else { 0 };
        Self(table.columns.iter().map(bins).collect())
    }

    /// By column: its inputs, and whether it is a number.
    pub(super) fn columns(&self) -> impl Iterator<Item = (Range<usize>, bool)> + Clone {
        self.0.iter().scan(0, |end, &bins| {
            let first = std::mem::replace(end, *end + usize::from(bins.max(1)));
            Some((first..*end, bins == 0))
        })
    }

    pub(super) fn inputs(&self) -> usize {
        self.0.iter().map(|&bins| usize::from(bins.max(1))).sum()
    }

    /// The inputs that are numbers.
    pub(super) fn numbers(&self) -> Vec<usize> {
        self.columns().filter(|(_, is_number)| *is_number).map(|(inputs, _)| inputs.start).collect()
    }

    /// The most that the squares of a row's entries add up to.
    pub(super) fn row_squares(&self) -> u64 {
        self.columns().map(|(_, is_number)| if is_number { (ENTRY_LIMIT as u64).pow(2) } else { 1 }).sum()
    }

    /// Takes each column's mean term off its bins' `weights`, so that a row in no bin is an average one. `means` are the inputs'.
    pub(super) fn centred(&self, weights: &[f64], means: &[f64]) -> Vec<f64> {
        let of_column = |(inputs, _): (Range<usize>, bool)| {
            let mean: f64 = inputs.clone().map(|input| weights[input] * means[input]).sum();
            weights[inputs].iter().map(move |weight| weight - mean)
        };
        self.columns().flat_map(of_column).collect()
    }

    /// By column, for centred `weights`: the variance of its term, and the largest size that it can have.
    pub(super) fn term_sizes(&self, weights: &[f64], means: &[f64]) -> impl Iterator<Item = [f64; 2]> {
        self.columns().map(|(inputs, is_number)| {
            let largest = weights[inputs.clone()].iter().map(|weight| weight.abs()).fold(0.0, base::order::larger);
            if is_number {
                [largest * largest, largest * f64::from(NUMBER_LIMIT) / NUMBER_UNIT]
            } else {
                [inputs.map(|input| means[input] * weights[input] * weights[input]).sum(), largest]
            }
        })
    }

    /// The same for their sum: its deviation if the columns were independent, and its largest size.
    pub(super) fn sum_sizes(&self, weights: &[f64], means: &[f64]) -> [f64; 2] {
        let [variance, largest] =
            self.term_sizes(weights, means).fold([0.0; 2], |all, one| [all[0] + one[0], all[1] + one[1]]);
        [variance.sqrt(), largest]
    }

    /// Rounds the `weights` of a worker's bins, so that many sets of bins have one total. The coordinator could otherwise read a
    /// narrow row out of its score. The more that rows differ, the finer the grid can be.
    pub(super) fn coarsen(&self, weights: &mut [f64], means: &[f64]) {
        let of_bins =
            |shares: &[f64]| shares.iter().filter(|&&share| share > 0.0).map(|share| -share * libm::log2(*share)).sum();
        let entropy: f64 = self
            .columns()
            .map(|(inputs, is_number)| if is_number { NUMBER_ENTROPY } else { of_bins(&means[inputs]) })
            .sum();
        let bits = base::order::larger(entropy - HIDDEN_BITS, LEAST_GRID_BITS);
        let [deviation, _] = self.sum_sizes(&self.centred(weights, means), means);
        let step = libm::scalbn(1.0, libm::ilogb(base::order::larger(deviation * libm::exp2(-bits), 1e-30)));
        for (inputs, _) in self.columns().filter(|(_, is_number)| !is_number) {
            weights[inputs].iter_mut().for_each(|weight| *weight = (*weight / step).round() * step);
        }
    }

    /// Some `weights` as whole numbers, whose products with a row's entries count this `unit`.
    pub(super) fn whole(&self, weights: &[f64], unit: f64) -> Vec<i64> {
        let of_column = |(inputs, is_number): (Range<usize>, bool)| {
            let unit = if is_number { unit * NUMBER_UNIT } else { unit };
            weights[inputs].iter().map(move |weight| (weight / unit).round() as i64)
        };
        self.columns().flat_map(of_column).collect()
    }

    /// Whether some `sums` can be Xᵀd for one score, where none is larger than the `bound`. Every column of bins gives the same total.
    pub(super) fn can_have(&self, sums: &[i64], bound: u64) -> bool {
        let mut totals =
            self.columns().filter(|(_, is_number)| !is_number).map(|(inputs, _)| sums[inputs].iter().sum::<i64>());
        sums.iter().all(|sum| sum.unsigned_abs() <= bound)
            && totals.next().is_none_or(|first| totals.all(|total| total == first))
    }

    /// The loss's gradient in the weights before they are centred. `sums` are Xᵀd, in which a cotangent of 1 is `unit`.
    pub(super) fn gradient(&self, sums: &[i64], means: &[f64], unit: f64) -> Vec<f64> {
        let of_column = |(inputs, is_number): (Range<usize>, bool)| {
            // Every training row that the party holds is in one bin, so their sums add up to that of d over those.
            let total: i64 = sums[inputs.clone()].iter().sum();
            let unit = if is_number { unit * NUMBER_UNIT } else { unit };
            inputs.map(move |input| (sums[input] as f64 - means[input] * total as f64) / unit)
        };
        self.columns().flat_map(of_column).collect()
    }
}
