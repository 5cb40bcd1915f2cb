//! The choice of a split, in whole numbers. This is the specification for every level of protection.

use std::ops::{Add, Range, Sub};

use mpc::product::Scale;
use table::BinOrder;

use crate::protocol::trees::{ColumnShape, Condition};

/// The bits after the leading one that a logarithm keeps.
pub(super) const FRACTION_BITS: u32 = 5;

/// The sums of g and h over some rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub(super) g: i64,
    pub(super) h: i64,
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { g: self.g + other.g, h: self.h + other.h }
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { g: self.g - other.g, h: self.h - other.h }
    }
}

/// The sizes of the numbers in a split's score. They follow from public numbers alone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Widths {
    /// No node's totals are larger.
    pub(super) bound: Totals,
    /// The binary places of a node's G / H. Its rounding is then small beside the noise in any G.
    pub(super) places: u32,
    /// The bits of G_left − w·H_left, with its sign.
    pub(super) difference: u32,
    /// The bits of H + λ.
    pub(super) curvature: u32,
}

impl Widths {
    /// `limits` bound the mean of the training `rows`.
    pub(super) fn new(rows: usize, limits: Totals) -> Self {
        let bound = Totals { g: limits.g * rows as i64, h: limits.h * rows as i64 };
        let difference = (bound.g + rows as i64).ilog2() + 2;
        // Where g is far finer than h, it has some of those places already.
        let given = (limits.g / limits.h).ilog2().saturating_sub(6);
        let places = (rows.ilog2() / 2 + 7).saturating_sub(given).min(Scale::MOST_BITS - difference);
        Self { bound, places, difference, curvature: bound.h.ilog2() + 2 }
    }

    pub(super) fn can_hold(self, totals: Totals) -> bool {
        totals.g.abs() <= self.bound.g && (0..=self.bound.h).contains(&totals.h)
    }
}

/// For one party's splits, in units of h. Neither number is over the bound on H.
#[derive(Clone, Copy, Debug)]
pub(super) struct SplitRule {
    pub(super) penalty: i64,
    /// The least H on either side. It is at least 1.
    pub(super) least_h: i64,
    pub(super) widths: Widths,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) score: i32,
    pub(super) condition: Condition,
    pub(super) is_monotone: bool,
    pub(super) left: Totals,
}

/// 32 times the place of the leading one, plus the next five bits: 32 log₂, roughly. It is 0 at 0.
fn logarithm(value: u64) -> i32 {
    let place = value.checked_ilog2().unwrap_or(0);
    ((place << FRACTION_BITS) + (value << (63 - place) << 1 >> (64 - FRACTION_BITS)) as u32) as i32
}

/// The bins that a condition sends left. The second is that of missing values.
pub(super) fn left_bins(shape: ColumnShape, condition: Condition) -> (Range<usize>, Option<usize>) {
    let last = usize::from(condition.bin);
    let first = if shape.order == BinOrder::Unordered { last } else { 0 };
    (first..last + 1, condition.missing_left.then_some(usize::from(shape.bins) - 1))
}

impl SplitRule {
    /// w, which is G / H.
    pub(super) fn ratio(self, node: Totals) -> i64 {
        (node.g << self.widths.places).checked_div_euclid(node.h).unwrap_or(0)
    }

    pub(super) fn allows(self, node: Totals, left: Totals) -> bool {
        left.h.min(node.h - left.h) >= self.least_h
    }

    /// The first of the best `conditions` on one column, whose `histogram` has the totals of each bin.
    pub(super) fn best(
        self,
        node: Totals,
        conditions: &[Condition],
        shape: ColumnShape,
        histogram: &[Totals],
    ) -> Option<Candidate> {
        let ratio = self.ratio(node);
        let mut best = None::<Candidate>;
        // Conditions ascend, so the sum of the bins up to one goes on from the last.
        let (mut summed, mut running) = (0, Totals::default());
        for &condition in conditions {
            let (bins, missing) = left_bins(shape, condition);
            running = histogram[summed..bins.end].iter().fold(running, |sum, &bin| sum + bin);
            summed = bins.end;
            let left = if bins.start > 0 { histogram[bins.start] } else { running };
            let left = left + missing.map_or(Totals::default(), |bin| histogram[bin]);
            let direction = shape.direction_at(condition);
            let keeps_direction = direction == 0 || direction == self.direction(ratio, left);
            let score = (self.allows(node, left) && keeps_direction).then(|| self.score(node, ratio, left));
            if let Some(score) = score.filter(|&score| best.is_none_or(|best| score > best.score)) {
                best = Some(Candidate { score, condition, is_monotone: direction != 0, left });
            }
        }
        best
    }

    /// G_left − w·H_left.
    fn difference(self, ratio: i64, left: Totals) -> i64 {
        ((left.g << self.widths.places) - ratio * left.h) >> self.widths.places
    }

    /// 1 if a split raises the score from its left to its right, and otherwise -1.
    pub(super) fn direction(self, ratio: i64, left: Totals) -> i8 {
        if self.difference(ratio, left) < 0 { -1 } else { 1 }
    }

    /// Without a penalty, this is the logarithm of the usual gain, less a constant of the node.
    pub(super) fn score(self, node: Totals, ratio: i64, left: Totals) -> i32 {
        let difference = self.difference(ratio, left);
        let size = if difference < 0 { !difference } else { difference };
        let [left_h, right_h] = [left.h, node.h - left.h].map(|h| (h + self.penalty) as u64);
        2 * logarithm(size as u64) - logarithm(left_h) - logarithm(right_h)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::family::trees::plan::conditions;
    use crate::protocol::trees::Thresholds;

    #[test]
    fn the_logarithm_is_the_leading_place_and_five_more_bits() {
        assert_eq!([0, 1, 2, 3, 64, 65, 66, 127, 1 << 40].map(logarithm), [0, 0, 32, 48, 192, 192, 193, 223, 1280]);
    }

    #[test]
    fn the_best_score_is_near_the_best_exact_gain() {
        let (mut draws, rule) = (
            fastrand::Rng::with_seed(1),
            SplitRule { penalty: 0, least_h: 1, widths: Widths::new(4000, Totals { g: 31, h: 15 }) },
        );
        for order in [BinOrder::Ascending, BinOrder::AscendingThenMissing, BinOrder::Unordered].repeat(100) {
            let bins: Vec<Totals> =
                (0..9).map(|_| Totals { g: draws.i64(-9000..12_000), h: draws.i64(1..900) }).collect();
            let sum = |bins: &[Totals]| bins.iter().fold(Totals::default(), |sum, &bin| sum + bin);
            let part = |side: Totals| (side.g * side.g) as f64 / side.h as f64;
            let gain = |left: Totals| part(left) + part(sum(&bins) - left) - part(sum(&bins));
            let lefts: Vec<Totals> = match order {
                BinOrder::Unordered => bins.clone(),
                BinOrder::Ascending => (1..9).map(|end| sum(&bins[..end])).collect(),
                _ => (1..9).map(|end| sum(&bins[..end])).chain((1..8).map(|end| sum(&bins[..end]) + bins[8])).collect(),
            };
            let shape = ColumnShape::plain(9, order);
            let chosen = rule.best(sum(&bins), &conditions(0, shape, Thresholds::All, 0), shape, &bins).unwrap().left;
            assert!(lefts.contains(&chosen) && lefts.iter().all(|&left| gain(left) < 1.15 * gain(chosen)));
        }
    }
}
