//! The public grid that partial scores are rounded to, and the scale of the cotangent d.

use std::ops::Range;

use base::node::NodeId;
use base::random::Dither;
use base::ranges;
use mpc::Malformed;
use mpc::product::{Load, Scale};
use table::{NUMBER_LIMIT, NUMBER_UNIT, Quantized, RowOrder};

use crate::family::Setup;
use crate::objective::Loss;

/// Partial logits are clamped to this size. The sums of errors in standardised amounts have room for this mean size,
/// for each party and once more.
pub(super) const SCORE_LIMIT: i32 = 16;
/// No standardised amount of a table within the limits is this large. Parts of one may be, but only where they cancel.
const AMOUNT_LIMIT: i32 = 1 << 14;
/// A partial logit has 128 points, a quarter apart.
const LOGIT_BITS: u32 = 2;
/// For classes, the bits of d with its sign.
pub(super) const COTANGENT_BITS: u32 = 10;
pub(super) const COTANGENT_LIMIT: i32 = (1 << (COTANGENT_BITS - 1)) - 1;
/// A partial amount has so many binary places, or as many as leave room for the sums.
const AMOUNT_BITS: u32 = 12;
/// A row's weight in regression takes half of the places, within these.
const WEIGHT_BITS: [u32; 2] = [2, 8];

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub(super) is_quadratic: bool,
    /// The binary places of a partial score.
    pub(super) bits: u32,
    /// The bits of the whole number that a row's error is multiplied by. With 1, that number is always 1.
    pub(super) weight_bits: u32,
    /// No entry of Xᵀd is larger.
    bound: u64,
    pub(super) scale: Scale,
    seed: u64,
}

impl Grid {
    /// It follows from public numbers alone.
    pub(super) fn new(loss: &Loss, is_weighted: bool, training_rows: usize, parties: usize, seed: u64) -> Self {
        // The sizes of a standardised column's numbers average at most 1, and rounding adds less than a unit.
        let (column_size, is_quadratic) = (training_rows as u64 * (NUMBER_UNIT as u64 + 1), loss.is_quadratic);
        let for_weight = |places: u32| {
            if is_quadratic && is_weighted { (places / 2).clamp(WEIGHT_BITS[0], WEIGHT_BITS[1]) } else { 0 }
        };
        let grid = |places: u32| {
            let largest = if is_quadratic {
                ((parties as u64 + 1) * SCORE_LIMIT as u64) << places
            } else {
                COTANGENT_LIMIT as u64
            };
            let (bound, bits) = (column_size * largest, places.checked_sub(for_weight(places))?);
            let load = Load { rows: training_rows, inputs: 1, squares: column_size * NUMBER_LIMIT as u64, vectors: 1 };
            let scale = Scale::new(bound.ilog2() + 2, load)?;
            Some(Self { is_quadratic, bits, weight_bits: for_weight(places).max(1), bound, scale, seed })
        };
        let most = if is_quadratic { AMOUNT_BITS + for_weight(u32::MAX) } else { LOGIT_BITS };
        (0..=most).rev().find_map(grid).expect("the limits on rows and workers leave room")
    }

    /// For a node with this `setup`, in a job of so many `parties`.
    pub(super) fn of(setup: &Setup, parties: usize, seed: u64) -> Self {
        Self::new(setup.loss, setup.is_weighted, setup.quantized().training.max(1), parties, seed)
    }

    /// What a partial score of 1 is on the grid.
    pub(super) fn point_unit(self) -> f64 {
        f64::from(1 << self.bits)
    }

    /// What a cotangent of 1 is in d, for the heaviest row.
    pub(super) fn cotangent_unit(self) -> f64 {
        if self.is_quadratic {
            self.point_unit() * f64::from((1 << self.weight_bits) - 1)
        } else {
            COTANGENT_LIMIT.into()
        }
    }

    fn limit(self) -> i32 {
        if self.is_quadratic { AMOUNT_LIMIT } else { SCORE_LIMIT }
    }

    pub(super) fn points(self) -> Range<i32> {
        -self.limit() << self.bits..self.limit() << self.bits
    }

    /// Rounds a node's `values`, which have these `numbers`, with a dither that stays fixed.
    pub(super) fn round(self, node: NodeId, numbers: impl Iterator<Item = usize>, values: &[f64]) -> Vec<i32> {
        let (dither, limit) =
            (Dither::new(self.seed, &format!("partial scores {}", node.index())), f64::from(self.limit()));
        let round = |(number, value): (usize, &f64)| {
            let point = Dither::round(value.clamp(-limit, limit) * self.point_unit(), dither.word(number) as u16);
            point.min(self.points().end - 1)
        };
        numbers.zip(values).map(round).collect()
    }

    /// Refuses `sums` that cannot be Xᵀd. Every column of bins must give the same total of d.
    pub(super) fn checked(self, table: &Quantized, sums: Vec<i64>) -> Result<Vec<i64>, Malformed> {
        let scores = sums.len() / table.inputs().max(1);
        let mut rest = &sums[..];
        let mut totals = table.columns.iter().filter_map(|column| {
            let own = rest.split_off(..column.inputs() * scores).filter(|_| column.inputs() > 1)?;
            Some(Vec::from_iter((0..scores).map(|score| own.iter().skip(score).step_by(scores).sum::<i64>())))
        });
        let are_in_range = sums.iter().all(|sum| sum.unsigned_abs() <= self.bound);
        let add_up = totals.next().is_none_or(|first| totals.all(|other| other == first));
        if are_in_range && add_up { Ok(sums) } else { Err(Malformed("sums that are out of range, or do not add up")) }
    }

    pub(super) fn encode(self, points: &[i32]) -> Vec<u8> {
        if self.is_quadratic {
            points.iter().flat_map(|point| point.to_le_bytes()).collect()
        } else {
            points.iter().map(|&point| point as u8).collect()
        }
    }

    /// None unless the bytes are those of `count` points of the grid.
    pub(super) fn decode(self, bytes: &[u8], count: usize) -> Option<Vec<i32>> {
        let points: Vec<i32> = match bytes.as_chunks() {
            (words, []) if self.is_quadratic => words.iter().map(|&word| i32::from_le_bytes(word)).collect(),
            _ if self.is_quadratic => return None,
            _ => bytes.iter().map(|&byte| (byte as i8).into()).collect(),
        };
        (points.len() == count && points.iter().all(|point| self.points().contains(point))).then_some(points)
    }
}

/// The numbers of the values at some `positions`, of which each has so many `scores`. They follow the rows, and not their slots.
pub(super) fn numbers(order: &RowOrder, positions: Range<usize>, scores: usize) -> impl Iterator<Item = usize> {
    positions.flat_map(move |position| order.rank(position) * scores..(order.rank(position) + 1) * scores)
}

/// How both ends cut some positions into messages, for a model with so many scores.
pub(super) fn stretches(positions: Range<usize>, scores: usize) -> impl Iterator<Item = Range<usize>> {
    const MESSAGE_VALUES: usize = 1 << 16;
    let length = MESSAGE_VALUES.div_ceil(scores);
    ranges::cut(positions, length)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_table_gives_up_places_for_its_sums() {
        let bits = [1000, 100_000, 1_000_000, 10_000_000]
            .map(|rows| super::Grid::new(super::Loss::named("squared").unwrap(), false, rows, 2, 0).bits);
        assert_eq!(bits, [12, 12, 12, 10]);
        let weighted = super::Grid::new(super::Loss::named("squared").unwrap(), true, 1_000_000, 2, 0);
        assert_eq!([weighted.bits, weighted.weight_bits], [7, 6]);
    }
}
