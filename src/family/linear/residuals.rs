//! From a row's partial scores to its cotangent d and its loss, in whole numbers.
//!
//! Values go position by position, with one for each score, and are numbered over the whole table.

use std::ops::Range;
use std::sync::Arc;

use base::node::NodeId;
use base::random::Dither;
use table::RowOrder;

use super::grid::{COTANGENT_LIMIT, Grid, SCORE_LIMIT, numbers};
use crate::family::Supervision;
use crate::objective::{LossGrid, LossPoint, RowWeights};

/// The table of the loss has its logits 1/64 apart, up to this size.
const TABLE_BITS: u32 = 6;
const TABLE_LIMIT: i32 = 32 << TABLE_BITS;
/// The largest loss in the table is rounded to this.
const LOSS_LIMIT: f64 = ((1 << LOSS_BITS) - 1) as f64;
pub(super) const LOSS_BITS: u32 = 16;

pub(super) struct Residuals {
    grid: Grid,
    order: Arc<RowOrder>,
    /// For a quadratic loss, by rank: the standardised amount on the grid.
    amounts: Vec<i32>,
    weights: RowWeights,
    /// For any other loss.
    table: Option<Table>,
    dither: Dither,
}

struct Table {
    loss: LossGrid,
    /// What a gradient and a loss are multiplied by before they are rounded.
    gradient_scale: f64,
    loss_scale: f64,
}

impl Residuals {
    pub(super) fn new(
        supervision: &Supervision<'_>,
        training: &[u32],
        order: Arc<RowOrder>,
        grid: Grid,
        seed: u64,
    ) -> Self {
        let Supervision { labels, target, validation, .. } = *supervision;
        let by_rank = RowOrder::new(training, labels.values.len());
        let weights = RowWeights::new(labels, [training, validation], &by_rank, seed);
        let dither = Dither::new(seed, "residuals");
        if !target.loss().is_quadratic {
            let margins = (-TABLE_LIMIT..=TABLE_LIMIT).map(|point| f64::from(point) / f64::from(1 << TABLE_BITS));
            let loss = LossGrid::new(target, supervision.training_labels(training), &by_rank.rows, margins.collect());
            let gradient_scale = f64::from(COTANGENT_LIMIT) / (loss.largest.gradient * weights.heaviest);
            let loss_scale = LOSS_LIMIT / (loss.largest.loss * weights.heaviest);
            return Self {
                grid,
                order,
                amounts: Vec::new(),
                weights,
                table: Some(Table { loss, gradient_scale, loss_scale }),
                dither,
            };
        }
        let (deviation, mean) = target.margin_scale(None);
        let unit = deviation / grid.point_unit();
        let centred = |row: u32| (labels.values[row as usize] - mean) / unit;
        // Training labels count in full. One wild label among the validation rows must not choose the penalty.
        let largest = training
            .iter()
            .map(|&row| centred(row).abs())
            .fold(f64::from(SCORE_LIMIT) * grid.point_unit(), base::order::larger);
        let points = grid.points();
        let on_grid =
            |&row: &u32| (centred(row).clamp(-largest, largest).round() as i32).clamp(points.start, points.end);
        Self { grid, order, amounts: by_rank.rows.iter().map(on_grid).collect(), weights, table: None, dither }
    }

    /// By score: where the intercept starts.
    pub(super) fn first_scores(&self) -> &[f64] {
        self.table.as_ref().map_or(&[0.0], |table| &table.loss.start.margins)
    }

    /// By score: what is added to the intercept after training.
    pub(super) fn shifts(&self) -> &[f64] {
        self.table.as_ref().map_or(&[0.0], |table| &table.loss.start.shifts)
    }

    /// Parties read d on a public scale, so the loss that they see is the true one times this. Weights and label noise
    /// change it.
    pub(super) fn loss_factor(&self) -> f64 {
        self.table
            .as_ref()
            .map_or(1.0 / self.weights.heaviest, |table| table.gradient_scale / f64::from(COTANGENT_LIMIT))
    }

    /// The coordinator's own partial scores at some `positions`, as the start of each row's total.
    pub(super) fn own_points(&self, positions: Range<usize>, values: &[f64]) -> Vec<i32> {
        let numbers = numbers(&self.order, positions, self.first_scores().len());
        if self.table.is_none() {
            return self.grid.round(NodeId::COORDINATOR, numbers, values);
        }
        let limit = f64::from(4 * TABLE_LIMIT);
        let point = |(number, value): (usize, &f64)| {
            Dither::round((value * f64::from(1 << TABLE_BITS)).clamp(-limit, limit), self.dither.word(number) as u16)
        };
        numbers.zip(values).map(point).collect()
    }

    /// What one point of a worker's grid adds to a total.
    pub(super) fn worker_step(&self) -> i32 {
        if self.table.is_some() { 1 << (TABLE_BITS - self.grid.bits) } else { 1 }
    }

    /// The entry for value `number` at a total, its row's weight, and its dither.
    #[inline(always)]
    fn entry(&self, table: &Table, number: usize, total: i32) -> (LossPoint, f64, u16) {
        let scores = table.loss.start.margins.len();
        let point = (total.clamp(-TABLE_LIMIT, TABLE_LIMIT) + TABLE_LIMIT) as usize;
        let (rank, score) = (self.order.rank(number / scores), number % scores);
        let (entry, weight) = table.loss.entry(rank, score, point);
        (entry, weight * self.weights.at(rank), (self.dither.word(rank * scores + score) >> 16) as u16)
    }

    /// For amounts: by how much a total misses the label.
    #[inline]
    pub(super) fn error(&self, position: usize, total: i32) -> i32 {
        total - self.amounts[self.order.rank(position)]
    }

    /// For amounts: how many times a row's error counts.
    #[inline]
    pub(super) fn count(&self, position: usize) -> u8 {
        self.weights.whole(self.order.rank(position), self.grid.weight_bits)
    }

    /// The same in training, where a slot that does not train counts for nothing.
    #[inline]
    pub(super) fn count_in_training(&self, position: usize) -> u8 {
        self.count(position) * u8::from(self.order.trains(position))
    }

    #[inline(always)]
    pub(super) fn cotangent(&self, number: usize, total: i32) -> i32 {
        let Some(table) = &self.table else {
            return self.error(number, total).wrapping_mul(self.count_in_training(number).into());
        };
        let (entry, weight, dither) = self.entry(table, number, total);
        let trains = self.order.trains(number / table.loss.start.margins.len());
        Dither::round(entry.gradient * (weight * f64::from(trains)) * table.gradient_scale, dither)
    }

    #[inline(always)]
    pub(super) fn loss(&self, number: usize, total: i32) -> u64 {
        let Some(table) = &self.table else {
            return u64::from(self.error(number, total).unsigned_abs()).pow(2).wrapping_mul(self.count(number).into());
        };
        let (entry, weight, dither) = self.entry(table, number, total);
        Dither::round(entry.loss * weight * table.loss_scale, dither) as u64
    }

    /// A total as the loss that people know: cross-entropy, or half the squared error of the standardised amount.
    pub(super) fn mean_loss(&self, total: u64, rows: usize) -> f64 {
        let (unit, count) = (self.grid.point_unit(), self.weights.whole_unit(self.grid.weight_bits));
        total as f64 / self.table.as_ref().map_or(2.0 * unit * unit * count, |table| table.loss_scale) / rows as f64
    }
}
