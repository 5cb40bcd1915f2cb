//! Every row's score, in shares, and the gradients and the validation loss that follow from it.

use std::ops::Range;
use std::sync::Arc;

use base::error::Result;
use mpc::sealed::Scale;
use mpc::shares::{BitShares, Pair, Share, TABLE_BITS, Table, signed_worths, unsigned_worths};
use table::Quantized;

use super::paths::leaf_sums;
use crate::family::protection::{LOOKUP_VALUES, batches};
use crate::family::trees::forest::{Forest, Tree};
use crate::family::trees::gradients::{FINE_BITS, Gradients, LOSS_BITS, Rounding, grid_point, h_bits};
use crate::family::trees::packing::Packing;
use crate::family::trees::split::Totals;
use crate::objective::separate_scores;

/// The grid wraps, so only so many bits of a score decide its point.
const GRID_BITS: u32 = FINE_BITS + TABLE_BITS;

/// What only the coordinator has.
pub(in crate::family::trees) struct Labelled {
    pub(in crate::family::trees) gradients: Arc<Gradients>,
    /// By position.
    pub(in crate::family::trees) is_validation: Vec<bool>,
}

pub(super) struct Scores {
    table: Arc<Quantized>,
    outputs: usize,
    limits: Totals,
    labelled: Option<Labelled>,
    /// By score and then by position.
    shares: Vec<Vec<Share>>,
}

/// The bits of g, with its sign, and of h, which are the lower ones of a table's entry.
pub(super) fn entry_bits(limits: Totals) -> [u32; 2] {
    [(limits.g - 1).ilog2() + 2, h_bits(limits)]
}

impl Scores {
    pub(super) fn new(table: Arc<Quantized>, outputs: usize, limits: Totals, labelled: Option<Labelled>) -> Self {
        let mut scores = Self { table, outputs, limits, labelled, shares: Vec::new() };
        scores.reset();
        scores
    }

    fn reset(&mut self) {
        let first = |score: usize| self.labelled.as_ref().map_or(0, |it| it.gradients.first_scores[score]);
        self.shares = (0..self.count()).map(|score| vec![Share::own(first(score).into()); self.table.rows]).collect();
    }

    /// How many scores a row has.
    pub(super) fn count(&self) -> usize {
        separate_scores(self.outputs)
    }

    async fn add(&mut self, pair: &mut Pair<'_>, score: usize, trees: &[&Tree]) -> Result<()> {
        // An amount's squared error needs the whole score.
        let held_out_bits = if self.outputs == 1 { u64::BITS } else { GRID_BITS };
        let Quantized { training, rows, .. } = *self.table;
        for (positions, bits) in [(0..training, GRID_BITS), (training..rows, held_out_bits)] {
            let sums = leaf_sums(pair, &self.table, &[trees], positions.clone(), bits).await?.swap_remove(0);
            self.shares[score][positions].iter_mut().zip(sums).for_each(|(share, sum)| *share += sum);
        }
        Ok(())
    }

    pub(super) async fn add_tree(&mut self, pair: &mut Pair<'_>, number: usize, tree: &Tree) -> Result<()> {
        self.add(pair, number % self.count(), &[tree]).await
    }

    /// Sets the scores to those of a forest.
    pub(super) async fn take_from(&mut self, pair: &mut Pair<'_>, forest: &Forest) -> Result<()> {
        self.reset();
        for score in 0..self.count() {
            self.add(pair, score, &forest.trees_of(score, self.count())).await?;
        }
        Ok(())
    }

