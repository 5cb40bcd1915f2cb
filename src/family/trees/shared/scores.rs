//! Every row's score, in shares, and the gradients and the validation loss that follow from it.

use std::ops::Range;
use std::sync::Arc;

use base::error::Result;
use mpc::{BitShares, Cost, Factors, Session, Shares, Variants, signed_worths, unsigned_worths};
use table::Quantized;

use super::leaves::Leaves;
use crate::align::Route;
use crate::family::Setup;
use crate::family::protection::{COORDINATOR_SIDE, HeldSession, LOOKUP_VALUES, TABLE_BITS, batches, wrapped};
use crate::family::trees::forest::{Forest, Tree};
use crate::family::trees::gradients::{Gradients, INDEX, LOSS_BITS, Rounding, h_bits};
use crate::family::trees::packing::Packing;
use crate::family::trees::split::Totals;
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;
use crate::protocol::trees::Sum;

const SCORE_BITS: u32 = INDEX.score_bits();
const TRAINING: usize = 0;
const HELD_OUT: usize = 1;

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
    /// From a score to its place in a row's table.
    to_index: Variants,
    /// By score and then by list.
    shares: Vec<Vec<Shares>>,
}

/// Some scores of the rows of one part, and at the coordinator how each is rounded.
struct Cells<'a> {
    part: usize,
    scores: Range<usize>,
    roundings: Vec<Rounding<'a>>,
}

impl Scores {
    pub(super) fn new(setup: &Setup, limits: Totals, labelled: Option<Labelled>) -> Self {
        let table = setup.quantized();
        let mut scores = Self {
            outputs: setup.shape.outputs,
            is_quadratic: setup.loss.is_quadratic,
            packing: Packing::new(setup.rows.training, limits),
            table,
            limits,
            labelled,
            to_index: INDEX.circuit(),
            shares: Vec::new(),
        };
        scores.reset();
        scores
    }

    /// The positions and the width of each part. An amount's error needs as much of the score as a vector
    /// holds, and its square the whole.
    fn parts(&self) -> [(Range<usize>, u32); 2] {
        let widths =
            if self.is_quadratic { [self.packing.width - self.packing.g_shift, u64::BITS] } else { [SCORE_BITS; 2] };
        [(0..self.table.training, widths[TRAINING]), (self.table.order.held_out(), widths[HELD_OUT])]
    }

    /// The same for each list of shares that is kept. Any slot may be of either part, so slots have just the wider list.
    pub(super) fn lists(&self) -> Vec<(Range<usize>, u32)> {
        self.parts()[usize::from(self.table.order.has_slots())..].into()
    }

    /// One score of the rows at some `places` of a `part`.
    fn pick(&self, score: usize, part: usize, places: Range<usize>) -> Shares {
        let lists = &self.shares[score];
        lists[part.min(lists.len() - 1)].pick(places).narrow(self.parts()[part].1)
    }

    fn reset(&mut self) {
        let first = |score: usize| self.labelled.as_ref().map_or(0, |it| it.gradients.first_scores[score].into());
        let start = |score| {
            self.lists()
                .into_iter()
                .map(|(positions, width)| Shares::own(positions.map(|_| first(score)), width))
                .collect()
        };
        self.shares = (0..self.count()).map(start).collect();
    }

    /// How many scores a row has.
    pub(super) fn count(&self) -> usize {
        separate_scores(self.outputs)
    }

    /// Adds the leaves of some `trees`, which go by some `scores`. Each has as many.
    pub(super) async fn add(
        &mut self,
        channels: &mut Channels<'_>,
        session: &mut HeldSession,
        scores: Range<usize>,
        trees: &[Tree],
    ) -> Result<()> {
        let numbered = trees.iter().enumerate().map(|(place, tree)| (place * scores.len() / trees.len(), tree));
        let leaves = Leaves::new(&Route::Aligned, &self.table, numbered.collect(), scores.len());
        let sums = leaves.sums(channels, session, &self.lists()).await?;
        self.add_sums(scores.start, sums);
        Ok(())
    }

    /// `sums` go by list, and then by score from the `first`.
    fn add_sums(&mut self, first: usize, sums: Vec<Vec<Shares>>) {
        for (part, sums) in sums.into_iter().enumerate() {
            self.shares[first..].iter_mut().zip(sums).for_each(|(shares, sums)| shares[part] += &sums);
        }
    }

    /// Sets the scores to those of a forest.
    pub(super) async fn take_from(
        &mut self,
        channels: &mut Channels<'_>,
        session: &mut HeldSession,
        forest: &Forest,
    ) -> Result<()> {
        let leaves = Leaves::of(&Route::Aligned, &self.table, forest, self.count());
        let sums = leaves.sums(channels, session, &self.lists()).await?;
        self.reset();
        self.add_sums(0, sums);
        Ok(())
    }

