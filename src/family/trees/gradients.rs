//! From a row's score to its g, its h and its loss, and from a leaf's totals to its value.
//!
//! A score is a whole number of 1/512 steps. It is rounded to a grid of 128 steps, which wraps, and the row's table
//! gives g and h at that point. Any loss fits this form, and so does a score that is held in shares.

use base::random::Dither;
use table::RowOrder;

use super::split::{SplitRule, Totals, Widths};
use crate::family::{Setup, Supervision};
use crate::objective::{LossPoint, OneVsRest, RowWeights, Target};

pub(super) const FINE_BITS: u32 = 9;
const STEP_UNITS: f64 = (1 << FINE_BITS) as f64;
const GRID_POINTS: i32 = 128;
const LOGIT_STEP: f64 = 0.5;
/// For classes, g has 6 signed bits and h has 4.
pub(super) const CLASS_LIMITS: Totals = Totals { g: 31, h: 15 };
/// For amounts, g is the grid point, counted from the label, and h is 1.
pub(super) const AMOUNT_LIMITS: Totals = Totals { g: GRID_POINTS as i64 / 2, h: 1 };
/// Where rows have weights, light rows need finer steps. These fill a table's 16 bits.
pub(super) const WEIGHTED_LIMITS: Totals = Totals { g: 511, h: 63 };
/// The largest loss on the grid is rounded to this.
const LOSS_LIMIT: f64 = ((1 << LOSS_BITS) - 1) as f64;
pub(super) const LOSS_BITS: u32 = 16;
/// The least curvature in a leaf of logits, and the fewest rows in one of amounts.
const LEAST_CURVATURE: f64 = 1.0;
const LEAST_ROWS: f64 = 3.0;
/// The most that a leaf moves a logit, before the learning rate.
const LARGEST_LEAF: f64 = 8.0;

pub(super) struct Gradients {
    /// By position: the class, or the amount in units of a score.
    labels: Vec<i32>,
    weights: RowWeights,
    /// The most that one row adds to a node's totals.
    limits: Totals,
    /// For amounts: the middle of the training labels' range, in units of a score.
    middle: i32,
    classes: Option<Classes>,
    /// By score: where every row starts.
    pub(super) first_scores: Vec<i32>,
    /// A model's output is `unit` times its score, plus one of `offsets`.
    pub(super) unit: f64,
    pub(super) offsets: Vec<f64>,
    seed: u64,
}

struct Classes {
    loss: OneVsRest,
    /// By grid point, from the lowest.
    table: Vec<[LossPoint; 2]>,
    /// What a loss, a slope and a curvature are multiplied by before they are rounded.
    scales: LossPoint,
}

impl Classes {
    fn new(loss: OneVsRest, limits: Totals, heaviest_row: f64) -> Self {
        let table = loss.table((-GRID_POINTS / 2..GRID_POINTS / 2).map(|point| f64::from(point) * LOGIT_STEP));
        let scale = |limit: f64, of: fn(&LossPoint) -> f64| {
            let largest = table.as_flattened().iter().map(|point| of(point).abs()).max_by(f64::total_cmp);
            limit / (largest.expect("the grid has points") * loss.heaviest_weight() * heaviest_row)
        };
        let scales = LossPoint {
            loss: scale(LOSS_LIMIT, |point| point.loss),
            slope: scale(limits.g as f64, |point| point.slope),
            curvature: scale(limits.h as f64, |point| point.curvature),
        };
        Self { loss, table, scales }
    }

    /// A row's entry at a grid point, and its class's weight.
    #[inline]
    fn entry(&self, class: i32, score: usize, point: i32) -> (&LossPoint, f64) {
        let is_class = class as usize == self.loss.class_of(score);
        (&self.table[(point + GRID_POINTS / 2) as usize][usize::from(is_class)], self.loss.weights[class as usize])
    }
}

