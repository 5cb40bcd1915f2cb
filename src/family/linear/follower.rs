//! A linear model under `both` at a worker that holds no shares. It hands its term of each product over to the two that do.

use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::Cost;
use mpc::product::{Follower, WeightedOwner};
use table::Quantized;

use super::grid::Grid;
use super::layout::Layout;
use super::protection::WorkerProtection;
use super::residuals::Figure;
use super::scoring;
use super::settings::PERIOD;
use crate::family::protection::forecast::{self, Forecast};
use crate::family::protection::{TableMatrix, start_follower};
use crate::family::{Guard, Opened, Setup};
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;

pub(super) struct FollowedLinear {
    follower: Follower,
    weighted: WeightedOwner,
    table: Arc<Quantized>,
    scores: usize,
    grid: Grid,
    guard: Arc<dyn Guard>,
    /// By one gradient.
    opened: Opened,
}

impl FollowedLinear {
    /// The other parties have so many inputs. None if this worker has none, and is asked for nothing more.
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        (setup, steps): (&Setup, Option<u32>),
        others: usize,
        grid: Grid,
    ) -> Result<Option<Self>> {
        let (table, scores) = (setup.quantized(), separate_scores(setup.shape.outputs));
        let layout = Layout::of_table(&table);
        forecast::announce(channels, steps, forecast(setup, steps, &layout, grid));
        let Some(follower) = start_follower(channels, &TableMatrix::all(&table)).await? else { return Ok(None) };
        let (tiling, scale) = grid.weighing(&layout, table.rows);
        let weighted =
            WeightedOwner::start(channels, NodeId::COORDINATOR, &TableMatrix::of_every_row(&table), tiling, scale)
                .await?;
        let opened = Opened { to_coordinator: ((others + table.inputs()) * scores) as u64, to_worker: 0 };
        Ok(Some(Self { follower, weighted, table, scores, grid, guard: setup.guard.clone(), opened }))
    }

    async fn multiply(&self, channels: &mut Channels<'_>, vectors: usize) -> Result<()> {
        let select = |inputs: &[usize]| TableMatrix::of_inputs(&self.table, inputs);
        self.follower.multiply(channels, self.grid.scale, vectors, select).await
    }
}

#[async_trait(?Send)]
impl WorkerProtection for FollowedLinear {
    async fn gradient(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        self.guard.open(self.opened)?;
        self.sum(channels, Figure::Cotangent).await?;
        self.multiply(channels, self.scores).await
    }

    async fn totals(&mut self, channels: &mut Channels<'_>, _: NodeId) -> Result<()> {
        self.guard.open(self.opened)?;
        self.multiply(channels, 1).await
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, figure: Figure) -> Result<()> {
        let (matrix, positions) = (TableMatrix::of_every_row(&self.table), figure.positions(&self.table.order));
        let terms = self.weighted.share(channels, &matrix, self.scores, positions).await?;
        self.follower.hand_over(channels, terms)
    }
}

/// For the link to a follower with this `layout`.
pub(super) fn forecast(setup: &Setup, steps: Option<u32>, layout: &Layout, grid: Grid) -> Forecast {
    let (table, inputs, scores) = (setup.quantized(), layout.inputs(), separate_scores(setup.shape.outputs));
    if inputs == 0 {
        return Forecast::default();
    }
    let ((tiling, scale), held_out, steps) =
        (grid.weighing(layout, table.rows), table.order.held_out().len(), forecast::steps(steps));
    let parts =
        |rows: usize| Cost { bytes: (tiling.vector_bytes(scale) + rows * size_of::<u64>()) as f64, exchanges: 2.0 };
    let step = parts(table.training) + forecast::followed_product(grid.scale, table.training, inputs);
    let once = Cost { bytes: (tiling.hint_bytes() + held_out * scoring::bits(layout) / 8) as f64, exchanges: 2.0 };
    let validations = steps.div_ceil(PERIOD as usize);
    Forecast {
        start: forecast::start_of_follower(inputs) + once,
        steps: (step.times(steps as f64) + parts(held_out).times(validations as f64)).lanes(scores as f64),
    }
}