    /// Rounds some `cells` to the grid, and takes the coordinator's `entry` for each position and point. They are
    /// numbered by score and then by row.
    async fn look_up(
        &self,
        session: &mut Session<'_>,
        (cells, numbers): (&Cells<'_>, Range<usize>),
        bits: u32,
        entry: impl Fn(&Rounding<'_>, usize, i32) -> u16 + Sync,
    ) -> Result<BitShares> {
        let positions = self.parts()[cells.part].0.clone();
        let rows = positions.len();
        let within = |place: usize| {
            numbers.start.saturating_sub(place * rows)..rows.min(numbers.end.saturating_sub(place * rows))
        };
        let mut dithered = Shares::concat(
            cells.scores.clone().enumerate().map(|(place, score)| self.pick(score, cells.part, within(place))),
        );
        let cell = |number: usize| (&cells.roundings[number / rows], positions.start + number % rows);
        if self.labelled.is_some() {
            dithered.add_own(numbers.clone().map(cell).map(|(rounding, position)| rounding.offset(position).into()));
        }
        let indices = session.evaluate(self.to_index.for_lanes(rows), &[dithered]).await?;
        let table = |at: usize, entries: &mut [u16]| {
            let (rounding, position) = cell(numbers.start + at);
            let all: [u16; 1 << TABLE_BITS] =
                std::array::from_fn(|index| entry(rounding, position, wrapped(index as i32, TABLE_BITS)));
            entries.copy_from_slice(&all);
        };
        session.lookup(&indices, bits, &table).await
    }

    /// The root's vectors, side by side, for each of some `trees`. Those add to scores that follow each other.
    pub(super) async fn gradients(&self, session: &mut Session<'_>, trees: Range<usize>) -> Result<Vec<Shares>> {
        let roundings =
            self.labelled.iter().flat_map(|it| trees.clone().map(|tree| it.gradients.for_tree(tree))).collect();
        let first = trees.start % self.count();
        let cells = Cells { part: TRAINING, scores: first..first + trees.len(), roundings };
        let (rows, lanes) = (self.table.training, self.packing.lanes());
        let mut roots = Vec::from_iter(trees.clone().map(|_| Shares::streamed(rows * lanes, self.packing.width)));
        for numbers in batches(0..trees.len() * rows, LOOKUP_VALUES) {
            let Range { start, end } = numbers;
            let by_lane = if self.is_quadratic {
                self.exact_gradients(session, numbers, cells.roundings.first()).await?
            } else {
                self.looked_up_gradients(session, (&cells, numbers)).await?
            };
            for (place, root) in roots.iter_mut().enumerate() {
                let own = start.max(place * rows)..end.min((place + 1) * rows);
                root.append(
                    by_lane.pick(own.flat_map(|cell| (0..lanes).map(move |lane| lane * (end - start) + cell - start))),
                );
                root.release();
            }
        }
        Ok(roots)
    }

    /// For amounts: each row's score less its label, at some `positions` of a `part`.
    fn errors(&self, part: usize, positions: Range<usize>) -> Shares {
        let first = self.parts()[part].0.start;
        let mut errors = self.pick(0, part, positions.start - first..positions.end - first);
        if let Some(Labelled { gradients, .. }) = &self.labelled {
            errors.add_own(positions.map(|position| -i64::from(gradients.amount(position))));
        }
        errors
    }

    /// By lane and then by row. Without weights or slots, this sends nothing.
    async fn exact_gradients(
        &self,
        session: &mut Session<'_>,
        rows: Range<usize>,
        rounding: Option<&Rounding<'_>>,
    ) -> Result<Shares> {
        let mut errors = self.errors(TRAINING, rows.clone());
        let values =
            Vec::from_iter(rounding.iter().flat_map(|rounding| rows.clone().map(|row| rounding.count(row).into())));
        let counts = Factors { owner: COORDINATOR_SIDE, values, width: h_bits(self.limits) };
        if counts.width > 1 || self.table.order.has_slots() {
            errors = session.multiply(&counts, &errors, 1).await?;
        }
        let mut lanes = errors.shift_up(self.packing.g_shift);
        let mut h = Shares::zeros(rows.len(), self.packing.width);
        h.add_own(counts.values);
        if self.packing.lanes() > 1 {
            lanes.append(h)
        } else {
            lanes += &h
        }
        Ok(lanes)
    }

    /// What each bit of a table's entry adds to one `lane`. The bits of h are below those of g, which has a sign.
    fn worths(&self, lane: usize) -> Vec<i64> {
        let of_h = unsigned_worths(h_bits(self.limits)).into_iter().map(|h| Totals { g: 0, h });
        let of_g = signed_worths((self.limits.g - 1).ilog2() + 2).into_iter().map(|g| Totals { g, h: 0 });
        let packed = |totals| {
            let mut entries = [0; 2];
            self.packing.pack(totals, &mut entries);
            entries[lane] as i64
        };
        of_h.chain(of_g).map(packed).collect()
    }

    /// By lane and then by cell.
    async fn looked_up_gradients(
        &self,
        session: &mut Session<'_>,
        cells: (&Cells<'_>, Range<usize>),
    ) -> Result<Shares> {
        let h_bits = h_bits(self.limits);
        let entry = |rounding: &Rounding<'_>, position, point| {
            let (g, h) = rounding.gradient(position, point);
            (g as u16) << h_bits | u16::from(h)
        };
        let entries = self.look_up(session, cells, self.worths(0).len() as u32, entry).await?;
        let mut lanes = Shares::zeros(0, self.packing.width);
        for lane in 0..self.packing.lanes() {
            lanes.append(session.b2a(&entries, &self.worths(lane), self.packing.width).await?);
        }
        Ok(lanes)
    }

    /// Unless the loss is quadratic: the width of its sum.
    fn loss_width(&self) -> u32 {
        LOSS_BITS + (self.count() * self.table.rows).ilog2() + 1
    }

    /// Every row that is held out takes part in the validation loss, so the worker does not learn which of them validate.
    pub(super) async fn sum(&self, session: &mut Session<'_>, sum: Sum) -> Result<Shares> {
        if self.is_quadratic {
            return self.squared_errors(session, self.table.order.held_out()).await;
        }
        let part = if sum == Sum::ValidationLoss { HELD_OUT } else { TRAINING };
        let positions = self.parts()[part].0.clone();
        let roundings =
            self.labelled.iter().flat_map(|it| (0..self.count()).map(|score| it.gradients.for_validation(score)));
        let cells = Cells { part, scores: 0..self.count(), roundings: roundings.collect() };
        let (validates, order) = (self.labelled.as_ref().map_or(&[][..], |it| &it.is_validation), &self.table.order);
        let counts = |position: usize| if part == HELD_OUT { validates[position] } else { order.trains(position) };
        let entry = |rounding: &Rounding<'_>, position, point| {
            rounding.term(sum, position, point) * u16::from(counts(position))
        };
        let mut total = Shares::zeros(1, self.loss_width());
        for numbers in batches(0..self.count() * positions.len(), LOOKUP_VALUES) {
            let entries = self.look_up(session, (&cells, numbers), LOSS_BITS, entry).await?;
            total += &session.b2a(&entries, &unsigned_worths(LOSS_BITS), self.loss_width()).await?.total();
        }
        Ok(total)
    }

    async fn squared_errors(&self, session: &mut Session<'_>, positions: Range<usize>) -> Result<Shares> {
        let mut total = Shares::zeros(1, u64::BITS);
        for rows in batches(positions, 2 * LOOKUP_VALUES) {
            let mut counts = Factors { owner: COORDINATOR_SIDE, values: Vec::new(), width: h_bits(self.limits) };
            if let Some(Labelled { gradients, is_validation }) = &self.labelled {
                counts
                    .values
                    .extend(rows.clone().map(|row| i64::from(gradients.count(row) * u8::from(is_validation[row]))));
            }
            total += &session.sum_of_squares(&self.errors(HELD_OUT, rows), &counts).await?;
        }
        Ok(total)
    }

    /// What [`gradients`](Self::gradients) costs for one cell, and what [`sum`](Self::sum) does.
    pub(super) fn costs(&self) -> [Cost; 2] {
        let [(training, width), (held_out, _)] = self.parts();
        let count_bits = h_bits(self.limits);
        if self.is_quadratic {
            return [
                if count_bits > 1 || self.table.order.has_slots() {
                    Cost::multiply(count_bits, width)
                } else {
                    Cost::default()
                },
                Cost::square(count_bits),
            ];
        }
        let look_up =
            |rows: Range<usize>, bits| self.to_index.for_lanes(rows.len()).cost() + Cost::lookup(TABLE_BITS, bits);
        let widening = (0..self.packing.lanes()).map(|lane| Cost::b2a(&self.worths(lane), self.packing.width)).sum();
        [
            look_up(training, self.worths(0).len() as u32) + widening,
            look_up(held_out, LOSS_BITS) + Cost::b2a(&unsigned_worths(LOSS_BITS), self.loss_width()),
        ]
    }
}