    /// Rounds some rows' scores to the grid, and takes the coordinator's `entry` for each position and point.
    async fn look_up(
        &self,
        pair: &mut Pair<'_>,
        (score, positions): (usize, Range<usize>),
        rounding: Option<&Rounding<'_>>,
        (bits, entry): (u32, impl Fn(&Rounding<'_>, usize, i32) -> u16 + Sync),
    ) -> Result<Vec<BitShares>> {
        let offset = |position| Share::own(rounding.map_or(0, |rounding| rounding.offset(position)).into());
        let dithered = positions.clone().map(|position| self.shares[score][position] + offset(position)).collect();
        let indices = pair.shift_down(dithered, FINE_BITS, TABLE_BITS).await?;
        let table = |row: usize| -> Table {
            let rounding = rounding.expect("only the coordinator makes tables");
            std::array::from_fn(|index| entry(rounding, positions.start + row, grid_point(index as i32)))
        };
        pair.lookup(&indices, bits, &table).await
    }

    /// The root's vectors for tree number `tree`, side by side.
    pub(super) async fn gradients(&self, pair: &mut Pair<'_>, tree: usize, packing: Packing) -> Result<Vec<Share>> {
        let [g_bits, h_bits] = entry_bits(self.limits);
        let parts = unsigned_worths(h_bits)
            .map(|h| Totals { g: 0, h })
            .chain(signed_worths(g_bits).map(|g| Totals { g, h: 0 }));
        let worths = Vec::from_iter(parts.map(|part| {
            let mut entries = [0; 2];
            packing.pack(part, &mut entries);
            entries.map(|entry| entry as i64)
        }));
        let entry = |rounding: &Rounding<'_>, position, point| {
            let (g, h) = rounding.gradient(position, point);
            (g as u16) << h_bits | u16::from(h)
        };
        let (rounding, width) = (self.labelled.as_ref().map(|it| it.gradients.for_tree(tree)), packing.width());
        let mut vectors = vec![Share::ZERO; self.table.training * width];
        for rows in batches(0..self.table.training, LOOKUP_VALUES) {
            let entries = self
                .look_up(pair, (tree % self.count(), rows.clone()), rounding.as_ref(), (g_bits + h_bits, entry))
                .await?;
            for lane in 0..width {
                let worths = Vec::from_iter(worths.iter().map(|worths| worths[lane]));
                let widened = pair.widen(&entries, &worths, Scale::WIDEST.result_bits()).await?;
                let places = vectors[rows.start * width + lane..].iter_mut().step_by(width);
                places.zip(widened).for_each(|(place, share)| *place = share);
            }
        }
        Ok(vectors)
    }

    /// The validation rows' summed loss. Every row that is held out takes part, so the worker does not learn which
    /// those are.
    pub(super) async fn loss(&self, pair: &mut Pair<'_>) -> Result<Share> {
        let mut total = Share::ZERO;
        for rows in batches(self.table.training..self.table.rows, 2 * LOOKUP_VALUES) {
            for score in 0..self.count() {
                total += match self.outputs {
                    1 => self.squared_errors(pair, rows.clone()).await?,
                    _ => self.class_losses(pair, score, rows.clone()).await?,
                };
            }
        }
        Ok(total)
    }

    async fn squared_errors(&self, pair: &mut Pair<'_>, rows: Range<usize>) -> Result<Share> {
        let amount = |position| Share::own(self.labelled.as_ref().map_or(0, |it| it.gradients.amount(position)).into());
        let errors = Vec::from_iter(rows.clone().map(|position| self.shares[0][position] - amount(position)));
        let counts =
            |it: &Labelled| rows.map(|row| it.gradients.count(row) * u8::from(it.is_validation[row])).collect();
        pair.sum_of_squares(&errors, (&self.labelled.as_ref().map_or(Vec::new(), counts), h_bits(self.limits))).await
    }

    async fn class_losses(&self, pair: &mut Pair<'_>, score: usize, rows: Range<usize>) -> Result<Share> {
        let rounding = self.labelled.as_ref().map(|it| it.gradients.for_validation(score));
        let counted = self.labelled.as_ref().map_or(&[][..], |it| &it.is_validation);
        let entry =
            |rounding: &Rounding<'_>, position, point| rounding.loss(position, point) * u16::from(counted[position]);
        let entries = self.look_up(pair, (score, rows), rounding.as_ref(), (LOSS_BITS, entry)).await?;
        Ok(pair.widen(&entries, &Vec::from_iter(unsigned_worths(LOSS_BITS)), u64::BITS).await?.into_iter().sum())
    }
}
