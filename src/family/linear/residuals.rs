//! From a row's partial scores to its cotangent d and its loss, in whole numbers.
//!
//! Values go row by row, with one for each score, and are numbered over the whole table.

use base::node::NodeId;
use base::random::Dither;
use table::RowOrder;

use super::grid::{COTANGENT_LIMIT, Grid};
use crate::family::Supervision;
use crate::objective::{LossPoint, OneVsRest, RowWeights, Target};

/// The table of the loss has its logits 1/64 apart, up to this size.
const TABLE_BITS: u32 = 6;
const TABLE_LIMIT: i32 = 32 << TABLE_BITS;
/// The largest loss in the table is rounded to this.
const LOSS_LIMIT: f64 = ((1 << LOSS_BITS) - 1) as f64;
pub(super) const LOSS_BITS: u32 = 16;

pub(super) struct Residuals {
    grid: Grid,
    /// By position: the class, or the standardised amount on the grid.
    labels: Vec<i32>,
    weights: RowWeights,
    classes: Option<Classes>,
    dither: Dither,
}

struct Classes {
    loss: OneVsRest,
    table: Vec<[LossPoint; 2]>,
    /// What a slope and a loss are multiplied by before they are rounded.
    slope_scale: f64,
    loss_scale: f64,
}

impl Classes {
    fn new(loss: OneVsRest, heaviest_row: f64) -> Self {
        let table = loss.table((-TABLE_LIMIT..=TABLE_LIMIT).map(|point| f64::from(point) / f64::from(1 << TABLE_BITS)));
        let largest = |of: fn(&LossPoint) -> f64| {
            let largest = table.as_flattened().iter().map(|point| of(point).abs()).max_by(f64::total_cmp);
            largest.expect("the table has points") * loss.heaviest_weight() * heaviest_row
        };
        let (slope_scale, loss_scale) =
            (f64::from(COTANGENT_LIMIT) / largest(|point| point.slope), LOSS_LIMIT / largest(|point| point.loss));
        Self { loss, table, slope_scale, loss_scale }
    }
}

impl Residuals {
    pub(super) fn new(
        supervision: &Supervision<'_>,
        training: &[u32],
        order: &RowOrder,
        grid: Grid,
        seed: u64,
    ) -> Self {
        let Supervision { labels, target, class_weights, kept, validation, .. } = *supervision;
        let weights = RowWeights::new(labels, [training, validation], order, seed);
        let (by_position, dither) =
            (order.rows.iter().map(|&row| labels.values[row as usize]), Dither::new(seed, "residuals"));
        let Target::Amount { mean, deviation } = *target else {
            let classes = Some(Classes::new(OneVsRest::new(labels, training, class_weights, kept), weights.heaviest));
            return Self { grid, labels: by_position.map(|class| class as i32).collect(), weights, classes, dither };
        };
        let (points, unit) = (grid.points(), deviation / grid.point_unit());
        let on_grid = |amount: f64| (((amount - mean) / unit).round() as i32).clamp(points.start, points.end);
        Self { grid, labels: by_position.map(on_grid).collect(), weights, classes: None, dither }
    }

    /// By score: where the intercept starts.
    pub(super) fn first_scores(&self) -> &[f64] {
        self.classes.as_ref().map_or(&[0.0], |classes| &classes.loss.first_logits)
    }

    /// By score: what is added to the intercept after training.
    pub(super) fn shifts(&self) -> &[f64] {
        self.classes.as_ref().map_or(&[0.0], |classes| &classes.loss.shifts)
    }

    /// Parties read d on a public scale, so the loss that they see is the true one times this. Weights and label noise
    /// change it.
    pub(super) fn loss_factor(&self) -> f64 {
        self.classes
            .as_ref()
            .map_or(1.0 / self.weights.heaviest, |classes| classes.slope_scale / f64::from(COTANGENT_LIMIT))
    }

    /// The coordinator's own partial scores, numbered from `first`, as the start of each row's total.
    pub(super) fn own_points(&self, first: usize, values: &[f64]) -> Vec<i32> {
        if self.classes.is_none() {
            return self.grid.round(NodeId::COORDINATOR, first, values);
        }
        let limit = f64::from(4 * TABLE_LIMIT);
        let point = |(number, value): (usize, &f64)| {
            Dither::round((value * f64::from(1 << TABLE_BITS)).clamp(-limit, limit), self.dither.word(number) as u16)
        };
        (first..).zip(values).map(point).collect()
    }

    /// What one point of a worker's grid adds to a total.
    pub(super) fn worker_step(&self) -> i32 {
        if self.classes.is_some() { 1 << (TABLE_BITS - self.grid.bits) } else { 1 }
    }

    /// The entry for value `number` at a total, its row's weight, and its dither.
    #[inline]
    fn entry<'a>(&self, classes: &'a Classes, number: usize, total: i32) -> (&'a LossPoint, f64, u16) {
        let scores = classes.loss.first_logits.len();
        let class = self.labels[number / scores] as usize;
        let points = &classes.table[(total.clamp(-TABLE_LIMIT, TABLE_LIMIT) + TABLE_LIMIT) as usize];
        let entry = &points[usize::from(class == classes.loss.class_of(number % scores))];
        (entry, classes.loss.weights[class] * self.weights.at(number / scores), (self.dither.word(number) >> 16) as u16)
    }

    /// For amounts: by how much a total misses the label.
    #[inline]
    pub(super) fn error(&self, position: usize, total: i32) -> i32 {
        total - self.labels[position]
    }

    /// For amounts: how many times a row's error counts.
    #[inline]
    pub(super) fn count(&self, position: usize) -> u8 {
        self.weights.whole(position, self.grid.weight_bits)
    }

    #[inline]
    pub(super) fn cotangent(&self, number: usize, total: i32) -> i32 {
        let Some(classes) = &self.classes else { return self.error(number, total) * i32::from(self.count(number)) };
        let (entry, weight, dither) = self.entry(classes, number, total);
        Dither::round(entry.slope * weight * classes.slope_scale, dither)
    }

    #[inline]
    pub(super) fn loss(&self, number: usize, total: i32) -> u64 {
        let Some(classes) = &self.classes else {
            return u64::from(self.error(number, total).unsigned_abs()).pow(2) * u64::from(self.count(number));
        };
        let (entry, weight, dither) = self.entry(classes, number, total);
        Dither::round(entry.loss * weight * classes.loss_scale, dither) as u64
    }

    /// A total as the loss that people know: cross-entropy, or half the squared error of the standardised amount.
    pub(super) fn mean_loss(&self, total: u64, rows: usize) -> f64 {
        let (unit, count) = (self.grid.point_unit(), self.weights.whole_unit(self.grid.weight_bits));
        total as f64
            / self.classes.as_ref().map_or(2.0 * unit * unit * count, |classes| classes.loss_scale)
            / rows as f64
    }
}
