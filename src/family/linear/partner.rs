//! The weights that the coordinator holds for a worker's inputs, and what each bit of that worker's row is worth.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use table::{NUMBER_LIMIT, NUMBER_UNIT};

use super::layout::Layout;

/// A number has so many bits, with its sign.
pub(super) const NUMBER_BITS: usize = 12;
const _: () = assert!(NUMBER_LIMIT < 1 << (NUMBER_BITS - 1), "a table's numbers fit");

/// A worker's part of a score is a whole number of units. Exact terms would tell far more of its row. A unit is at most this share of
/// that part's deviation, and of 1.
const UNITS: f64 = 1024.0;
/// No part has more units than this, so it fits in shares.
const MOST_UNITS: f64 = (1 << 29) as f64;

/// The first two fields are stored under their names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PartnerWeights {
    #[serde(rename = "bins")]
    pub(super) layout: Layout,
    /// By column: whether it comes from the same one of the table as that before.
    pub(super) continues: Vec<bool>,
    /// By score and then by input. Each column's term is zero on average.
    #[serde(skip)]
    pub(super) values: Vec<f64>,
    /// By input: a bin's share of the worker's training rows.
    #[serde(skip)]
    pub(super) means: Vec<f64>,
}

impl PartnerWeights {
    pub(super) fn of_score(&self, score: usize) -> &[f64] {
        &self.values[score * self.means.len()..][..self.means.len()]
    }

    /// A power of two.
    pub(super) fn unit(&self, score: usize) -> f64 {
        let [deviation, largest] = self.layout.sum_sizes(self.of_score(score), &self.means);
        let unit = base::order::larger(deviation.clamp(1e-30, 1.0) / UNITS, 2.0 * largest / MOST_UNITS);
        libm::scalbn(1.0, libm::ilogb(unit))
    }

    /// By bit of a row: what it adds to one `score`, in whole numbers of this `unit`.
    pub(super) fn worths(&self, score: usize, unit: f64) -> Vec<i64> {
        let (weights, mut worths) = (self.of_score(score), Vec::new());
        let whole = |value: f64| (value / unit).round().clamp(-MOST_UNITS, MOST_UNITS) as i64;
        for (inputs, is_number) in self.layout.columns() {
            if !is_number {
                worths.extend(weights[inputs].iter().map(|&weight| whole(weight)));
                continue;
            }
            let each = weights[inputs.start] / NUMBER_UNIT;
            let below_sign = Vec::from_iter((0..NUMBER_BITS - 1).map(|bit| whole(each * f64::from(1 << bit))));
            // The sign's worth makes up for the others' rounding, so that their errors cancel on average.
            let sign = whole(-each) - below_sign.iter().sum::<i64>();
            worths.extend(below_sign.into_iter().chain([sign]));
        }
        worths
    }

    /// By column of the worker's table: the numbers of its columns here.
    pub(super) fn table_columns(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let groups = self.continues.chunk_by(|_, &continues| continues);
        let range = |group: &[bool]| {
            end += group.len();
            end - group.len()..end
        };
        groups.map(range).collect()
    }
}
