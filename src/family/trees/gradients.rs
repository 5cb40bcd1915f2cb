//! From a row's score to its g, its h and its loss, and from a leaf's totals to its value.
//!
//! Scores are whole numbers. Under the squared error, g is the score less the label, exactly. For any other loss a score
//! counts 1/512 steps. It is rounded to a grid of 128 steps, which wraps, and held within the middle 64. The row's table
//! gives g and h at that point. Both forms suit a score that is held in shares.

use crate::family::protection::TABLE_BITS;
use std::sync::Arc;

use super::packing::Packing;
use base::random::Dither;
use table::RowOrder;

use super::split::{SplitRule, Totals, Widths};
use crate::family::protection::TableIndex;
use crate::family::{Setup, Supervision};
use crate::objective::{Loss, LossGrid, LossPoint, RowWeights};
use crate::protocol::trees::Sum;

const FINE_BITS: u32 = 9;
const STEP_UNITS: f64 = (1 << FINE_BITS) as f64;
pub(super) const INDEX: TableIndex = TableIndex { fine_bits: FINE_BITS, grid_bits: 7 };
const GRID_POINTS: i32 = 1 << INDEX.grid_bits;

/// For a loss on the grid, g has 6 signed bits and h has 4.
pub(super) const CLASS_LIMITS: Totals = Totals { g: 31, h: 15 };
/// Rounding is right on average, so a tall table does as well with fewer bits (Shi and others, "Quantized Training of
/// Gradient Boosting Decision Trees", 2022). It takes the first of these that lets one vector hold both.
const TALL_LIMITS: [Totals; 4] = [CLASS_LIMITS, Totals { g: 31, h: 7 }, Totals { g: 15, h: 7 }, Totals { g: 7, h: 3 }];
/// The root mean square of the training labels, in units of a score.
const AMOUNT_UNITS: f64 = 8192.0;
/// For amounts, h is 1 and g is bounded only on average: training lowers the sum of its squares, so the mean of its
/// size stays under [`AMOUNT_UNITS`]. This leaves twice that room.
pub(super) const AMOUNT_LIMITS: Totals = Totals { g: 2 * AMOUNT_UNITS as i64, h: 1 };
/// With weights, h is the number of times that a row's error counts.
pub(super) const WEIGHTED_AMOUNT_LIMITS: Totals = Totals { g: 63 * AMOUNT_LIMITS.g, h: 63 };
/// Where rows have weights, or their amounts a log link, light rows need finer steps. These fill a table's 16 bits.
pub(super) const WEIGHTED_LIMITS: Totals = Totals { g: 511, h: 63 };
/// The largest loss on the grid is rounded to this.
const LOSS_LIMIT: f64 = ((1 << LOSS_BITS) - 1) as f64;
pub(super) const LOSS_BITS: u32 = 16;
/// The least Hessian in a leaf of logits, and the fewest rows in one of amounts.
const LEAST_HESSIAN: f64 = 1.0;
const LEAST_ROWS: f64 = 3.0;

/// The binary places of a score under a loss on the grid. A step of a logit is a half, and that of a logarithm at most a quarter.
pub(super) fn places(loss: &Loss) -> u32 {
    FINE_BITS + 1 + u32::from(loss.has_log_link())
}

pub(super) struct Gradients {
    order: Arc<RowOrder>,
    /// For a quadratic loss, by rank: the amount in units of a score.
    amounts: Vec<i32>,
    weights: RowWeights,
    /// The most that one row adds to a node's totals.
    limits: Totals,
    /// For amounts: their weighted mean on the training rows, in units of a score.
    mean_amount: f64,
    /// For any other loss.
    table: Option<Table>,
    /// By score: where every row starts.
    pub(super) first_scores: Vec<i32>,
    /// A model's output is `unit` times its score, plus one of the [`offsets`](Self::offsets).
    pub(super) unit: f64,
    longest_move: f64,
    seed: u64,
}

struct Table {
    grid: LossGrid,
    /// What a loss, a gradient and a Hessian are multiplied by before they are rounded.
    scales: LossPoint,
}

impl Table {
    fn new(grid: LossGrid, limits: Totals, heaviest_row: f64) -> Self {
        let scales = LossPoint {
            loss: LOSS_LIMIT / (grid.largest.loss * heaviest_row),
            gradient: limits.g as f64 / (grid.largest.gradient * heaviest_row),
            hessian: limits.h as f64 / (grid.largest.hessian * heaviest_row),
            amount: LOSS_LIMIT / (grid.largest.amount * heaviest_row),
        };
        Self { grid, scales }
    }

