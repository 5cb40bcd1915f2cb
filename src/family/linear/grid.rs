//! The public sizes of the whole numbers that a step works with.

use crate::family::Participant;
use mpc::product::{Load, Scale, Tiling};
use table::{NUMBER_LIMIT, NUMBER_UNIT};

use super::layout::Layout;
use crate::family::Setup;
use crate::family::protection::{TABLE_BITS, TableIndex};
use crate::objective::Loss;

/// The sums of errors in standardised amounts have room for this mean size.
const MEAN_ERROR_LIMIT: u64 = 48;
/// No error in a standardised amount of a table within the limits has more bits before the point.
const ERROR_BITS: u32 = 14;
/// An error has so many binary places, or as many as leave room for the sums.
const ERROR_PLACES: u32 = 12;
/// A row's weight in regression takes half of the places, within these.
const WEIGHT_BITS: [u32; 2] = [2, 8];
/// The places of the workers' part of a score beyond those of an error, or beyond a step of a row's table.
const FINE_ERROR_BITS: u32 = 10;
const FINE_STEP_BITS: u32 = 7;
/// That part wraps at so many more bits than a table's index has.
const SPARE_STEP_BITS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub(super) is_quadratic: bool,
    /// For a quadratic loss, the binary places of an error. For any other, the bits of the cotangent d, with its sign.
    pub(super) bits: u32,
    /// The bits of the whole number that a row's error is multiplied by. With 1, that number is always 1.
    pub(super) weight_bits: u32,
    /// The places of the workers' part of a score that are dropped.
    pub(super) fine_bits: u32,
    /// No entry of Xᵀd is larger.
    pub(super) bound: u64,
    pub(super) scale: Scale,
    /// How many workers have a table.
    partners: usize,
}

impl Grid {
    /// It follows from public numbers alone. A worker's number takes more places than its bin, if any `has_numbers`.
    fn new(loss: &Loss, is_weighted: bool, training_rows: usize, has_numbers: bool, partners: usize) -> Self {
        // The sizes of a standardised column's numbers average at most 1, and rounding adds less than a unit.
        let (column_size, is_quadratic) = (training_rows as u64 * (NUMBER_UNIT as u64 + 1), loss.is_quadratic);
        let for_weight = |places: u32| {
            if is_quadratic && is_weighted { (places / 2).clamp(WEIGHT_BITS[0], WEIGHT_BITS[1]) } else { 0 }
        };
        let of_step = FINE_STEP_BITS + if has_numbers { (NUMBER_UNIT as u32).ilog2() } else { 0 };
        let grid = |places: u32| {
            let largest = if is_quadratic { MEAN_ERROR_LIMIT << places } else { ((1 << places) - 1) / 2 };
            let (bound, bits) = (column_size * largest, places.checked_sub(for_weight(places))?);
            // A follower multiplies the sum of two parties' encryptions.
            let load = Load {
                rows: training_rows,
                inputs: 1,
                squares: column_size * NUMBER_LIMIT as u64,
                vectors: partners.min(2),
            };
            let scale = Scale::new(bound.max(1).ilog2() + 2, load)?;
            let fine_bits = if is_quadratic { FINE_ERROR_BITS + ERROR_PLACES.saturating_sub(bits) } else { of_step };
            Some(Self { is_quadratic, bits, weight_bits: for_weight(places).max(1), fine_bits, bound, scale, partners })
        };
        let most = if is_quadratic { ERROR_PLACES + for_weight(u32::MAX) } else { loss.gradient_bits };
        (0..=most).rev().find_map(grid).expect("the limits on rows leave room")
    }

    /// For a node with this `setup`, among some `participants`. With one worker, both parties know its `layout`.
    pub(super) fn of(setup: &Setup, participants: &[Participant], only_worker: Option<&Layout>) -> Self {
        let has_numbers = only_worker.is_none_or(|layout| !layout.numbers().is_empty());
        let partners = participants[1..].iter().filter(|party| party.has_table).count().max(1);
        Self::new(setup.loss, setup.is_weighted, setup.quantized().training.max(1), has_numbers, partners)
    }

    /// Unless the loss is quadratic.
    pub(super) fn index(self) -> TableIndex {
        TableIndex { fine_bits: self.fine_bits, grid_bits: TABLE_BITS + SPARE_STEP_BITS }
    }

    /// For a quadratic loss: adding this to an error makes it positive, and leaves the highest bit of its part clear.
    pub(super) fn error_offset(self) -> i64 {
        1 << (ERROR_BITS + self.bits)
    }

    /// The bits of the workers' part of a score.
    pub(super) fn part_bits(self) -> u32 {
        if self.is_quadratic { 2 + ERROR_BITS + self.bits + self.fine_bits } else { self.index().score_bits() }
    }

    /// How that is found, for a worker with this `layout` and so many `rows`.
    pub(super) fn weighing(self, layout: &Layout, rows: usize) -> (Tiling, Scale) {
        let tiling = Tiling::new(rows, layout.inputs());
        (
            tiling,
            tiling
                .scale(self.part_bits(), layout.row_squares(), self.partners)
                .expect("the limit on inputs leaves room"),
        )
    }

    /// One for all such parts, once they are found.
    pub(super) fn part_scale(self) -> Scale {
        self.weighing(&Layout(vec![0]), 1).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_table_gives_up_places_for_its_sums() {
        let grid = |is_weighted, rows| {
            Grid::new(Loss::named("squared").unwrap(), is_weighted, rows, true, autodiff::circuit::WORKER_LIMIT)
        };
        assert_eq!([1000, 100_000, 1_000_000, 10_000_000].map(|rows| grid(false, rows).bits), [12, 12, 12, 10]);
        assert_eq!([grid(true, 1_000_000).bits, grid(true, 1_000_000).weight_bits], [7, 6]);
        grid(true, 1000).weighing(&Layout(vec![0; crate::family::protection::INPUT_LIMIT]), 100_000_000);
    }
}
