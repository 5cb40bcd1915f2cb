//! Linear models under `both`: the workers' part of each score and d stay in shares. The coordinator and the lead run the same steps.

use super::follower;
use crate::protocol::linear::Request;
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
    COORDINATOR_SIDE, HeldSession, LOOKUP_VALUES, TABLE_BITS, TableIndex, TableMatrix, batches, start_session, wrapped,
};
use crate::family::{Guard, Judging, Opened, Protect, Setup};
use crate::objective::separate_scores;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::shares::Purpose;

/// One party's side. `End` is its end of the products Xw.
pub(super) struct SharedLinear<End> {
    session: HeldSession,
    end: End,
    steps: Steps,
}

/// The steps from the workers' part of each score to the sums that the coordinator learns.
struct Steps {
    own: NodeId,
    /// By node: how many inputs it has.
    inputs: Vec<usize>,
    scores: usize,
    table: Arc<Quantized>,
    grid: Grid,
    guard: Arc<dyn Guard>,
    to_index: Variants,
    /// Only the coordinator has them.
    residuals: Option<Arc<Residuals>>,
}

/// The workers' parts of the scores at some positions, by score and then by row, and the coordinator's own.
struct Parts<'a> {
    shares: NoisyShares,
    positions: Range<usize>,
    own: &'a [OwnPart],
}

impl Steps {
    fn new(setup: &Setup, inputs: Vec<usize>, grid: Grid, residuals: Option<Arc<Residuals>>) -> Self {
        // A product's result brings a spare bit with it.
        let to_index = TableIndex { fine_bits: grid.fine_bits + 1, ..grid.index() }.circuit();
        let (scores, guard) = (separate_scores(setup.shape.outputs), setup.guard.clone());
        Self { own: setup.node, inputs, scores, table: setup.quantized(), grid, guard, to_index, residuals }
    }

    /// What one gradient opens.
    fn opened(&self) -> Opened {
        Opened { to_coordinator: (self.inputs.iter().sum::<usize>() * self.scores) as u64, to_worker: 0 }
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

    /// Adds the followers' terms to this party's `own` shares of the parts for a `figure`, which go by worker.
    async fn parts<'a>(
        &self,
        session: &mut Session<'_>,
        mut shares: Vec<NoisyShares>,
        figure: Figure,
        own: &'a [OwnPart],
    ) -> Result<Parts<'a>> {
        let (positions, holders) = (figure.positions(&self.table.order), [self.own, session.peer()]);
        for follower in
            NodeId::all(self.inputs.len() - 1).filter(|&node| !holders.contains(&node) && self.inputs[node] > 0)
        {
            shares.push(session.take_over(follower, self.scores * positions.len(), self.grid.part_scale()).await?);
        }
        let mut sums = shares.pop().expect("some worker has inputs");
        shares.iter().for_each(|terms| sums += terms);
        Ok(Parts { shares: sums, positions, own })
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

    /// The coordinator learns Xᵀd for every party's inputs.
    async fn gradient(&self, session: &mut Session<'_>, shares: Vec<NoisyShares>, own: &[OwnPart]) -> Result<Vec<i64>> {
        self.guard.open(self.opened())?;
        let parts = self.parts(session, shares, Figure::Cotangent, own).await?;
        let cotangents = self.figures(session, parts, Figure::Cotangent).await?;
        self.products(session, &cotangents, |_| true).await
    }

    /// The same for one `worker`'s, and a `vector` that the coordinator knows. The lead gives zeros.
    async fn totals(&self, session: &mut Session<'_>, worker: NodeId, vector: Vec<i64>) -> Result<Vec<i64>> {
        if self.own.is_coordinator() || self.own == worker {
            self.guard.open(self.opened())?;
        }
        self.products(session, &Shares::own(vector, self.grid.scale.width()), |node| node == worker).await
    }

