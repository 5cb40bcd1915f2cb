//! From a row's score to its g, its h and its loss, and from a leaf's totals to its value.
//!
//! A score is a whole number of 1/512 steps. It is rounded to a grid of 128 steps, which wraps, and the row's table
//! gives g and h at that point. Any loss fits this form, and so does a score that is held in shares.

use base::random::Dither;
use table::RowOrder;

use super::split::{SplitRule, Totals, Widths};
use crate::family::{Setup, Supervision};
use crate::objective::{LossGrid, LossPoint, RowWeights};

pub(super) const FINE_BITS: u32 = 9;
const STEP_UNITS: f64 = (1 << FINE_BITS) as f64;
const GRID_POINTS: i32 = 128;
const LOGIT_STEP: f64 = 0.5;
/// For a loss on the grid, g has 6 signed bits and h has 4.
pub(super) const CLASS_LIMITS: Totals = Totals { g: 31, h: 15 };
/// For amounts, g is the grid point, counted from the label, and h is 1.
pub(super) const AMOUNT_LIMITS: Totals = Totals { g: GRID_POINTS as i64 / 2, h: 1 };
/// Where rows have weights, light rows need finer steps. These fill a table's 16 bits.
pub(super) const WEIGHTED_LIMITS: Totals = Totals { g: 511, h: 63 };
/// The largest loss on the grid is rounded to this.
const LOSS_LIMIT: f64 = ((1 << LOSS_BITS) - 1) as f64;
pub(super) const LOSS_BITS: u32 = 16;
/// The least Hessian in a leaf of logits, and the fewest rows in one of amounts.
const LEAST_HESSIAN: f64 = 1.0;
const LEAST_ROWS: f64 = 3.0;
/// The most that a leaf moves a logit, before the learning rate.
const LARGEST_LEAF: f64 = 8.0;

pub(super) struct Gradients {
    /// For a quadratic loss, by position: the amount in units of a score.
    amounts: Vec<i32>,
    weights: RowWeights,
    /// The most that one row adds to a node's totals.
    limits: Totals,
    /// For amounts: the middle of the training labels' range, in units of a score.
    middle: i32,
    /// For any other loss.
    table: Option<Table>,
    /// By score: where every row starts.
    pub(super) first_scores: Vec<i32>,
    /// A model's output is `unit` times its score, plus one of `offsets`.
    pub(super) unit: f64,
    pub(super) offsets: Vec<f64>,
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
        };
        Self { grid, scales }
    }

    /// A row's entry at a grid point, and its class's weight.
    #[inline(always)]
    fn entry(&self, position: usize, score: usize, point: i32) -> (LossPoint, f64) {
        self.grid.entry(position, score, (point + GRID_POINTS / 2) as usize)
    }
}

/// The most that one row adds to a node's totals, in size.
pub(super) fn limits(setup: &Setup) -> Totals {
    match (setup.is_weighted, setup.loss.is_quadratic) {
        (true, _) => WEIGHTED_LIMITS,
        (false, true) => AMOUNT_LIMITS,
        (false, false) => CLASS_LIMITS,
    }
}

/// The bits of h. For amounts, a row's squared error counts a whole number of times that has as many.
pub(super) fn h_bits(limits: Totals) -> u32 {
    limits.h.ilog2() + 1
}

/// The grid point, from −64 to 63, that so many steps wrap to.
#[inline]
pub(super) fn grid_point(steps: i32) -> i32 {
    (steps + GRID_POINTS / 2).rem_euclid(GRID_POINTS) - GRID_POINTS / 2
}

/// How rows are rounded for one tree, or for one score's validation loss.
pub(super) struct Rounding<'a> {
    gradients: &'a Gradients,
    dither: Dither,
    score: usize,
}