    /// A row's entry at a grid point.
    #[inline(always)]
    fn entry(&self, rank: usize, score: usize, point: i32) -> LossPoint {
        self.grid.row(rank, score).at((point + GRID_POINTS / 2) as usize)
    }
}

/// A node's totals are at most these times the number of training rows, in size.
pub(super) fn limits(setup: &Setup) -> Totals {
    match (setup.is_weighted || setup.loss.has_log_link(), setup.loss.is_quadratic) {
        (true, true) => WEIGHTED_AMOUNT_LIMITS,
        (true, false) => WEIGHTED_LIMITS,
        (false, true) => AMOUNT_LIMITS,
        (false, false) => {
            let fits = |&limits: &Totals| Packing::new(setup.rows.training, limits).lanes() == 1;
            TALL_LIMITS.into_iter().find(fits).unwrap_or(CLASS_LIMITS)
        }
    }
}

/// A party's `min_leaf` in units of h. No row adds more than the limit of h, whatever its weight and its label. So this takes
/// as many rows as it would if all counted the same, and the worker can work it out for itself.
pub(super) fn floor(min_leaf: Option<f64>, setup: &Setup) -> i64 {
    let most = limits(setup).h as f64;
    (min_leaf.unwrap_or(0.0) / setup.loss.hessian_bound * most).round().clamp(0.0, most * setup.rows.training as f64)
        as i64
}

/// The bits of h. For amounts, a row's squared error counts a whole number of times that has as many.
pub(super) fn h_bits(limits: Totals) -> u32 {
    limits.h.ilog2() + 1
}

/// How rows are rounded for one tree, or for one score's validation loss.
pub(super) struct Rounding<'a> {
    gradients: &'a Gradients,
    dither: Dither,
    score: usize,
}

impl Rounding<'_> {
    /// The dither that is added to a row's score before its fine bits are dropped.
    #[inline]
    pub(super) fn offset(&self, position: usize) -> i32 {
        self.dither.word(self.gradients.order.rank(position)) as i32 & ((1 << FINE_BITS) - 1)
    }

    #[inline]
    fn point(&self, position: usize, score: i32) -> i32 {
        INDEX.point(score.wrapping_add(self.offset(position)))
    }

    /// For amounts: how many times a row's error counts, which is its h. A slot that does not train has none.
    #[inline]
    pub(super) fn count(&self, position: usize) -> u8 {
        let Gradients { weights, limits, order, .. } = self.gradients;
        if limits.h == 1 || !order.trains(position) {
            return order.trains(position).into();
        }
        let rank = order.rank(position);
        let share = weights.at(rank) / weights.heaviest;
        Dither::round(share * limits.h as f64, (self.dither.word(rank) >> 32) as u16) as u8
    }

    /// Unless the loss is quadratic: a row's g and h at a grid point. A slot that does not train has zeros.
    #[inline(always)]
    pub(super) fn gradient(&self, position: usize, point: i32) -> (i32, u8) {
        let table = self.gradients.table.as_ref().expect("a quadratic loss is not rounded");
        let Gradients { order, weights, .. } = self.gradients;
        let rank = order.rank(position);
        let entry = table.entry(rank, self.score, point);
        let weight = weights.at(rank) * f64::from(order.trains(position));
        let draw = self.dither.word(rank);
        let g = Dither::round(entry.gradient * weight * table.scales.gradient, (draw >> 16) as u16);
        let h = Dither::round(entry.hessian * weight * table.scales.hessian, (draw >> 32) as u16);
        (g, h as u8)
    }

    /// A row's g and h at its score.
    #[inline]
    fn at_score(&self, position: usize, score: i32) -> (i32, u8) {
        if self.gradients.table.is_some() {
            return self.gradient(position, self.point(position, score));
        }
        let count = self.count(position);
        (score.wrapping_sub(self.gradients.amount(position)).wrapping_mul(count.into()), count)
    }

    /// Unless the loss is quadratic: a row's part in a `sum`, at a grid point.
    #[inline(always)]
    pub(super) fn term(&self, sum: Sum, position: usize, point: i32) -> u16 {
        let table = self.gradients.table.as_ref().expect("a quadratic loss is not rounded");
        let rank = self.gradients.order.rank(position);
        let (entry, weight) = (table.entry(rank, self.score, point), self.gradients.weights.at(rank));
        let term = match sum {
            Sum::ValidationLoss => entry.loss * weight * table.scales.loss,
            Sum::TrainingAmount => {
                // With its dither taken off again, the margin is off by the same small amount whatever it is.
                let undithered = (STEP_UNITS / 2.0 - f64::from(self.offset(position))) * self.gradients.unit;
                entry.amount * libm::exp(undithered) * weight * table.scales.amount
            }
        };
        Dither::round(term, (self.dither.word(rank) >> 16) as u16) as u16
    }
}

