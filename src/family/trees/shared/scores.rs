//! Every row's score, in shares, and the gradients and the validation loss that follow from it.

use std::ops::Range;
use std::sync::Arc;

use base::error::Result;
use mpc::{BitShares, Factors, Session, Shares, TABLE_BITS, Table, signed_worths, unsigned_worths};
use table::Quantized;

use super::paths::leaf_sums;
use crate::family::Setup;
use crate::family::protection::{COORDINATOR_SIDE, LOOKUP_VALUES, batches};
use crate::family::trees::forest::{Forest, Tree};
use crate::family::trees::gradients::{FINE_BITS, Gradients, LOSS_BITS, Rounding, grid_point, h_bits};
use crate::family::trees::packing::{Packing, SUM_BITS};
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
    is_quadratic: bool,
    limits: Totals,
    packing: Packing,
    labelled: Option<Labelled>,
    /// By score: the training rows', and those of the rows that are held out.
    shares: Vec<[Shares; 2]>,
}

/// The bits of g, with its sign, and of h, which are the lower ones of a table's entry.
pub(super) fn entry_bits(limits: Totals) -> [u32; 2] {
    [(limits.g - 1).ilog2() + 2, h_bits(limits)]
}

impl Scores {
    pub(super) fn new(setup: &Setup, limits: Totals, labelled: Option<Labelled>) -> Self {
        let (table, outputs, is_quadratic) = (setup.quantized(), setup.shape.outputs, setup.loss.is_quadratic);
        let packing = Packing::new(table.training, limits);
        let mut scores = Self { table, outputs, is_quadratic, limits, packing, labelled, shares: Vec::new() };
        scores.reset();
        scores
    }

    /// The positions and the width of each list of shares. An amount's error needs as much of the score as a vector
    /// holds, and its square the whole.
    fn parts(&self) -> [(Range<usize>, u32); 2] {
        let Quantized { training, rows, .. } = *self.table;
        let widths = if self.is_quadratic { [SUM_BITS - self.packing.g_shift(), u64::BITS] } else { [GRID_BITS; 2] };
        [(0..training, widths[0]), (training..rows, widths[1])]
    }

    fn reset(&mut self) {
        let first = |score: usize| self.labelled.as_ref().map_or(0, |it| it.gradients.first_scores[score].into());
        let start = |score| self.parts().map(|(positions, width)| Shares::own(positions.map(|_| first(score)), width));
        self.shares = (0..self.count()).map(start).collect();
    }

    /// One score at some positions, which all train or are all held out.
    fn at(&self, score: usize, positions: Range<usize>) -> Shares {
        match positions.start.checked_sub(self.table.training) {
            None => self.shares[score][0].pick(positions),
            Some(first) => self.shares[score][1].pick(first..first + positions.len()),
        }
    }

    /// How many scores a row has.
    pub(super) fn count(&self) -> usize {
        separate_scores(self.outputs)
    }

    async fn add(&mut self, session: &mut Session<'_>, score: usize, trees: Vec<&Tree>) -> Result<()> {
        let trees = [trees];
        for ((positions, width), shares) in self.parts().into_iter().zip(&mut self.shares[score]) {
            *shares += &leaf_sums(session, &self.table, &trees, positions, width).await?[0];
        }
        Ok(())
    }

    pub(super) async fn add_tree(&mut self, session: &mut Session<'_>, number: usize, tree: &Tree) -> Result<()> {
        self.add(session, number % self.count(), vec![tree]).await
    }

    /// Sets the scores to those of a forest.
    pub(super) async fn take_from(&mut self, session: &mut Session<'_>, forest: &Forest) -> Result<()> {
        self.reset();
        for score in 0..self.count() {
            self.add(session, score, forest.trees_of(score, self.count())).await?;
        }
        Ok(())
    }