impl Rounding<'_> {
    /// What is added to a row's score before its fine bits are dropped: a dither, less any amount.
    #[inline]
    pub(super) fn offset(&self, position: usize) -> i32 {
        (self.dither.word(position) as i32 & ((1 << FINE_BITS) - 1)) - self.gradients.amount(position)
    }

    #[inline]
    fn point(&self, position: usize, score: i32) -> i32 {
        grid_point(score.wrapping_add(self.offset(position)) >> FINE_BITS)
    }

    /// A row's g and h at a grid point.
    #[inline(always)]
    pub(super) fn gradient(&self, position: usize, point: i32) -> (i16, u8) {
        let Gradients { weights, limits, table, .. } = self.gradients;
        let error = || self.gradients.error_at(position, point);
        let (gradient, hessian) = match table {
            None if *limits == AMOUNT_LIMITS => return (error() as i16, 1),
            None => {
                let share = weights.at(position) / weights.heaviest;
                (share * f64::from(error()) * limits.g as f64 / AMOUNT_LIMITS.g as f64, share * limits.h as f64)
            }
            Some(table) => {
                let (entry, weight) = table.entry(position, self.score, point);
                let weight = weight * weights.at(position);
                (entry.gradient * weight * table.scales.gradient, entry.hessian * weight * table.scales.hessian)
            }
        };
        let draw = self.dither.word(position);
        (Dither::round(gradient, (draw >> 16) as u16) as i16, Dither::round(hessian, (draw >> 32) as u16) as u8)
    }

    /// Unless the loss is quadratic: a row's loss at a grid point.
    #[inline(always)]
    pub(super) fn loss(&self, position: usize, point: i32) -> u16 {
        let table = self.gradients.table.as_ref().expect("a quadratic loss is not rounded");
        let (entry, weight) = table.entry(position, self.score, point);
        let weight = weight * self.gradients.weights.at(position);
        Dither::round(entry.loss * weight * table.scales.loss, (self.dither.word(position) >> 16) as u16) as u16
    }
}

impl Gradients {
    pub(super) fn new(supervision: &Supervision<'_>, setup: &Setup, order: &RowOrder, seed: u64) -> Self {
        let Supervision { labels, target, validation, .. } = *supervision;
        let training = &setup.training[..];
        let weights = RowWeights::new(labels, [training, validation], order, seed);
        let limits = limits(setup);
        if !setup.loss.is_quadratic {
            let margins = (-GRID_POINTS / 2..GRID_POINTS / 2).map(|point| f64::from(point) * LOGIT_STEP);
            let grid = LossGrid::new(target, supervision.training_labels(training), &order.rows, margins.collect());
            let unit = LOGIT_STEP / STEP_UNITS;
            let first_scores = grid.start.margins.iter().map(|margin| (margin / unit).round() as i32).collect();
            let offsets = grid.start.shifts.clone();
            let table = Some(Table::new(grid, limits, weights.heaviest));
            return Self { amounts: Vec::new(), weights, limits, middle: 0, table, first_scores, unit, offsets, seed };
        }
        let (deviation, mean) = target.margin_scale(None);
        // The grid spans twice the training labels' range, so a score may stray half of it from either end.
        let amounts = || training.iter().map(|&row| labels.values[row as usize]);
        let (low, high) = amounts().min_by(f64::total_cmp).zip(amounts().max_by(f64::total_cmp)).unwrap_or_default();
        let (range, steps) = (high - low, f64::from(GRID_POINTS / 2));
        // One wild label among the validation rows must not decide when training stops.
        let (unit, tame) = (range / steps / STEP_UNITS, |amount: f64| amount.clamp(low - range, high + range));
        let in_units = |&row: &u32| ((tame(labels.values[row as usize]) - mean) / unit).round() as i32;
        Self {
            amounts: order.rows.iter().map(in_units).collect(),
            weights,
            limits,
            middle: ((low + range / 2.0 - mean) / unit).round() as i32,
            table: None,
            first_scores: vec![0],
            unit: unit / deviation,
            offsets: vec![0.0],
            seed,
        }
    }

