//! Linear models under `both`: the worker's part of each score and d stay in shares. The two parties run the same steps.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::product::{Product, WeightHolder, WeightedOwner};
use mpc::{Cost, Factors, NoisyShares, Session, Shares, To, Truncation, Variants, signed_worths, unsigned_worths};
use table::Quantized;

use super::grid::Grid;
use super::layout::Layout;
use super::protection::{Protection, StepWeights, WorkerProtection};
use super::residuals::{Figure, OwnPart, Residuals, SUM_BITS};
use super::scoring;
use super::settings::PERIOD;
use crate::family::protection::forecast::{self, Forecast};
use crate::family::protection::{
    COORDINATOR_SIDE, LOOKUP_VALUES, TABLE_BITS, TableIndex, TableMatrix, TrainingSession, batches, start_session,
    wrapped,
};
use crate::family::{Guard, Judging, Opened, Protect, Setup};
use crate::objective::separate_scores;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::shares::Purpose;

/// One party's side. `End` is its end of the product Xw.
pub(super) struct SharedLinear<End> {
    session: TrainingSession,
    end: End,
    steps: Steps,
}

/// The steps from the worker's part of each score to the sums that the coordinator learns.
struct Steps {
    /// By side: how many inputs it has.
    inputs: [usize; 2],
    scores: usize,
    table: Arc<Quantized>,
    grid: Grid,
    guard: Arc<dyn Guard>,
    to_index: Variants,
    /// Only the coordinator has them.
    residuals: Option<Arc<Residuals>>,
}

/// The worker's parts of the scores at some positions, by score and then by row, and the coordinator's own.
struct Parts<'a> {
    shares: NoisyShares,
    positions: Range<usize>,
    own: &'a [OwnPart],
}

impl Steps {
    fn new(setup: &Setup, inputs: [usize; 2], grid: Grid, residuals: Option<Arc<Residuals>>) -> Self {
        // A product's result brings a spare bit with it.
        let to_index = TableIndex { fine_bits: grid.fine_bits + 1, ..grid.index() }.circuit();
        let (scores, guard) = (separate_scores(setup.shape.outputs), setup.guard.clone());
        Self { inputs, scores, table: setup.quantized(), grid, guard, to_index, residuals }
    }

    /// What one gradient opens.
    fn opened(&self) -> Opened {
        Opened { to_coordinator: ((self.inputs[0] + self.inputs[1]) * self.scores) as u64, to_worker: 0 }
    }

    /// The width of the shares of a `figure`, and the worths of the bits of its entry in a row's table.
    fn form(&self, figure: Figure) -> (u32, Vec<i64>) {
        match figure {
            Figure::Cotangent => (self.grid.scale.width(), signed_worths(self.grid.bits)),
            _ if self.grid.is_quadratic => (u64::BITS, Vec::new()),
            _ => (SUM_BITS + (self.scores * self.table.rows).ilog2() + 1, unsigned_worths(SUM_BITS)),
        }
    }

    fn truncation(&self, figure: Figure) -> Truncation {
        Truncation::new(self.grid.part_bits(), self.grid.fine_bits, self.form(figure).0)
    }

    /// Whether some rows' errors count other than once in a `figure`.
    fn has_counts(&self, figure: Figure) -> bool {
        self.grid.weight_bits > 1 || self.table.order.has_slots() || figure != Figure::Cotangent
    }

    /// A `figure` for each of the `parts`.
    async fn figures(&self, session: &mut Session<'_>, mut parts: Parts<'_>, figure: Figure) -> Result<Shares> {
        parts.shares.add_own(parts.own.iter().flat_map(|own| own.added.iter().copied()));
        let (width, worths) = self.form(figure);
        let rows = parts.positions.len();
        let mut all = Shares::zeros(0, width);
        for numbers in batches(0..self.scores * rows, 2 * LOOKUP_VALUES) {
            let totals = parts.shares.pick(numbers.clone());
            if self.grid.is_quadratic {
                let first = parts.positions.start;
                all.append(self.of_errors(session, &totals, first + numbers.start..first + numbers.end, figure).await?);
                continue;
            }
            let indices = session.evaluate_results(self.to_index.for_lanes(numbers.len()), &totals).await?;
            let known = self.residuals.as_deref().map(|residuals| (residuals, residuals.unit(figure)));
            let table = |at: usize, entries: &mut [u16]| {
                let (residuals, unit) = known.expect("only the coordinator makes tables");
                let number = numbers.start + at;
                let entry = residuals.row_table((figure, unit), &parts.own[number / rows], number % rows);
                (0..).zip(entries).for_each(|(index, place)| *place = entry(wrapped(index, TABLE_BITS)) as u16);
            };
            let entries = session.lookup(&indices, worths.len() as u32, &table).await?;
            all.append(session.b2a(&entries, &worths, width).await?);
        }
        Ok(all)
    }