/// The most that one row adds to a node's totals, in size.
pub(super) fn limits(setup: &Setup) -> Totals {
    match (setup.is_weighted, setup.shape.outputs) {
        (true, _) => WEIGHTED_LIMITS,
        (false, 1) => AMOUNT_LIMITS,
        (false, _) => CLASS_LIMITS,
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
    #[inline]
    pub(super) fn gradient(&self, position: usize, point: i32) -> (i16, u8) {
        let Gradients { labels, weights, limits, classes, .. } = self.gradients;
        let error = || self.gradients.error_at(position, point);
        let (slope, curvature) = match classes {
            None if *limits == AMOUNT_LIMITS => return (error() as i16, 1),
            None => {
                let share = weights.at(position) / weights.heaviest;
                (share * f64::from(error()) * limits.g as f64 / AMOUNT_LIMITS.g as f64, share * limits.h as f64)
            }
            Some(classes) => {
                let (entry, weight) = classes.entry(labels[position], self.score, point);
                let weight = weight * weights.at(position);
                (entry.slope * weight * classes.scales.slope, entry.curvature * weight * classes.scales.curvature)
            }
        };
        let draw = self.dither.word(position);
        (Dither::round(slope, (draw >> 16) as u16) as i16, Dither::round(curvature, (draw >> 32) as u16) as u8)
    }

    /// For classes: a row's loss at a grid point.
    #[inline]
    pub(super) fn loss(&self, position: usize, point: i32) -> u16 {
        let classes = self.gradients.classes.as_ref().expect("an amount's loss is not rounded");
        let (entry, weight) = classes.entry(self.gradients.labels[position], self.score, point);
        let weight = weight * self.gradients.weights.at(position);
        Dither::round(entry.loss * weight * classes.scales.loss, (self.dither.word(position) >> 16) as u16) as u16
    }
}

impl Gradients {
    pub(super) fn new(supervision: &Supervision<'_>, setup: &Setup, order: &RowOrder, seed: u64) -> Self {
        let (Supervision { labels, target, class_weights, kept, validation, .. }, training) =
            (supervision, &setup.training[..]);
        let (weights, limits) = (RowWeights::new(labels, [training, validation], order, seed), limits(setup));
        let by_position = order.rows.iter().map(|&row| labels.values[row as usize]);
        let Target::Amount { mean, deviation } = **target else {
            let (loss, unit) = (OneVsRest::new(labels, training, class_weights, *kept), LOGIT_STEP / STEP_UNITS);
            let first_scores = loss.first_logits.iter().map(|logit| (logit / unit).round() as i32).collect();
            let (labels, offsets) = (by_position.map(|class| class as i32).collect(), loss.shifts.clone());
            let classes = Some(Classes::new(loss, limits, weights.heaviest));
            return Self { labels, weights, limits, middle: 0, classes, first_scores, unit, offsets, seed };
        };
        // The grid spans twice the training labels' range, so a score may stray half of it from either end.
        let amounts = || training.iter().map(|&row| labels.values[row as usize]);
        let (low, high) = amounts().min_by(f64::total_cmp).zip(amounts().max_by(f64::total_cmp)).unwrap_or_default();
        let (range, steps) = (high - low, f64::from(GRID_POINTS / 2));
        // One wild label among the validation rows must not decide when training stops.
        let (unit, tame) = (range / steps / STEP_UNITS, |amount: f64| amount.clamp(low - range, high + range));
        let labels = by_position.map(|amount| ((tame(amount) - mean) / unit).round() as i32).collect();
        Self {
            labels,
            weights,
            limits,
            middle: ((low + range / 2.0 - mean) / unit).round() as i32,
            classes: None,
            first_scores: vec![0],
            unit: unit / deviation,
            offsets: vec![0.0],
            seed,
        }
    }

    /// Whether a few outlying amounts have made the steps so wide that 98% of the first `rows` lie within two.
    pub(super) fn is_coarse(&self, rows: usize) -> bool {
        let mut labels = self.labels[..rows].to_vec();
        let [low, high] = [rows / 100, rows - 1 - rows / 100].map(|rank| *labels.select_nth_unstable(rank).1);
        self.classes.is_none() && high - low < 2 << FINE_BITS
    }

    /// A row's amount in units of a score, or zero for classes.
    #[inline]
    pub(super) fn amount(&self, position: usize) -> i32 {
        if self.classes.is_some() { 0 } else { self.labels[position] }
    }

    /// For amounts: the error, in steps, that a grid point stands for. Errors 128 steps apart share a point, so it is
    /// the one whose score is nearest the middle of the labels' range. It is then capped to what g can hold.
    #[inline]
    fn error_at(&self, position: usize, point: i32) -> i32 {
        let at_middle = (self.middle - self.labels[position]) >> FINE_BITS;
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
                total = total.wrapping_add(match &self.classes {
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
            self.classes.as_ref().map_or(2.0 * self.h_scale() / (self.unit * self.unit), |classes| classes.scales.loss);
        total as f64 / scale / rows as f64
    }

    /// What one unit of curvature comes to in h.
    pub(super) fn h_scale(&self) -> f64 {
        self.classes.as_ref().map_or(self.weights.whole_unit(h_bits(self.limits)), |classes| classes.scales.curvature)
    }

    /// A small table's root has too little curvature for the usual least, so an eighth of its `first` H will do. A
    /// party's own `floor` holds all the same.
    pub(super) fn split_rule(&self, widths: Widths, penalty: f64, floor: f64, first: Totals) -> SplitRule {
        let in_h = |curvature: f64| (curvature * self.h_scale()).round() as i64;
        let usual = if self.classes.is_some() { in_h(LEAST_CURVATURE) } else { in_h(LEAST_ROWS) };
        let least_h = usual.min(first.h / 8).max(in_h(floor)).clamp(1, widths.bound.h);
        SplitRule { penalty: in_h(penalty).min(widths.bound.h), least_h, widths }
    }

    /// Newton's step for a leaf, times the learning rate, in units of a score.
    pub(super) fn leaf(&self, totals: Totals, penalty: f64, rate: f64) -> i32 {
        let curvature = totals.h as f64 / self.h_scale() + penalty;
        let step = if curvature > 0.0 { -totals.g as f64 / curvature } else { 0.0 };
        let steps = match &self.classes {
            Some(classes) => (step / classes.scales.slope).clamp(-LARGEST_LEAF, LARGEST_LEAF) / LOGIT_STEP,
            None => step * self.weights.heaviest * AMOUNT_LIMITS.g as f64 / self.limits.g as f64,
        };
        (rate * steps * STEP_UNITS).round() as i32
    }
}