    /// Rounds some rows' scores to the grid, and takes the coordinator's `entry` for each position and point.
    async fn look_up(
        &self,
        session: &mut Session<'_>,
        (score, positions): (usize, Range<usize>),
        rounding: Option<&Rounding<'_>>,
        (bits, entry): (u32, impl Fn(&Rounding<'_>, usize, i32) -> u16 + Sync),
    ) -> Result<BitShares> {
        let mut dithered = self.at(score, positions.clone());
        if let Some(rounding) = rounding {
            dithered.add_own(positions.clone().map(|position| rounding.offset(position).into()));
        }
        let indices = session.truncate(&dithered, FINE_BITS).await?;
        let table = |row: usize| -> Table {
            let rounding = rounding.expect("only the coordinator makes tables");
            std::array::from_fn(|index| entry(rounding, positions.start + row, grid_point(index as i32)))
        };
        session.lookup(&indices, bits, &table).await
    }

    /// The root's vectors for tree number `tree`, side by side.
    pub(super) async fn gradients(&self, session: &mut Session<'_>, tree: usize) -> Result<Shares> {
        let rounding = self.labelled.as_ref().map(|it| it.gradients.for_tree(tree));
        let mut vectors = Shares::zeros(0, SUM_BITS);
        for rows in batches(0..self.table.training, LOOKUP_VALUES) {
            let count = rows.len();
            let lanes = if self.is_quadratic {
                self.exact_gradients(session, rows, rounding.as_ref()).await?
            } else {
                self.looked_up_gradients(session, (tree % self.count(), rows), rounding.as_ref()).await?
            };
            let width = self.packing.width();
            vectors.append(lanes.pick((0..count).flat_map(|row| (0..width).map(move |lane| lane * count + row))));
        }
        Ok(vectors)
    }

    /// For amounts: each row's score less its label.
    fn errors(&self, rows: Range<usize>) -> Shares {
        let mut errors = self.at(0, rows.clone());
        if let Some(Labelled { gradients, .. }) = &self.labelled {
            errors.add_own(rows.map(|row| -i64::from(gradients.amount(row))));
        }
        errors
    }

    /// By lane and then by row. Without weights, this sends nothing.
    async fn exact_gradients(
        &self,
        session: &mut Session<'_>,
        rows: Range<usize>,
        rounding: Option<&Rounding<'_>>,
    ) -> Result<Shares> {
        let mut errors = self.errors(rows.clone());
        let values =
            Vec::from_iter(rounding.iter().flat_map(|rounding| rows.clone().map(|row| rounding.count(row).into())));
        let counts = Factors { owner: COORDINATOR_SIDE, values, width: h_bits(self.limits) };
        if counts.width > 1 {
            errors = session.multiply(&counts, &errors, 1).await?;
        }
        let mut lanes = errors.shift_up(self.packing.g_shift());
        let mut h = Shares::zeros(rows.len(), SUM_BITS);
        h.add_own(counts.values);
        if self.packing == Packing::Apart {
            lanes.append(h)
        } else {
            lanes += &h
        }
        Ok(lanes)
    }

    /// By lane and then by row.
    async fn looked_up_gradients(
        &self,
        session: &mut Session<'_>,
        rows: (usize, Range<usize>),
        rounding: Option<&Rounding<'_>>,
    ) -> Result<Shares> {
        let packing = self.packing;
        let [g_bits, h_bits] = entry_bits(self.limits);
        // By lane: what each bit of an entry adds.
        let [of_h, of_g] = [Totals { g: 0, h: 1 }, Totals { g: 1, h: 0 }].map(|unit| {
            let mut entries = [0; 2];
            packing.pack(unit, &mut entries);
            entries
        });
        let worths = |lane: usize| {
            let low = unsigned_worths(h_bits).into_iter().map(|h| h * of_h[lane] as i64);
            Vec::from_iter(low.chain(signed_worths(g_bits).into_iter().map(|g| g * of_g[lane] as i64)))
        };
        let entry = |rounding: &Rounding<'_>, position, point| {
            let (g, h) = rounding.gradient(position, point);
            (g as u16) << h_bits | u16::from(h)
        };
        let entries = self.look_up(session, rows, rounding, (g_bits + h_bits, entry)).await?;
        let mut lanes = Shares::zeros(0, SUM_BITS);
        for lane in 0..packing.width() {
            lanes.append(session.b2a(&entries, &worths(lane), SUM_BITS).await?);
        }
        Ok(lanes)
    }

    /// The validation rows' summed loss. Every row that is held out takes part, so the worker does not learn which
    /// those are.
    pub(super) async fn loss(&self, session: &mut Session<'_>) -> Result<Shares> {
        let mut total = Shares::zeros(1, u64::BITS);
        for rows in batches(self.table.training..self.table.rows, 2 * LOOKUP_VALUES) {
            for score in 0..self.count() {
                total += &if self.is_quadratic {
                    self.squared_errors(session, rows.clone()).await?
                } else {
                    self.looked_up_losses(session, score, rows.clone()).await?
                };
            }
        }
        Ok(total)
    }

    async fn squared_errors(&self, session: &mut Session<'_>, rows: Range<usize>) -> Result<Shares> {
        let errors = self.errors(rows.clone());
        let mut counts = Factors { owner: COORDINATOR_SIDE, values: Vec::new(), width: h_bits(self.limits) };
        if let Some(Labelled { gradients, is_validation }) = &self.labelled {
            counts.values.extend(rows.map(|row| i64::from(gradients.count(row) * u8::from(is_validation[row]))));
        }
        session.sum_of_squares(&errors, &counts).await
    }

    async fn looked_up_losses(&self, session: &mut Session<'_>, score: usize, rows: Range<usize>) -> Result<Shares> {
        let rounding = self.labelled.as_ref().map(|it| it.gradients.for_validation(score));
        let counted = self.labelled.as_ref().map_or(&[][..], |it| &it.is_validation);
        let entry =
            |rounding: &Rounding<'_>, position, point| rounding.loss(position, point) * u16::from(counted[position]);
        let entries = self.look_up(session, (score, rows), rounding.as_ref(), (LOSS_BITS, entry)).await?;
        Ok(session.b2a(&entries, &unsigned_worths(LOSS_BITS), u64::BITS).await?.total())
    }
}
