//! Linear models under `both`: no partial score crosses, and d stays in shares. The two parties run the same steps.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::shares::{BitShares, Pair, Share, Table, signed_worths, unsigned_worths};
use table::Quantized;

use super::grid::{COTANGENT_BITS, Grid};
use super::protection::{Protection, WorkerProtection};
use super::residuals::{LOSS_BITS, Residuals};
use super::weights::Weights;
use crate::family::protection::{
    Forecast, LOOKUP_VALUES, Sharing, TableMatrix, batches, open, product_bytes, signed, start_bytes,
};
use crate::family::{Protect, Setup};
use crate::objective::separate_scores;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::shares::Purpose;
use crate::protocol::traffic::Traffic;

pub(super) struct SharedLinear {
    sharing: Sharing,
    other_inputs: usize,
    rows: Rows,
}

/// What only the coordinator has.
pub(super) struct Labelled {
    pub(super) residuals: Arc<Residuals>,
    /// By position.
    pub(super) is_validation: Vec<bool>,
}

struct Rows {
    table: Arc<Quantized>,
    grid: Grid,
    labelled: Option<Labelled>,
}

impl Rows {
    /// This party's rounded partial scores at some positions, row by row.
    fn points(&self, own: &Weights, positions: Range<usize>) -> Vec<i32> {
        let (first, scores) = (positions.start * own.offsets.len(), own.scores(&self.table, positions));
        match &self.labelled {
            Some(labelled) => labelled.residuals.own_points(first, &scores),
            None => self.grid.round(NodeId::worker(0), first, &scores),
        }
    }

    /// For amounts, the worker's points and the coordinator's, less the label, are already shares of the error.
    fn differences(&self, own: &Weights, positions: Range<usize>) -> Vec<Share> {
        let share = |(number, point): (usize, i32)| {
            Share::own(self.labelled.as_ref().map_or(point, |it| it.residuals.error(number, point)).into())
        };
        positions.clone().zip(self.points(own, positions)).map(share).collect()
    }

    /// For classes, the worker's point picks from the coordinator's table. `entry` takes a value's number and its
    /// total.
    async fn look_up(
        &self,
        pair: &mut Pair<'_>,
        (own, positions): (&Weights, Range<usize>),
        bits: u32,
        entry: impl Fn(&Labelled, usize, i32) -> u16 + Sync,
    ) -> Result<Vec<BitShares>> {
        let (first, points) = (positions.start * own.offsets.len(), self.points(own, positions));
        let lowest = self.grid.points().start;
        let index =
            |&point: &i32| if self.labelled.is_some() { Share::ZERO } else { Share::own((point - lowest).into()) };
        let table = |at: usize| -> Table {
            let labelled = self.labelled.as_ref().expect("only the coordinator makes tables");
            let step = labelled.residuals.worker_step();
            std::array::from_fn(|index| entry(labelled, first + at, points[at] + (lowest + index as i32) * step))
        };
        pair.lookup(&Vec::from_iter(points.iter().map(index)), bits, &table).await
    }

    /// For amounts, d is each row's error times its count.
    async fn counted_errors(&self, pair: &mut Pair<'_>, own: &Weights) -> Result<Vec<Share>> {
        let (errors, places) = (self.differences(own, 0..self.table.training), self.grid.weight_bits);
        if places == 1 {
            return Ok(errors);
        }
        let mut all = Vec::with_capacity(errors.len());
        for rows in batches(0..errors.len(), places as usize) {
            let counts = self.counts(rows.clone(), |it, row| it.residuals.count(row));
            all.extend(pair.times_counts((&counts, places), &errors[rows], self.grid.scale.result_bits()).await?);
        }
        Ok(all)
    }

    /// The worker has none.
    fn counts(&self, rows: Range<usize>, count: impl Fn(&Labelled, usize) -> u8) -> Vec<u8> {
        self.labelled.as_ref().map_or(Vec::new(), |it| rows.map(|row| count(it, row)).collect())
    }

    async fn cotangents(&self, pair: &mut Pair<'_>, own: &Weights) -> Result<Vec<Share>> {
        if self.grid.is_amount {
            return self.counted_errors(pair, own).await;
        }
        let (worths, mut all) = (Vec::from_iter(signed_worths(COTANGENT_BITS)), Vec::new());
        for rows in batches(0..self.table.training, own.offsets.len() * LOOKUP_VALUES) {
            let entry = |it: &Labelled, number, total| it.residuals.cotangent(number, total) as u16;
            let entries = self.look_up(pair, (own, rows), COTANGENT_BITS, entry).await?;
            all.extend(pair.widen(&entries, &worths, self.grid.scale.result_bits()).await?);
        }
        Ok(all)
    }

