//! Linear models under `none` and `labels`: the coordinator learns each worker's part of every score, and has d.

use crate::protocol::linear::Request;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::Cost;
use mpc::product::{Holder, Owner, Vectors, WeightHolder, WeightedOwner};
use table::Quantized;

use super::grid::Grid;
use super::layout::Layout;
use super::protection::{Protection, StepWeights, WorkerProtection};
use super::residuals::{Figure, Residuals};
use super::scoring;
use crate::family::protection::forecast::{self, Forecast};
use crate::family::protection::{TableMatrix, start_holder, start_owner};
use crate::family::{Protect, Setup};
use crate::objective::separate_scores;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;

pub(super) struct OpenLinear {
    own: Arc<Quantized>,
    training: Arc<[u32]>,
    /// The workers that have inputs, and those inputs' numbers.
    workers: Vec<(NodeId, Vec<usize>)>,
    /// For each of those.
    weight_holders: Vec<WeightHolder>,
    holder: Holder,
    residuals: Arc<Residuals>,
}

/// By score and then by row.
struct Cotangents(Vec<Vec<i64>>);

impl Vectors for Cotangents {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn fill(&self, rows: Range<usize>, values: &mut [u64]) {
        for (score, cotangents) in self.0.iter().enumerate() {
            let places = values[score..].iter_mut().step_by(self.0.len());
            places.zip(&cotangents[rows.clone()]).for_each(|(value, &d)| *value = d as u64);
        }
    }
}

impl OpenLinear {
    /// `layouts` go by worker.
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        setup: &Setup,
        layouts: &[Layout],
        residuals: Arc<Residuals>,
    ) -> Result<Self> {
        let own = setup.quantized();
        let inputs = Vec::from_iter(layouts.iter().map(Layout::inputs));
        let holder = start_holder(channels, setup.protect, own.training, &inputs).await?;
        let (mut workers, mut weight_holders) = (Vec::new(), Vec::new());
        for (worker, layout) in channels.peers().zip(layouts).filter(|(_, layout)| layout.inputs() > 0) {
            let (tiling, scale) = residuals.grid.weighing(layout, own.rows);
            weight_holders.push(match holder.encrypts() {
                true => WeightHolder::start(channels, worker, tiling, scale).await?,
                false => WeightHolder::plain(worker, scale),
            });
            workers.push((worker, Vec::from_iter(0..layout.inputs())));
        }
        Ok(Self { own, training: setup.training.clone(), workers, weight_holders, holder, residuals })
    }

    /// By score and then by row.
    async fn figures(
        &mut self,
        channels: &mut Channels<'_>,
        weights: &StepWeights,
        figure: Figure,
    ) -> Result<Vec<Vec<i64>>> {
        let positions = figure.positions(&self.own.order);
        let mut parts = vec![0_i64; weights.own.len() * positions.len()];
        for (holder, weights) in self.weight_holders.iter_mut().zip(&weights.workers) {
            let part = holder.learn(channels, weights, positions.clone()).await?;
            parts.iter_mut().zip(part).for_each(|(sum, part)| *sum = sum.wrapping_add(part));
        }
        let of_score = |(score, own)| self.residuals.figures(figure, own, &parts[score * positions.len()..]);
        Ok(weights.own.iter().enumerate().map(of_score).collect())
    }
}

#[async_trait(?Send)]
impl Protection for OpenLinear {
    async fn gradient(
        &mut self,
        channels: &mut Channels<'_>,
        weights: &StepWeights,
        attack: Option<&mut Attack>,
    ) -> Result<Vec<Vec<i64>>> {
        let cotangents = Cotangents(self.figures(channels, weights, Figure::Cotangent).await?);
        if let Some((attack, &(worker, _))) = attack.zip(self.workers.first()).filter(|_| !self.holder.encrypts()) {
            let positions = self.own.order.training_positions();
            let wanted = positions.iter().take(attack.rows_wanted());
            let vector = |of_score: &Vec<i64>| wanted.clone().map(|&at| of_score[at as usize] as f64).collect();
            attack.observe_vectors(&self.training, worker, &Vec::from_iter(cotangents.0.iter().map(vector)));
        }
        let (matrix, scale) = (TableMatrix::all(&self.own), self.residuals.grid.scale);
        let (own, theirs) = self.holder.multiply(channels, &matrix, &self.workers, &cotangents, scale).await?;
        Ok([vec![own], theirs].concat())
    }

