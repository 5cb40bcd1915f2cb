//! Any loss on a grid of margins, which is how trees and linear models can take it from a score that is held in shares.

use base::order::{larger, smaller};

use super::interface::{LossPoint, Start};
use super::{Target, TrainingLabels};

/// An amount's figures have no bound. So each is cut at so many times its largest in a training row at the start.
const ROOM: LossPoint = LossPoint { loss: 4.0, gradient: 2.0, hessian: 8.0, amount: 1000.0 };
/// The gradient also has room for a prediction of so many times the mean.
const GRADIENT_ROOM: f64 = 16.0;

pub(crate) struct LossGrid {
    pub(crate) start: Start,
    /// The largest size of each figure.
    pub(crate) largest: LossPoint,
    /// That of an average training row, at the start.
    pub(crate) first_hessian: f64,
    /// For an amount: what the training rows' predicted amounts should add up to, with their weights.
    pub(crate) training_total: Option<f64>,
    /// By point. For classes: a row of another class, and one of the score's own. For amounts: the two parts of [`AmountRow`].
    table: Vec<[LossPoint; 2]>,
    rows: Rows,
}

/// By rank.
enum Rows {
    /// The first score is about `first_class`.
    Classes {
        classes: Vec<u16>,
        first_class: usize,
    },
    Amounts(Vec<AmountRow>),
}

/// Each figure is `weight` times that for a label of zero, plus `label` times what the mean label adds to that.
#[derive(Clone, Copy, Default)]
struct AmountRow {
    weight: f64,
    label: f64,
    /// The loss of a perfect prediction.
    least_loss: f64,
    exposure: f64,
}

impl AmountRow {
    #[inline(always)]
    fn at(self, [zero, slope]: &[LossPoint; 2]) -> LossPoint {
        LossPoint {
            loss: self.weight * zero.loss + self.label * slope.loss - self.least_loss,
            gradient: self.weight * zero.gradient + self.label * slope.gradient,
            hessian: self.weight * zero.hessian,
            amount: self.exposure * zero.amount,
        }
    }
}

impl LossPoint {
    #[inline(always)]
    fn with(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            loss: combine(self.loss, other.loss),
            gradient: combine(self.gradient, other.gradient),
            hessian: combine(self.hessian, other.hessian),
            amount: combine(self.amount, other.amount),
        }
    }

    fn largest_of(points: impl Iterator<Item = Self>) -> Self {
        points.fold(Self::default(), |all, point| all.with(point, |all, figure| larger(all, figure.abs())))
    }
}

/// One score of one row.
#[derive(Clone, Copy)]
pub(crate) struct RowLoss<'a> {
    grid: &'a LossGrid,
    /// For classes: whether it has the score's own, and its class's weight.
    class: Option<(bool, f64)>,
    amount: AmountRow,
}

impl RowLoss<'_> {
    /// Its figures at a `point` of the grid.
    #[inline(always)]
    pub(crate) fn at(self, point: usize) -> LossPoint {
        let LossGrid { table, largest, .. } = self.grid;
        match self.class {
            Some((is_own, weight)) => table[point][usize::from(is_own)].with(*largest, |figure, _| figure * weight),
            None => {
                let cut =
                    self.amount.at(&table[point]).with(*largest, |figure, most| larger(smaller(figure, most), -most));
                LossPoint { loss: larger(cut.loss, 0.0), ..cut }
            }
        }
    }
}

impl LossGrid {
    /// `order` has the row at each rank, and begins with the training rows.
    pub(crate) fn new(target: &Target, given: TrainingLabels<'_>, order: &[u32], margins: Vec<f64>) -> Self {
        if target.classes().is_empty() {
            return Self::of_amounts(target, given, order, margins);
        }
        let start = target.start(given);
        let table =
            Vec::from_iter(margins.iter().map(|&margin| [0.0, 1.0].map(|label| target.at(label, margin, given.kept))));
        let heaviest = start.class_weights.iter().copied().fold(0.0, larger);
        let largest = LossPoint::largest_of(table.as_flattened().iter().copied());
        let hessians = start.margins.iter().map(|&margin| target.at(0.0, margin, given.kept).hessian);
        Self {
            largest: largest.with(largest, |figure, _| figure * heaviest),
            first_hessian: hessians.sum::<f64>() / start.margins.len() as f64,
            training_total: None,
            table,
            rows: Rows::Classes {
                classes: order.iter().map(|&row| given.labels.values[row as usize] as u16).collect(),
                first_class: target.classes().len() - start.margins.len(),
            },
            start,
        }
    }

    /// An exposure is an offset of the margin. That comes to the same as a label of the rate, with a weight that follows the exposure.
    fn of_amounts(target: &Target, given: TrainingLabels<'_>, order: &[u32], margins: Vec<f64>) -> Self {
        let TrainingLabels { labels, training, .. } = given;
        let mean = target.predictions(vec![0.0])[0];
        let parts = |margin: f64| {
            let [zero, of_mean] = [0.0, mean].map(|label| target.at(label, margin, 1.0));
            [zero, of_mean.with(zero, |of_mean, zero| of_mean - zero)]
        };
        let usual = labels.mean_exposure(training);
        let row = |&row: &u32| {
            let (exposure, rate) = (labels.exposure(row) / usual, labels.rate(row));
            let weight = target.weight_of_exposure(exposure);
            AmountRow { weight, label: weight * rate / mean, least_loss: weight * target.least_loss(rate), exposure }
        };
        let rows = Vec::from_iter(order.iter().map(row));
        let first = parts(0.0);
        let at_start = || rows[..training.len()].iter().map(|row| row.at(&first));
        let mut largest = LossPoint::largest_of(at_start()).with(ROOM, |figure, room| figure * room);
        let first_hessian = at_start().map(|point| point.hessian).sum::<f64>() / training.len() as f64;
        largest.gradient = larger(largest.gradient, GRADIENT_ROOM * first_hessian);
        let total: f64 = training.iter().map(|&row| labels.row_weight(row) * labels.values[row as usize]).sum();
        Self {
            start: target.start(given),
            largest,
            first_hessian,
            training_total: Some(total / (mean * usual)),
            table: margins.into_iter().map(parts).collect(),
            rows: Rows::Amounts(rows),
        }
    }

    #[inline(always)]
    pub(crate) fn row(&self, rank: usize, score: usize) -> RowLoss<'_> {
        match &self.rows {
            Rows::Classes { classes, first_class } => {
                let class = usize::from(classes[rank]);
                let class = Some((class == first_class + score, self.start.class_weights[class]));
                RowLoss { grid: self, class, amount: AmountRow::default() }
            }
            Rows::Amounts(rows) => RowLoss { grid: self, class: None, amount: rows[rank] },
        }
    }
}