impl Gradients {
    pub(super) fn new(supervision: &Supervision<'_>, setup: &Setup, seed: u64) -> Self {
        let Supervision { labels, target, validation, .. } = *supervision;
        let training = &setup.training[..];
        let order = setup.quantized().order.clone();
        let by_rank = RowOrder::new(training, labels.values.len());
        let weights = RowWeights::new(labels, [training, validation], &by_rank, seed);
        let (limits, longest_move) = (limits(setup), setup.loss.longest_move);
        if !setup.loss.is_quadratic {
            // Amounts that lie close together repay a finer grid, and no margin needs to go beyond them.
            let needed = (labels.log_reach(target, training) + 1.0) / f64::from(1 << (TABLE_BITS - 1)) / STEP_UNITS;
            let unit = base::order::smaller(1.0 / f64::from(1 << places(setup.loss)), needed);
            let margins = (-GRID_POINTS / 2..GRID_POINTS / 2).map(|point| f64::from(point) * STEP_UNITS * unit);
            let grid = LossGrid::new(target, supervision.training_labels(training), &by_rank.rows, margins.collect());
            let first_scores = grid.start.margins.iter().map(|margin| (margin / unit).round() as i32).collect();

            let table = Some(Table::new(grid, limits, weights.heaviest));
            return Self {
                order,
                amounts: Vec::new(),
                weights,
                limits,
                mean_amount: 0.0,
                table,
                first_scores,
                unit,
                longest_move,
                seed,
            };
        }
        let (deviation, mean) = target.margin_scale(None);

        let amounts = || training.iter().map(|&row| labels.values[row as usize]);
        let (low, high) = amounts().min_by(f64::total_cmp).zip(amounts().max_by(f64::total_cmp)).unwrap_or_default();
        let range = high - low;
        let variance = amounts().map(|amount| (amount - mean) * (amount - mean)).sum::<f64>() / training.len() as f64;
        // An earlier release's leaves count in a unit that follows the range. The deviation is at most half of that.
        let unit =
            if setup.began_earlier { range / 2.0 / AMOUNT_LIMITS.g as f64 } else { variance.sqrt() / AMOUNT_UNITS };
        // One wild label among the validation rows must not decide when training stops.
        let tame = |amount: f64| amount.clamp(low - range, high + range);
        let in_units = |&row: &u32| ((tame(labels.values[row as usize]) - mean) / unit).round() as i32;
        Self {
            order,
            amounts: by_rank.rows.iter().map(in_units).collect(),
            weights,
            limits,
            mean_amount: (labels.prior(training)[0] - mean) / unit,
            table: None,
            first_scores: vec![0],
            unit: unit / deviation,
            longest_move,
            seed,
        }
    }

    /// By score: what is added to the outputs of a forest with this `mean_score` on the training rows. Shrunken leaves
    /// fall short of the largest amounts, so this puts the training total right.
    pub(super) fn offsets(&self, mean_score: f64) -> Vec<f64> {
        match &self.table {
            Some(table) => table.grid.start.shifts.clone(),
            None => vec![self.unit * (self.mean_amount - mean_score)],
        }
    }

    /// Whether a few outlying amounts have made the unit so large that the central 98% of the `training` labels, though
    /// they differ, do so by only a few units.
    pub(super) fn is_coarse(&self, Supervision { labels, target, .. }: &Supervision<'_>, training: &[u32]) -> bool {
        if self.table.is_some() {
            return false;
        }
        let mut margins = Vec::from_iter(training.iter().map(|&row| target.link(labels.values[row as usize])));
        let skipped = training.len() / 100;
        let [low, high] =
            [skipped, training.len() - 1 - skipped].map(|rank| *margins.select_nth_unstable_by(rank, f64::total_cmp).1);
        low < high && high - low < 16.0 * self.unit
    }

