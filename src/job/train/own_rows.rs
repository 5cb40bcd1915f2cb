//! The rows of the label holder's own model. It trains on all of them, even those that the joint model leaves out.

use table::Times;

use crate::job::split::{Parts, Split, TRAIN};
use crate::objective::Labels;

/// What the coordinator's table says of every row.
pub(super) struct WholeTable {
    pub(super) truth: Labels,
    pub(super) given_split: Option<Split>,
    pub(super) weights: Option<Vec<f64>>,
    pub(super) times: Option<Times>,
}

/// They are the joint model's rows, and then those that it leaves out. So a row has one number in both models.
pub(super) struct OwnRows {
    pub(super) truth: Labels,
    pub(super) parts: Parts,
    pub(super) folds: Vec<Parts>,
}

impl OwnRows {
    /// `rows` has their places in the `table`, of which the joint model has the first so many. It has this split and these folds.
    pub(super) fn new(table: WholeTable, rows: &[u32], joint: usize, parts: &Parts, folds: &[Split]) -> Self {
        let WholeTable { truth, given_split, weights, times } = table;
        let with_others = |parts: &Parts| {
            let time = |row: u32| times.as_ref().map_or(0.0, |times| times.values[rows[row as usize] as usize]);
            let latest = parts.train.iter().map(|&row| time(row)).fold(f64::NEG_INFINITY, base::order::larger);
            let trains = |&row: &u32| {
                time(row) <= latest
                    && given_split.as_ref().is_none_or(|split| split.0[rows[row as usize] as usize] == TRAIN)
            };
            let others = (joint as u32..rows.len() as u32).filter(trains);
            Parts { train: parts.train.iter().copied().chain(others).collect(), ..parts.clone() }
        };
        let parts = with_others(parts);
        let mut truth = truth.select(rows);
        if let Some(weights) = weights {
            let weights = Vec::from_iter(rows.iter().map(|&row| weights[row as usize]));
            truth.weigh(&weights, &parts.train).expect("the joint model's training rows have weight");
        }
        Self { truth, parts, folds: folds.iter().map(|fold| with_others(&fold.parts())).collect() }
    }
}
