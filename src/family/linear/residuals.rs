//! From the parties' parts of a row's score to its cotangent d and its loss, in whole numbers.
//!
//! The workers' part is a whole number. Under the squared error, the coordinator adds its own and takes off the label, and dropping
//! the fine bits leaves the error. For any other loss, dropping them leaves an index, and the row's table gives the figure there.

use std::ops::Range;
use std::sync::Arc;

use base::order::larger;
use base::random::Dither;
use table::RowOrder;

use super::grid::Grid;
use crate::family::Supervision;
use crate::objective::{LossGrid, RowWeights};

/// The table of the loss has so many points to a unit of the margin, up to a margin of 32.
const POINTS: i32 = 64;
const LAST_POINT: i32 = 32 * POINTS;
/// A step of a row's table spans at most so many of them, so the workers' part of a margin is held within ±16.
pub(super) const LONGEST_STEP: i32 = POINTS / 2;
/// A row's table reaches so many of that part's deviations, and this much further.
const DEVIATIONS: f64 = 5.0;
const FURTHER: f64 = 1.0;
/// A validation row's standardised amount is held within this size, or that of the training rows.
const AMOUNT_LIMIT: f64 = 16.0;
/// The bits of a row's part in a sum.
pub(super) const SUM_BITS: u32 = 16;

/// What is wanted of each row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Figure {
    /// Of a training row.
    Cotangent,
    /// Of a validation row.
    Loss,
    /// A training row's predicted amount.
    Amount,
}

pub(super) struct Residuals {
    pub(super) grid: Grid,
    order: Arc<RowOrder>,
    /// By position.
    is_validation: Vec<bool>,
    /// For a quadratic loss, by rank: the standardised amount.
    amounts: Vec<f64>,
    weights: RowWeights,
    /// For any other loss.
    table: Option<LossGrid>,
    dither: Dither,
}

/// The coordinator's side of one score, at some positions.
pub(super) struct OwnPart {
    score: usize,
    first: usize,
    /// By row: what it adds to the workers' part.
    pub(super) added: Vec<i64>,
    /// By row: the point of the loss's table for the index zero. Each index lies a `step` further.
    points: Vec<i32>,
    step: i32,
}

