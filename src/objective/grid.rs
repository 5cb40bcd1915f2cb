//! Any loss on a grid of margins, which is how trees and linear models can take it from a score that is held in shares.

use super::interface::{LossPoint, Start};
use super::{Target, TrainingLabels};

pub(crate) struct LossGrid {
    pub(crate) start: Start,
    /// The largest size of each figure on the grid, in a row of the heaviest class.
    pub(crate) largest: LossPoint,
    /// By rank: the class, or the amount.
    labels: Vec<f64>,
    entries: Entries,
}

enum Entries {
    /// By point: for a row of another class, and for one of the score's own. The first score is about `first_class`.
    ByClass { table: Vec<[LossPoint; 2]>, first_class: usize },
    /// Amounts are too many to list, so each entry is computed when it is asked for.
    ByAmount { target: Target, margins: Vec<f64> },
}

impl LossGrid {
    /// `order` has the row at each rank.
    pub(crate) fn new(target: &Target, given: TrainingLabels<'_>, order: &[u32], margins: Vec<f64>) -> Self {
        let labels = Vec::from_iter(order.iter().map(|&row| given.labels.values[row as usize]));
        let start = target.start(given);
        let extremes = match target.classes() {
            [] => [labels.iter().copied().min_by(f64::total_cmp), labels.iter().copied().max_by(f64::total_cmp)]
                .map(Option::unwrap_or_default),
            _ => [0.0, 1.0],
        };
        let table =
            Vec::from_iter(margins.iter().map(|&margin| extremes.map(|label| target.at(label, margin, given.kept))));
        let heaviest = start.class_weights.iter().copied().max_by(f64::total_cmp).unwrap_or(1.0);
        let largest = |of: fn(&LossPoint) -> f64| {
            let sizes = table.as_flattened().iter().map(|point| of(point).abs());
            sizes.max_by(f64::total_cmp).expect("the grid has points") * heaviest
        };
        let largest = LossPoint {
            loss: largest(|it| it.loss),
            gradient: largest(|it| it.gradient),
            hessian: largest(|it| it.hessian),
        };
        let entries = match target.classes().len() {
            0 => Entries::ByAmount { target: target.clone(), margins },
            classes => Entries::ByClass { table, first_class: classes - start.margins.len() },
        };
        Self { start, largest, labels, entries }
    }

    /// A row's loss in one `score` at a `point` of the grid, and the weight of its class.
    ///
    /// A lookup asks for every point of a row. Only when this and its callers are inlined is the row's own part done once.
    #[inline(always)]
    pub(crate) fn entry(&self, rank: usize, score: usize, point: usize) -> (LossPoint, f64) {
        match &self.entries {
            Entries::ByClass { table, first_class } => {
                let class = self.labels[rank] as u32 as usize;
                (table[point][usize::from(class == first_class + score)], self.start.class_weights[class])
            }
            Entries::ByAmount { target, margins } => (target.at(self.labels[rank], margins[point], 1.0), 1.0),
        }
    }
}