    /// Every row that is held out takes part, so the worker does not learn which of them validate.
    async fn loss(&self, pair: &mut Pair<'_>, own: &Weights) -> Result<Share> {
        let (scores, worths, mut total) = (own.offsets.len(), Vec::from_iter(unsigned_worths(LOSS_BITS)), Share::ZERO);
        for rows in batches(self.table.training..self.table.rows, scores * 2 * LOOKUP_VALUES) {
            if self.grid.is_amount {
                let counts =
                    self.counts(rows.clone(), |it, row| it.residuals.count(row) * u8::from(it.is_validation[row]));
                total += pair.sum_of_squares(&self.differences(own, rows), (&counts, self.grid.weight_bits)).await?;
                continue;
            }
            let entry = |it: &Labelled, number: usize, total| {
                it.residuals.loss(number, total) as u16 * u16::from(it.is_validation[number / scores])
            };
            let entries = self.look_up(pair, (own, rows), LOSS_BITS, entry).await?;
            total += pair.widen(&entries, &worths, u64::BITS).await?.into_iter().sum();
        }
        Ok(total)
    }
}

impl SharedLinear {
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        setup: &Setup,
        other_inputs: usize,
        grid: Grid,
        labelled: Option<Labelled>,
    ) -> Result<Self> {
        let table = setup.coded();
        let sharing = Sharing::start(channels, &TableMatrix::all(&table), other_inputs).await?;
        Ok(Self { sharing, other_inputs, rows: Rows { table, grid, labelled } })
    }

    async fn own_gradient(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<Vec<i64>> {
        let Rows { table, grid, .. } = &self.rows;
        let cotangents = self.rows.cotangents(&mut self.sharing.pair(channels), own).await?;
        let (matrix, inputs, bits) =
            (TableMatrix::all(&table), Vec::from_iter(0..self.other_inputs), grid.scale.result_bits());
        let [first, second] =
            self.sharing.products(channels, (&matrix, inputs), (&[&cotangents], own.offsets.len()), grid.scale).await?;
        let sums = open(channels, Purpose::OwnGradient, [&first, &second], bits).await?;
        let sums = Vec::from_iter(sums.into_iter().map(|sum| signed(sum, bits)));
        grid.check_sums(channels, table, &sums).map(|()| sums)
    }

    /// The coordinator gets the loss, and the worker nothing.
    async fn open_loss(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<Vec<u64>> {
        let loss = self.rows.loss(&mut self.sharing.pair(channels), own).await?;
        open(channels, Purpose::ValidationLoss, [&[loss], &[]], u64::BITS).await
    }
}

#[async_trait(?Send)]
impl Protection for SharedLinear {
    async fn gradient(
        &mut self,
        channels: &mut Channels<'_>,
        own: &Weights,
        _: Option<&mut Attack>,
    ) -> Result<Vec<i64>> {
        channels.flush()?;
        self.own_gradient(channels, own).await
    }

    async fn validation_loss(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<u64> {
        Ok(self.open_loss(channels, own).await?[0])
    }
}

#[async_trait(?Send)]
impl WorkerProtection for SharedLinear {
    async fn gradient(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<Vec<i64>> {
        self.own_gradient(channels, own).await
    }

    async fn validate(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<()> {
        self.open_loss(channels, own).await.map(drop)
    }
}

/// `inputs` go by party.
pub(super) fn forecast(setup: &Setup, inputs: [usize; 2]) -> Forecast {
    /// A row's table, and widening its entry.
    const LOOKUP_BYTES: usize = 200;
    let (rows, outputs) = (setup.training.len(), setup.shape.outputs);
    let (scores, looked_up) = (separate_scores(outputs), if outputs == 1 { 0 } else { rows });
    let products = inputs.map(|inputs| product_bytes(Protect::Both, rows, inputs) + 8 * inputs);
    let bytes = (scores * (looked_up * LOOKUP_BYTES + products[0] + products[1])) as u64;
    let round_trips = 3 + 2 * batches(0..looked_up, scores * LOOKUP_VALUES).count() as u64;
    Forecast { start_bytes: start_bytes(Protect::Both, inputs[0] + inputs[1]), step: Traffic { bytes, round_trips } }
}