    async fn totals(&mut self, channels: &mut Channels<'_>, worker: NodeId, vector: Vec<i64>) -> Result<Vec<i64>> {
        let (matrix, scale) = (TableMatrix::all(&self.own), self.residuals.grid.scale);
        channels.send(worker, &Request::Totals(worker))?;
        let only = Vec::from_iter(self.workers.iter().filter(|(node, _)| *node == worker).cloned());
        Ok(self.holder.multiply(channels, &matrix, &only, &Cotangents(vec![vector]), scale).await?.1.concat())
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, weights: &StepWeights, figure: Figure) -> Result<u64> {
        let figures = self.figures(channels, weights, figure).await?;
        Ok(figures.into_iter().flatten().fold(0, i64::wrapping_add) as u64)
    }
}

pub(super) struct OpenWorker {
    table: Arc<Quantized>,
    scores: usize,
    grid: Grid,
    owner: Owner,
    weighted: WeightedOwner,
}

impl OpenWorker {
    /// None for a worker without inputs, which is asked for nothing more.
    pub(super) async fn start(channels: &mut Channels<'_>, setup: &Setup, grid: Grid) -> Result<Option<Self>> {
        let table = setup.quantized();
        let owner = start_owner(channels, setup.protect, &TableMatrix::all(&table)).await?;
        if table.inputs() == 0 {
            return Ok(None);
        }
        let (tiling, scale) = grid.weighing(&Layout::of_table(&table), table.rows);
        let weighted = match setup.protect {
            Protect::None => WeightedOwner::plain(NodeId::COORDINATOR, scale),
            _ => {
                WeightedOwner::start(channels, NodeId::COORDINATOR, &TableMatrix::of_every_row(&table), tiling, scale)
                    .await?
            }
        };
        Ok(Some(Self { table, scores: separate_scores(setup.shape.outputs), grid, owner, weighted }))
    }
}

#[async_trait(?Send)]
impl WorkerProtection for OpenWorker {
    async fn gradient(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        self.sum(channels, Figure::Cotangent).await?;
        self.owner.multiply(channels, &TableMatrix::all(&self.table), self.scores, self.grid.scale).await
    }

    async fn totals(&mut self, channels: &mut Channels<'_>, _: NodeId) -> Result<()> {
        self.owner.multiply(channels, &TableMatrix::all(&self.table), 1, self.grid.scale).await
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, figure: Figure) -> Result<()> {
        let matrix = TableMatrix::of_every_row(&self.table);
        self.weighted.give(channels, &matrix, self.scores, figure.positions(&self.table.order)).await
    }
}

/// For the link to a worker with this `layout`.
pub(super) fn forecast(setup: &Setup, steps: Option<u32>, layout: &Layout, grid: Grid) -> Forecast {
    let (table, inputs, scores) = (setup.quantized(), layout.inputs(), separate_scores(setup.shape.outputs));
    if inputs == 0 {
        return Forecast::default();
    }
    let protect = setup.protect.min(Protect::Labels);
    let (tiling, scale) = grid.weighing(layout, table.rows);
    let [hints, weights] =
        if protect == Protect::None { [0, 8 * inputs] } else { [tiling.hint_bytes(), tiling.vector_bytes(scale)] };
    let parts =
        |rows: usize| Cost { bytes: (weights + rows * (scale.width() as usize + 1) / 8) as f64, exchanges: 2.0 };
    let step = parts(table.training) + forecast::product(protect, grid.scale, table.training, inputs);
    let final_scores = Cost { bytes: (table.rows * scoring::bits(layout) / 8) as f64, exchanges: 2.0 };
    let hints = Cost { bytes: hints as f64, exchanges: if hints > 0 { 2.0 } else { 0.0 } };
    Forecast {
        start: forecast::start(protect, inputs) + hints + final_scores,
        steps: (step.times(forecast::steps(steps) as f64) + parts(table.order.held_out().len())).lanes(scores as f64),
    }
}