    /// Whether a few outlying amounts have made the steps so wide that 98% of the first `rows` lie within two.
    pub(super) fn is_coarse(&self, rows: usize) -> bool {
        let Some(mut labels) = self.amounts.get(..rows).map(Vec::from) else { return false };
        let [low, high] = [rows / 100, rows - 1 - rows / 100].map(|rank| *labels.select_nth_unstable(rank).1);
        high - low < 2 << FINE_BITS
    }

    /// A row's amount in units of a score, or zero unless the loss is quadratic.
    #[inline]
    pub(super) fn amount(&self, position: usize) -> i32 {
        if self.table.is_some() { 0 } else { self.amounts[position] }
    }

    /// For amounts: the error, in steps, that a grid point stands for. Errors 128 steps apart share a point, so it is
    /// the one whose score is nearest the middle of the labels' range. It is then capped to what g can hold.
    #[inline]
    fn error_at(&self, position: usize, point: i32) -> i32 {
        let at_middle = (self.middle - self.amounts[position]) >> FINE_BITS;
        (at_middle + grid_point(point - at_middle)).clamp(-GRID_POINTS / 2, GRID_POINTS / 2 - 1)
    }

    /// For amounts: how many times a row's squared error counts.
    pub(super) fn count(&self, position: usize) -> u8 {
        self.weights.whole(position, h_bits(self.limits))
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
    pub(super) fn of_tree(&self, tree: usize, scores: &[i32]) -> Vec<(i16, u8)> {
        let rounding = self.for_tree(tree);
        scores.iter().enumerate().map(|(row, &score)| rounding.gradient(row, rounding.point(row, score))).collect()
    }

    /// The summed loss of some rows, as a whole number. `scores` go by score and then by position. An amount's squared
    /// error is exact.
    pub(super) fn total_loss(&self, positions: &[u32], scores: &[Vec<i32>]) -> u64 {
        let mut total = 0_u64;
        for (score, values) in scores.iter().enumerate() {
            let rounding = self.for_validation(score);
            for position in positions.iter().map(|&position| position as usize) {
                total = total.wrapping_add(match &self.table {
                    None => u64::from(values[position].abs_diff(self.amount(position)))
                        .pow(2)
                        .wrapping_mul(self.count(position).into()),
                    Some(_) => rounding.loss(position, rounding.point(position, values[position])).into(),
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

    /// What one unit of the Hessian comes to in h.
    pub(super) fn h_scale(&self) -> f64 {
        self.table.as_ref().map_or(self.weights.whole_unit(h_bits(self.limits)), |table| table.scales.hessian)
    }

    /// A small table's root has too small a Hessian for the usual least, so an eighth of its `first` H will do. A
    /// party's own `floor` holds all the same.
    pub(super) fn split_rule(&self, widths: Widths, penalty: f64, floor: f64, first: Totals) -> SplitRule {
        let in_h = |hessian: f64| (hessian * self.h_scale()).round() as i64;
        let usual = if self.table.is_some() { in_h(LEAST_HESSIAN) } else { in_h(LEAST_ROWS) };
        let least_h = usual.min(first.h / 8).max(in_h(floor)).clamp(1, widths.bound.h);
        SplitRule { penalty: in_h(penalty).min(widths.bound.h), least_h, widths }
    }

    /// Newton's step for a leaf, times the learning rate, in units of a score.
    pub(super) fn leaf(&self, totals: Totals, penalty: f64, rate: f64) -> i32 {
        let hessian = totals.h as f64 / self.h_scale() + penalty;
        let step = if hessian > 0.0 { -totals.g as f64 / hessian } else { 0.0 };
        let steps = match &self.table {
            Some(table) => (step / table.scales.gradient).clamp(-LARGEST_LEAF, LARGEST_LEAF) / LOGIT_STEP,
            None => step * self.weights.heaviest * AMOUNT_LIMITS.g as f64 / self.limits.g as f64,
        };
        (rate * steps * STEP_UNITS).round() as i32
    }
}