    /// A row's amount in units of a score, or zero unless the loss is quadratic.
    #[inline]
    pub(super) fn amount(&self, position: usize) -> i32 {
        if self.table.is_some() { 0 } else { self.amounts[self.order.rank(position)] }
    }

    /// For amounts: how many times a row's squared error counts.
    pub(super) fn count(&self, position: usize) -> u8 {
        self.weights.whole(self.order.rank(position), h_bits(self.limits))
    }

    pub(super) fn for_tree(&self, tree: usize) -> Rounding<'_> {
        let (dither, score) = (Dither::new(self.seed, &format!("tree {tree}")), tree % self.first_scores.len());
        Rounding { gradients: self, dither, score }
    }

    /// Its dither stays fixed, so that rounds can be compared.
    pub(super) fn for_validation(&self, score: usize) -> Rounding<'_> {
        Rounding { gradients: self, dither: Dither::new(self.seed, &format!("validation {score}")), score }
    }

    /// The g and h of the first rows for tree number `tree`, which adds to these `scores` of theirs.
    pub(super) fn of_tree(&self, tree: usize, scores: &[i32]) -> Vec<(i32, u8)> {
        let rounding = self.for_tree(tree);
        scores.iter().enumerate().map(|(row, &score)| rounding.at_score(row, score)).collect()
    }

    /// A `sum` over some rows, as a whole number. `scores` go by score and then by position. An amount's squared
    /// error is exact.
    pub(super) fn total(&self, sum: Sum, positions: &[u32], scores: &[Vec<i32>]) -> u64 {
        let mut total = 0_u64;
        for (score, values) in scores.iter().enumerate() {
            let rounding = self.for_validation(score);
            for position in positions.iter().map(|&position| position as usize) {
                total = total.wrapping_add(match &self.table {
                    None => u64::from(values[position].abs_diff(self.amount(position)))
                        .pow(2)
                        .wrapping_mul(self.count(position).into()),
                    Some(_) => rounding.term(sum, position, rounding.point(position, values[position])).into(),
                });
            }
        }
        total
    }

    /// A total as the loss that people know: cross-entropy, or half the squared error of the standardised amount.
    pub(super) fn mean_loss(&self, total: u64, rows: usize) -> f64 {
        let scale =
            self.table.as_ref().map_or(2.0 * self.h_scale() / (self.unit * self.unit), |table| table.scales.loss);
        total as f64 / scale / rows as f64
    }

    /// Under a log link: what to add to every margin so that the training total is right, given the `total` of their amounts.
    pub(super) fn balance(&self, total: u64) -> f64 {
        let Some((observed, scale)) =
            self.table.as_ref().and_then(|it| Some((it.grid.training_total?, it.scales.amount)))
        else {
            return 0.0;
        };
        // Rounding a margin raises the mean of its power by half the variance that it adds.
        let step = STEP_UNITS * self.unit;
        libm::log(observed * scale / total.max(1) as f64) + step * step / 24.0
    }

    /// What one unit of the Hessian comes to in h.
    pub(super) fn h_scale(&self) -> f64 {
        self.table.as_ref().map_or(self.weights.whole_unit(h_bits(self.limits)), |table| table.scales.hessian)
    }

    /// A small table's root has too small a Hessian for the usual least, so an eighth of its `first` H will do. A
    /// party's own `floor`, which is in units of h, holds all the same.
    pub(super) fn split_rule(&self, widths: Widths, penalty: f64, floor: i64, first: Totals) -> SplitRule {
        let in_h = |hessian: f64| (hessian * self.h_scale()).round() as i64;
        let usual = if self.table.is_some() { in_h(LEAST_HESSIAN) } else { in_h(LEAST_ROWS) };
        let least_h = usual.min(first.h / 8).max(floor).clamp(1, widths.bound.h);
        SplitRule { penalty: in_h(penalty).min(widths.bound.h), least_h, widths }
    }

    /// Newton's step for a leaf, times the learning rate, in units of a score.
    pub(super) fn leaf(&self, totals: Totals, penalty: f64, rate: f64) -> i32 {
        let hessian = totals.h as f64 / self.h_scale() + penalty;
        let step = if hessian > 0.0 { -totals.g as f64 / hessian } else { 0.0 };
        let units = match &self.table {
            Some(table) => {
                rate * (step / table.scales.gradient).clamp(-self.longest_move, self.longest_move) / self.unit
            }
            None => rate * step / self.h_scale(),
        };
        units.round() as i32
    }
}