    /// The same for a quadratic loss, at some `positions`: each error or its square, times its count.
    async fn of_errors(
        &self,
        session: &mut Session<'_>,
        totals: &NoisyShares,
        positions: Range<usize>,
        figure: Figure,
    ) -> Result<Shares> {
        let mut errors = session.truncate(&self.truncation(figure), totals).await?;
        errors -= &session.public(positions.clone().map(|_| self.grid.error_offset()), self.form(figure).0);
        if figure != Figure::Cotangent {
            errors = session.squares(&errors).await?;
        }
        if !self.has_counts(figure) {
            return Ok(errors);
        }
        let counts =
            self.residuals.iter().flat_map(|it| positions.clone().map(|position| it.count(figure, position).into()));
        let counts = Factors { owner: COORDINATOR_SIDE, values: counts.collect(), width: self.grid.weight_bits };
        session.multiply(&counts, &errors, 1).await
    }

    /// The coordinator learns Xᵀd for both parties' inputs.
    async fn gradient(&self, session: &mut Session<'_>, parts: Parts<'_>) -> Result<Vec<i64>> {
        self.guard.open(self.opened())?;
        let cotangents = self.figures(session, parts, Figure::Cotangent).await?;
        self.products(session, &cotangents).await
    }

    /// The same for a `vector` that the coordinator knows. The worker gives zeros.
    async fn totals(&self, session: &mut Session<'_>, vector: Vec<i64>) -> Result<Vec<i64>> {
        self.guard.open(self.opened())?;
        self.products(session, &Shares::own(vector, self.grid.scale.width())).await
    }

    async fn products(&self, session: &mut Session<'_>, cotangents: &Shares) -> Result<Vec<i64>> {
        let by_score = Vec::from_iter(
            base::ranges::cut(0..cotangents.count(), self.table.training).map(|rows| cotangents.pick(rows)),
        );
        let peer_inputs = Vec::from_iter(0..self.inputs[session.side().other() as usize]);
        let matrix = &TableMatrix::all(&self.table);
        let product = Product { matrix, peer_inputs: &peer_inputs, lists: by_score.iter().collect(), lanes: 1 };
        let noisy = session.products(&[product], self.grid.scale).await?;
        let sums = Shares::concat(session.without_noise(&noisy[0]).await?);
        Ok(session.reveal(Purpose::Gradient, To::First(&sums)).await?.signed())
    }

    /// The coordinator learns the sum of a `figure`. Every row that is held out takes part in a loss, so the worker does not learn
    /// which of them validate.
    async fn sum(&self, session: &mut Session<'_>, parts: Parts<'_>, figure: Figure) -> Result<Vec<u64>> {
        let total = self.figures(session, parts, figure).await?.total();
        Ok(session.reveal(Purpose::ValidationLoss, To::First(&total)).await?.unsigned())
    }

    /// What [`figures`](Self::figures) costs.
    fn cost(&self, figure: Figure) -> Cost {
        let (width, worths) = self.form(figure);
        let count = self.scores * figure.positions(&self.table.order).len();
        let lanes = batches(0..count, 2 * LOOKUP_VALUES).next().map_or(0, |numbers| numbers.len());
        let each = if self.grid.is_quadratic {
            let squaring = Cost::multiply(width, width).times(f64::from(figure != Figure::Cotangent));
            let counting = Cost::multiply(self.grid.weight_bits, width).times(self.has_counts(figure).into());
            self.truncation(figure).cost(lanes) + squaring + counting
        } else {
            let steps = self.to_index.for_lanes(lanes).cost()
                + Cost::lookup(TABLE_BITS, worths.len() as u32)
                + Cost::b2a(&worths, width);
            // The party that ends one of the three begins the next.
            Cost { exchanges: steps.exchanges - 2.0, ..steps }
        };
        Cost { bytes: each.bytes * count as f64, exchanges: each.exchanges * count.div_ceil(lanes.max(1)) as f64 }
    }

    /// For a worker with this `layout`. `steps` are those that the job sets.
    fn forecast(&self, setup: &Setup, steps: Option<u32>, layout: &Layout) -> Forecast {
        let Self { inputs, scores, grid, table, .. } = self;
        let (tiling, scale) = grid.weighing(layout, table.rows);
        let weights = Cost { bytes: (scores * tiling.vector_bytes(scale)) as f64, exchanges: 1.0 };
        let products = inputs.map(|inputs| forecast::product(Protect::Both, grid.scale, table.training, inputs));
        let opening = (Cost::exchange(1, grid.scale.width()) + Cost::exchange(0, u64::BITS))
            .lanes((inputs[0] + inputs[1]) as f64);
        let step =
            weights + self.cost(Figure::Cotangent) + (products[0].beside(products[1]) + opening).lanes(*scores as f64);
        let validation = weights + self.cost(Figure::Loss) + Cost::MESSAGE;
        let held_out = table.order.held_out().len()
            * usize::from(setup.judging != Judging::Scores || table.rows > setup.rows.training);
        let final_scores = Cost::exchange(1, u32::BITS).lanes((held_out * scores * scoring::bits(layout)) as f64);
        let hints = Cost { bytes: tiling.hint_bytes() as f64, exchanges: 2.0 };
        let steps = forecast::steps(steps);
        Forecast {
            start: forecast::start(Protect::Both, inputs[0] + inputs[1])
                + hints
                + final_scores
                + setup.tally_shape().cost(),
            steps: step.times(steps as f64) + validation.times(steps.div_ceil(PERIOD as usize) as f64),
        }
    }