    /// For the inputs of the nodes that are `wanted`.
    async fn products(
        &self,
        session: &mut Session<'_>,
        cotangents: &Shares,
        is_wanted: impl Fn(NodeId) -> bool,
    ) -> Result<Vec<i64>> {
        let by_score = Vec::from_iter(
            base::ranges::cut(0..cotangents.count(), self.table.training).map(|rows| cotangents.pick(rows)),
        );
        let of_node = |node: NodeId| Vec::from_iter((0..self.inputs[node]).filter(|_| is_wanted(node)));
        let inputs = &Vec::from_iter(NodeId::all(self.inputs.len() - 1).map(of_node));
        let matrix = &TableMatrix::of(&self.table, (0..self.table.columns.len()).filter(|_| is_wanted(self.own)));
        let noisy = session
            .products(&[Product { matrix, inputs, lists: by_score.iter().collect(), lanes: 1 }], self.grid.scale)
            .await?;
        let sums = session.without_noise(&noisy[0]).await?;
        Ok(session.reveal(Purpose::Gradient, To::First(&sums)).await?.signed())
    }

    /// The coordinator learns the sum of a `figure`. Every row that is held out takes part in a loss, so no worker learns
    /// which of them validate.
    async fn sum(
        &self,
        session: &mut Session<'_>,
        shares: Vec<NoisyShares>,
        own: &[OwnPart],
        figure: Figure,
    ) -> Result<Vec<u64>> {
        let parts = self.parts(session, shares, figure, own).await?;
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

    /// For the link to a `lead` with this `layout`. The workers' rows have so many `bits`, and the job sets these `steps`.
    fn forecast(&self, setup: &Setup, steps: Option<u32>, (lead, layout): (NodeId, &Layout), bits: usize) -> Forecast {
        let Self { scores, grid, table, .. } = self;
        let inputs: usize = self.inputs.iter().sum();
        let weighing = (layout.inputs() > 0).then(|| grid.weighing(layout, table.rows));
        let [hint_bytes, weight_bytes] =
            weighing.map_or([0; 2], |(tiling, scale)| [tiling.hint_bytes(), tiling.vector_bytes(scale)]);
        let weights = Cost { bytes: (scores * weight_bytes) as f64, exchanges: 1.0 };
        let products = [self.inputs[lead], inputs]
            .map(|inputs| forecast::product(Protect::Both, grid.scale, table.training, inputs));
        let opening = (Cost::exchange(1, grid.scale.width()) + Cost::exchange(0, u64::BITS)).lanes(inputs as f64);
        let step =
            weights + self.cost(Figure::Cotangent) + (products[0].beside(products[1]) + opening).lanes(*scores as f64);
        let validation = weights + self.cost(Figure::Loss) + Cost::MESSAGE;
        let held_out = table.order.held_out().len()
            * usize::from(setup.judging != Judging::Scores || table.rows > setup.rows.training);
        let final_scores = Cost::exchange(1, u32::BITS).lanes((held_out * scores * bits) as f64);
        let hints = Cost { bytes: hint_bytes as f64, exchanges: 2.0 };
        let steps = forecast::steps(steps);
        Forecast {
            start: forecast::start(Protect::Both, inputs) + hints + final_scores + setup.tally_shape().cost(),
            steps: step.times(steps as f64) + validation.times(steps.div_ceil(PERIOD as usize) as f64),
        }
    }

    async fn start(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<HeldSession> {
        let transfers = self.table.rows * self.scores * self.grid.part_bits() as usize;
        start_session(channels, &TableMatrix::all(&self.table), &self.inputs, transfers, &setup.session).await
    }
}

impl SharedLinear<Vec<WeightHolder>> {
    /// The workers have these `layouts`, and the job sets these `steps`.
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        (setup, set_steps): (&Setup, Option<u32>),
        layouts: &[Layout],
        residuals: Arc<Residuals>,
    ) -> Result<Self> {
        let inputs = [setup.quantized().inputs()].into_iter().chain(layouts.iter().map(Layout::inputs)).collect();
        let (grid, lead) = (residuals.grid, channels.crew.lead);
        let steps = Steps::new(setup, inputs, grid, Some(residuals));
        let with_lead = steps.forecast(
            setup,
            set_steps,
            (lead, &layouts[lead.index() - 1]),
            layouts.iter().map(scoring::bits).sum(),
        );
        let followers = channels.peers().zip(layouts).filter(|&(worker, _)| worker != lead);
        let links = followers.map(|(_, layout)| follower::forecast(setup, set_steps, layout, grid));
        forecast::announce(channels, set_steps, with_lead + links.sum());
        let (session, mut end) = (steps.start(channels, setup).await?, Vec::new());
        for (worker, layout) in channels.peers().zip(layouts).filter(|(_, layout)| layout.inputs() > 0) {
            let (tiling, scale) = grid.weighing(layout, steps.table.rows);
            end.push(WeightHolder::start(channels, worker, tiling, scale).await?);
        }
        Ok(Self { session, end, steps })
    }

    /// By worker that has inputs.
    fn shares(
        &mut self,
        channels: &mut Channels<'_>,
        weights: &StepWeights,
        figure: Figure,
    ) -> Result<Vec<NoisyShares>> {
        let positions = figure.positions(&self.steps.table.order);
        self.end
            .iter_mut()
            .zip(&weights.workers)
            .map(|(end, weights)| end.share(channels, weights, positions.clone()))
            .collect()
    }
}

#[async_trait(?Send)]
impl Protection for SharedLinear<Vec<WeightHolder>> {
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
        let shares = self.shares(channels, weights, Figure::Cotangent)?;
        let mut sums = self.steps.gradient(&mut self.session.on(channels), shares, &weights.own).await?.into_iter();
        let counts = self.steps.inputs.iter().filter(|&&inputs| inputs > 0);
        Ok(counts.map(|inputs| sums.by_ref().take(inputs * self.steps.scores).collect()).collect())
    }

