//! Linear models under `none` and `labels`: workers send rounded partial scores, and the coordinator has d.

use crate::family::protection::forecast::{self, Forecast};
use mpc::Cost;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::product::{Holder, Owner, Recipient, Vectors};
use table::Quantized;

use super::grid::{Grid, numbers, stretches};
use super::protection::{Protection, WorkerProtection};
use super::residuals::Residuals;
use super::weights::Weights;
use crate::family::protection::{TableMatrix, start_holder, start_owner};
use crate::family::{Protect, Setup};
use crate::objective::separate_scores;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::linear::Reply;

pub(super) struct OpenLinear {
    own: Arc<Quantized>,
    training: Arc<[u32]>,
    /// The validation rows' positions.
    validation: Vec<u32>,
    /// The workers that have inputs, and those inputs' numbers.
    workers: Vec<(NodeId, Vec<usize>)>,
    holder: Holder,
    grid: Grid,
    residuals: Arc<Residuals>,
}

/// Row by row.
struct Cotangents {
    values: Vec<i32>,
    scores: usize,
}

impl Vectors for Cotangents {
    fn count(&self) -> usize {
        self.scores
    }

    fn fill(&self, rows: Range<usize>, values: &mut [u64]) {
        values.iter_mut().zip(&self.values[rows.start * self.scores..]).for_each(|(value, &d)| *value = d as u64);
    }
}

impl OpenLinear {
    /// `inputs` are the numbers of the workers' inputs.
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        setup: &Setup,
        inputs: &[usize],
        grid: Grid,
        residuals: Arc<Residuals>,
        validation: Vec<u32>,
    ) -> Result<Self> {
        let holder = start_holder(channels, setup.protect, setup.quantized().training, inputs).await?;
        let workers = channels.peers().zip(inputs).filter(|(_, count)| **count > 0);
        let workers = workers.map(|(worker, &count)| (worker, Vec::from_iter(0..count))).collect();
        Ok(Self {
            own: setup.quantized(),
            training: setup.training.clone(),
            validation,
            workers,
            holder,
            grid,
            residuals,
        })
    }

    /// The sums of all parties' rounded partial scores at some positions, row by row.
    async fn totals(&self, channels: &mut Channels<'_>, own: &Weights, positions: Range<usize>) -> Result<Vec<i32>> {
        channels.flush()?;
        let (step, mut all) = (self.residuals.worker_step(), Vec::new());
        for rows in stretches(positions, own.offsets.len()) {
            let mut totals = self.residuals.own_points(rows.clone(), &own.scores(&self.own, rows));
            for &(worker, _) in &self.workers {
                let points = match channels.receive(worker, "send its partial scores").await? {
                    Reply::RoundedScores(bytes) => self.grid.decode(&bytes.0, totals.len()),
                    _ => None,
                };
                let points = points.ok_or_else(|| channels.unexpected(worker, "a point of the grid for each row"))?;
                totals.iter_mut().zip(points).for_each(|(total, point)| *total += point * step);
            }
            all.extend(totals);
        }
        Ok(all)
    }
}

#[async_trait(?Send)]
impl Protection for OpenLinear {
    async fn gradient(
        &mut self,
        channels: &mut Channels<'_>,
        own: &Weights,
        attack: Option<&mut Attack>,
    ) -> Result<Vec<i64>> {
        let mut values = self.totals(channels, own, 0..self.own.training).await?;
        values.iter_mut().enumerate().for_each(|(number, total)| *total = self.residuals.cotangent(number, *total));
        let scores = own.offsets.len();
        if let Some((attack, &(worker, _))) = attack.zip(self.workers.first()).filter(|_| !self.holder.encrypts()) {
            let positions = self.own.order.training_positions();
            let vector = |score: usize| {
                positions
                    .iter()
                    .take(attack.rows_wanted())
                    .map(|&at| values[at as usize * scores + score].into())
                    .collect()
            };
            let vectors = Vec::from_iter((0..scores).map(vector));
            attack.observe_vectors(&self.training, worker, &vectors);
        }
        let cotangents = Cotangents { values, scores };
        let matrix = TableMatrix::all(&self.own);
        let products =
            self.holder.multiply(channels, &matrix, &self.workers, &cotangents, self.grid.scale, Recipient::Owner);
        products.await.map(|(own, _)| own)
    }

    async fn validation_loss(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<u64> {
        let (scores, first) = (own.offsets.len(), self.own.order.held_out().start);
        let totals = self.totals(channels, own, first..self.own.rows).await?;
        let values =
            self.validation.iter().flat_map(|&position| position as usize * scores..(position as usize + 1) * scores);
        Ok(values.fold(0, |sum, number| sum.wrapping_add(self.residuals.loss(number, totals[number - first * scores]))))
    }
}

pub(super) struct OpenWorker {
    table: Arc<Quantized>,
    grid: Grid,
    owner: Owner,
}

impl OpenWorker {
    pub(super) async fn start(channels: &mut Channels<'_>, setup: &Setup, grid: Grid) -> Result<Self> {
        let table = setup.quantized();
        let owner = start_owner(channels, setup.protect, &TableMatrix::all(&table)).await?;
        Ok(Self { table, grid, owner })
    }

    fn send_rounded_scores(&self, channels: &mut Channels<'_>, own: &Weights, positions: Range<usize>) -> Result<()> {
        stretches(positions, own.offsets.len()).try_for_each(|rows| {
            let points = self.grid.round(
                channels.own(),
                numbers(&self.table.order, rows.clone(), own.offsets.len()),
                &own.scores(&self.table, rows),
            );
            channels.send(NodeId::COORDINATOR, &Reply::RoundedScores(Bulk(self.grid.encode(&points))))
        })
    }
}

#[async_trait(?Send)]
impl WorkerProtection for OpenWorker {
    async fn gradient(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<Vec<i64>> {
        self.send_rounded_scores(channels, own, 0..self.table.training)?;
        let matrix = TableMatrix::all(&self.table);
        let sums = self.owner.multiply(channels, &matrix, own.offsets.len(), self.grid.scale, Recipient::Owner).await?;
        self.grid.checked(&self.table, sums).map_err(channels.blaming(NodeId::COORDINATOR))
    }

    async fn validate(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<()> {
        self.send_rounded_scores(channels, own, self.table.order.held_out())
    }
}

/// For the link to a worker with so many `inputs`.
pub(super) fn forecast(setup: &Setup, steps: Option<u32>, inputs: usize, grid: Grid) -> Forecast {
    if inputs == 0 {
        return Forecast::default();
    }
    let rows = setup.quantized().training;
    let protect = setup.protect.min(Protect::Labels);
    let rounded_scores = Cost { bytes: (rows * if grid.is_quadratic { 4 } else { 1 }) as f64, exchanges: 2.0 };
    // Encrypted sums come back to the worker, which then sends its inner products.
    let handing_back =
        Cost::exchange(0, u64::BITS).lanes(inputs as f64).times(if protect == Protect::None { 0.0 } else { 1.0 });
    let each = rounded_scores
        + forecast::product(protect, grid.scale, rows, inputs)
        + handing_back
        + Cost { bytes: 0.0, ..handing_back };
    let step = each.lanes(separate_scores(setup.shape.outputs) as f64);
    let final_scores =
        Cost { bytes: (8 * setup.quantized().rows * separate_scores(setup.shape.outputs)) as f64, exchanges: 4.0 };
    Forecast {
        start: forecast::start(protect, inputs) + final_scores,
        steps: step.times(forecast::steps(steps) as f64),
    }
}