/// The step of a row's table for a workers' part with this deviation and largest size. Zero if there is no such part.
pub(super) fn step_for([deviation, largest]: [f64; 2]) -> i32 {
    let reach = base::order::smaller(largest, FURTHER + DEVIATIONS * deviation);
    let points = (reach * f64::from(POINTS) / 31.0).ceil().clamp(0.0, LONGEST_STEP.into()) as u32;
    if points == 0 { 0 } else { points.next_power_of_two() as i32 }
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
        let (is_validation, dither) = (order.marks(validation), Dither::new(seed, "residuals"));
        let mut residuals = Self { grid, order, is_validation, amounts: Vec::new(), weights, table: None, dither };
        if grid.is_quadratic {
            let amount = |&row: &u32| target.link(labels.values[row as usize]);
            // Training labels count in full. One wild label among the validation rows must not choose the penalty.
            let largest = training.iter().map(|row| amount(row).abs()).fold(AMOUNT_LIMIT, larger);
            residuals.amounts = by_rank.rows.iter().map(|row| amount(row).clamp(-largest, largest)).collect();
        } else {
            let margins = (-LAST_POINT..=LAST_POINT).map(|point| f64::from(point) / f64::from(POINTS));
            let given = supervision.training_labels(training);
            residuals.table = Some(LossGrid::new(target, given, &by_rank.rows, margins.collect()));
        }
        residuals
    }

    /// By score: where the intercept starts.
    pub(super) fn first_scores(&self) -> &[f64] {
        self.table.as_ref().map_or(&[0.0], |table| &table.start.margins)
    }

    /// By score: what is added to the intercept after training.
    pub(super) fn shifts(&self) -> &[f64] {
        self.table.as_ref().map_or(&[0.0], |table| &table.start.shifts)
    }

    pub(super) fn table(&self) -> Option<&LossGrid> {
        self.table.as_ref()
    }

    /// What 1 of a `figure` is in its whole numbers.
    pub(super) fn unit(&self, figure: Figure) -> f64 {
        let Some(table) = &self.table else {
            let (error, count) = (f64::from(1 << self.grid.bits), self.weights.whole_unit(self.grid.weight_bits));
            return count * if figure == Figure::Cotangent { error } else { 2.0 * error * error };
        };
        let (bits, largest) = match figure {
            Figure::Cotangent => (self.grid.bits - 1, table.largest.gradient),
            Figure::Loss => (SUM_BITS, table.largest.loss),
            Figure::Amount => (SUM_BITS, table.largest.amount),
        };
        f64::from((1 << bits) - 1) / (largest * self.weights.heaviest)
    }

    /// What 1 in the workers' part stands for, where a row's table has this `step`.
    pub(super) fn part_unit(&self, step: i32) -> f64 {
        let coarse = if self.grid.is_quadratic {
            1.0 / f64::from(1 << self.grid.bits)
        } else {
            f64::from(step.max(1)) / f64::from(POINTS)
        };
        coarse / f64::from(1 << self.grid.fine_bits)
    }

    #[inline(always)]
    fn draw(&self, position: usize, score: usize) -> u64 {
        self.dither.word(self.order.rank(position) * self.first_scores().len() + score)
    }

    /// For its own `margins` in one `score`, at some `positions`.
    pub(super) fn own_part(&self, score: usize, positions: Range<usize>, margins: &[f64], step: i32) -> OwnPart {
        let fine = 1_i64 << self.grid.fine_bits;
        let mut part = OwnPart { score, first: positions.start, added: Vec::new(), points: Vec::new(), step };
        for (position, margin) in positions.zip(margins) {
            let draw = self.draw(position, score);
            let dither = (draw >> 32) as i64 & (fine - 1);
            if self.grid.is_quadratic {
                let error = (margin - self.amounts[self.order.rank(position)]) / self.part_unit(step);
                part.added.push((error.round() as i64).wrapping_add(dither + self.grid.error_offset() * fine));
                continue;
            }
            // The dither is taken off again, so the index is off by at most half a step.
            let point = margin * f64::from(POINTS) + (0.5 - (dither as f64 + 0.5) / fine as f64) * f64::from(step);
            let limit = f64::from(4 * LAST_POINT);
            part.points.push(Dither::round(point.clamp(-limit, limit), draw as u16));
            part.added.push(dither);
        }
        part
    }

    /// For a quadratic loss: how many times the error at a `position` counts in a `figure`.
    #[inline]
    pub(super) fn count(&self, figure: Figure, position: usize) -> u8 {
        self.weights.whole(self.order.rank(position), self.grid.weight_bits) * u8::from(self.has(figure, position))
    }

    #[inline(always)]
    fn has(&self, figure: Figure, position: usize) -> bool {
        if figure == Figure::Loss { self.is_validation[position] } else { self.order.trains(position) }
    }

    /// For any other: the table of one of `own`'s rows, which gives a `figure` for each index. `unit` is that figure's.
    #[inline(always)]
    pub(super) fn row_table(&self, (figure, unit): (Figure, f64), own: &OwnPart, row: usize) -> impl Fn(i32) -> i32 {
        let table = self.table.as_ref().expect("a quadratic loss has no table");
        let (position, score) = (own.first + row, own.score);
        let rank = self.order.rank(position);
        let scale = unit * self.weights.at(rank) * f64::from(self.has(figure, position));
        let dither = (self.draw(position, score) >> 16) as u16;
        let (of_row, centre, step) = (table.row(rank, score), own.points[row], own.step);
        move |index: i32| {
            let entry = of_row.at(((centre + index * step).clamp(-LAST_POINT, LAST_POINT) + LAST_POINT) as usize);
            let value = match figure {
                Figure::Cotangent => entry.gradient,
                Figure::Loss => entry.loss,
                Figure::Amount => entry.amount,
            };
            Dither::round(value * scale, dither)
        }
    }

    /// In the clear: a `figure` for each of `own`'s rows, given the workers' `parts`.
    pub(super) fn figures(&self, figure: Figure, own: &OwnPart, parts: &[i64]) -> Vec<i64> {
        let (grid, unit) = (self.grid, self.unit(figure));
        let of_row = |(row, (added, part)): (usize, (&i64, &i64))| {
            let total = added.wrapping_add(*part);
            if !grid.is_quadratic {
                return self.row_table((figure, unit), own, row)(grid.index().point(total as i32)).into();
            }
            let error = ((total & ((1 << grid.part_bits()) - 1)) >> grid.fine_bits) - grid.error_offset();
            let counted = error * i64::from(self.count(figure, own.first + row));
            if figure == Figure::Cotangent { counted } else { counted.wrapping_mul(error) }
        };
        own.added.iter().zip(parts).enumerate().map(of_row).collect()
    }
}

impl Figure {
    /// The positions whose rows may have it.
    pub(super) fn positions(self, order: &RowOrder) -> Range<usize> {
        if self == Self::Loss { order.held_out() } else { 0..order.training() }
    }
}