    async fn totals(&mut self, channels: &mut Channels<'_>, worker: NodeId, vector: Vec<i64>) -> Result<Vec<i64>> {
        channels.tell(worker.bit() | channels.crew.lead.bit(), &Request::Totals(worker))?;
        self.steps.totals(&mut self.session.on(channels), worker, vector).await
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, weights: &StepWeights, figure: Figure) -> Result<u64> {
        let shares = self.shares(channels, weights, figure)?;
        Ok(self.steps.sum(&mut self.session.on(channels), shares, &weights.own, figure).await?[0])
    }
}

/// A lead may have no inputs of its own.
impl SharedLinear<Option<WeightedOwner>> {
    /// `inputs` go by node.
    pub(super) async fn join(
        channels: &mut Channels<'_>,
        (setup, set_steps): (&Setup, Option<u32>),
        inputs: Vec<usize>,
        grid: Grid,
    ) -> Result<Self> {
        let table = setup.quantized();
        let layout = Layout::of_table(&table);
        let bits = scoring::bits(&layout) + inputs[1..].iter().sum::<usize>() - layout.inputs();
        let steps = Steps::new(setup, inputs, grid, None);
        forecast::announce(channels, set_steps, steps.forecast(setup, set_steps, (setup.node, &layout), bits));
        let (session, mut end) = (steps.start(channels, setup).await?, None);
        if layout.inputs() > 0 {
            let ((tiling, scale), matrix) = (grid.weighing(&layout, table.rows), TableMatrix::of_every_row(&table));
            end = Some(WeightedOwner::start(channels, NodeId::COORDINATOR, &matrix, tiling, scale).await?);
        }
        Ok(Self { session, end, steps })
    }

    async fn shares(&self, channels: &mut Channels<'_>, figure: Figure) -> Result<Vec<NoisyShares>> {
        let (Steps { table, scores, .. }, Some(end)) = (&self.steps, &self.end) else { return Ok(Vec::new()) };
        Ok(vec![end.share(channels, &TableMatrix::of_every_row(table), *scores, figure.positions(&table.order)).await?])
    }
}

#[async_trait(?Send)]
impl WorkerProtection for SharedLinear<Option<WeightedOwner>> {
    async fn gradient(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let shares = self.shares(channels, Figure::Cotangent).await?;
        self.steps.gradient(&mut self.session.on(channels), shares, &[]).await.map(drop)
    }

    async fn totals(&mut self, channels: &mut Channels<'_>, worker: NodeId) -> Result<()> {
        self.steps.totals(&mut self.session.on(channels), worker, vec![0; self.steps.table.training]).await.map(drop)
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, figure: Figure) -> Result<()> {
        let shares = self.shares(channels, figure).await?;
        self.steps.sum(&mut self.session.on(channels), shares, &[], figure).await.map(drop)
    }
}