    /// Says what the run will cost, and starts its session.
    async fn start(
        &self,
        channels: &mut Channels<'_>,
        setup: &Setup,
        steps: Option<u32>,
        layout: &Layout,
    ) -> Result<TrainingSession> {
        forecast::announce(channels, steps, self.forecast(setup, steps, layout));
        let transfers = self.table.rows * self.scores * self.grid.part_bits() as usize;
        start_session(channels, &TableMatrix::all(&self.table), self.inputs, transfers, &setup.session).await
    }
}

impl SharedLinear<WeightHolder> {
    /// The worker has this `layout`, and the job sets these `steps`.
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        (setup, set_steps): (&Setup, Option<u32>),
        layout: &Layout,
        residuals: Arc<Residuals>,
    ) -> Result<Self> {
        let steps = Steps::new(setup, [setup.quantized().inputs(), layout.inputs()], residuals.grid, Some(residuals));
        let session = steps.start(channels, setup, set_steps, layout).await?;
        let (tiling, scale) = steps.grid.weighing(layout, steps.table.rows);
        Ok(Self { session, end: WeightHolder::start(channels, NodeId::worker(0), tiling, scale).await?, steps })
    }

    fn parts<'a>(
        &mut self,
        channels: &mut Channels<'_>,
        weights: &'a StepWeights,
        figure: Figure,
    ) -> Result<Parts<'a>> {
        let positions = figure.positions(&self.steps.table.order);
        Ok(Parts {
            shares: self.end.share(channels, &weights.workers[0], positions.clone())?,
            positions,
            own: &weights.own,
        })
    }
}

#[async_trait(?Send)]
impl Protection for SharedLinear<WeightHolder> {
    fn has_room(&self, products: u64) -> bool {
        self.steps
            .guard
            .has_room(Opened { to_coordinator: products * self.steps.opened().to_coordinator, to_worker: 0 })
    }

    async fn gradient(
        &mut self,
        channels: &mut Channels<'_>,
        weights: &StepWeights,
        _: Option<&mut Attack>,
    ) -> Result<Vec<Vec<i64>>> {
        let parts = self.parts(channels, weights, Figure::Cotangent)?;
        let mut own = self.steps.gradient(&mut self.session.on(channels), parts).await?;
        let theirs = own.split_off(self.steps.inputs[0] * self.steps.scores);
        Ok(vec![own, theirs])
    }

    async fn totals(&mut self, channels: &mut Channels<'_>, _: NodeId, vector: Vec<i64>) -> Result<Vec<i64>> {
        Ok(self.steps.totals(&mut self.session.on(channels), vector).await?.split_off(self.steps.inputs[0]))
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, weights: &StepWeights, figure: Figure) -> Result<u64> {
        let parts = self.parts(channels, weights, figure)?;
        Ok(self.steps.sum(&mut self.session.on(channels), parts, figure).await?[0])
    }
}

impl SharedLinear<WeightedOwner> {
    /// The coordinator has so many `inputs`.
    pub(super) async fn join(
        channels: &mut Channels<'_>,
        (setup, set_steps): (&Setup, Option<u32>),
        inputs: usize,
        grid: Grid,
    ) -> Result<Self> {
        let table = setup.quantized();
        let (steps, layout) = (Steps::new(setup, [inputs, table.inputs()], grid, None), Layout::of_table(&table));
        let session = steps.start(channels, setup, set_steps, &layout).await?;
        let (tiling, scale) = grid.weighing(&layout, table.rows);
        let end =
            WeightedOwner::start(channels, NodeId::COORDINATOR, &TableMatrix::of_every_row(&table), tiling, scale)
                .await?;
        Ok(Self { session, end, steps })
    }

    async fn parts(&self, channels: &mut Channels<'_>, figure: Figure) -> Result<Parts<'static>> {
        let Steps { table, scores, .. } = &self.steps;
        let positions = figure.positions(&table.order);
        let shares = self.end.share(channels, &TableMatrix::of_every_row(table), *scores, positions.clone()).await?;
        Ok(Parts { shares, positions, own: &[] })
    }
}

#[async_trait(?Send)]
impl WorkerProtection for SharedLinear<WeightedOwner> {
    async fn gradient(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let parts = self.parts(channels, Figure::Cotangent).await?;
        self.steps.gradient(&mut self.session.on(channels), parts).await.map(drop)
    }

    async fn totals(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        self.steps.totals(&mut self.session.on(channels), vec![0; self.steps.table.training]).await.map(drop)
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, figure: Figure) -> Result<()> {
        let parts = self.parts(channels, figure).await?;
        self.steps.sum(&mut self.session.on(channels), parts, figure).await.map(drop)
    }
}
