//! The coordinator's side of a linear model. It keeps every party's weights. A step is one gradient, and each penalty is run to its
//! optimum.

use super::totals::RowTotals;
use crate::family::plain::BinTotals;
use std::sync::Arc;
use table::Workers;

use async_trait::async_trait;
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use bincode::{Decode, Encode};
use mpc::Malformed;

use super::descent::{Descent, Problem, Trial};
use super::grid::Grid;
use super::model::StoredLinear;
use super::open::{self, OpenLinear};
use super::parties::{Parties, PartyInputs};
use super::protection::{Protection, StepWeights};
use super::residuals::{self, Figure, Residuals};
use super::settings::PERIOD;
use super::shared::SharedLinear;
use super::weights::is_within_limit;
use super::{Linear, earlier, scoring};
use crate::family::protection::{forecast, warn_of_few_rows};
use crate::family::{Learner, Opened, Protect, Setup, Step, Stopping, StoredShard, Supervision};
use crate::objective::outputs_from_margins;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::linear::{Reply, Request};
use crate::runtime::{Resumable, Snapshot, SnapshotWriter};

/// The penalties that are tried in turn. Unless the loss is quadratic, that ends once two in a row bring no gain. Otherwise the
/// difference of two like columns may show only under the last.
const PENALTIES: [f64; 7] = [1000.0, 100.0, 30.0, 10.0, 1.0, 0.1, 0.01];
const WITHOUT_GAIN: u32 = 2;
/// The penalty where none can be chosen.
const USUAL_PENALTY: f64 = 1.0;
/// A penalty's optimum is reached when the summed loss is twice in a row predicted to fall by less than this.
const TOLERANCE: f64 = 0.02;
const QUADRATIC_TOLERANCE: f64 = 0.0002;
/// Where a penalty is chosen among several and steps cross a link, it is enough that a likelihood is once predicted to gain less than this.
const CHOOSING_TOLERANCE: f64 = 0.25;

pub(super) struct LinearLearner {
    settings: Linear,
    setup: Setup,
    parties: Parties,
    validation_rows: usize,
    penalties: Vec<f64>,
    problem: Problem,
    residuals: Arc<Residuals>,
    /// None once training is over.
    protection: Option<Box<dyn Protection>>,
    state: State,
    /// After a checkpoint of an earlier release: the weights of the parties that have handed theirs over.
    handed_over: Vec<Vec<f64>>,
    /// What is added to the finished margin, so that the training total is right.
    balance: f64,
    /// For a scorecard that is reported. Once training is over, they give the `bins`.
    row_totals: Option<RowTotals>,
    bins: Vec<Vec<BinTotals>>,
}

/// All that a checkpoint holds.
#[derive(Encode, Decode)]
struct State {
    steps: u64,
    /// How many penalties have been begun, and the steps taken with the last.
    begun: u32,
    steps_of_penalty: u32,
    /// How many moves in a row were predicted to gain too little.
    small_moves: u32,
    /// The step of the rows' tables. It never shrinks, so that their rounding settles.
    table_step: i32,
    /// Both go by score.
    descents: List<Descent>,
    kept: List<List<f64>>,
}

/// Whether a coordinator with so many `inputs` may solve its gradients for the worker's part of each score. This is a rule of thumb.
pub(super) fn shows_partial_scores(inputs: usize, training_rows: usize) -> bool {
    2 * inputs >= training_rows
}

/// If no worker has an input, nothing of the rows crosses at any level.
fn has_shares(setup: &Setup, parties: &Parties) -> bool {
    setup.protect == Protect::Both && parties.contributors().count() > 0
}

async fn start_protection(
    channels: &mut Channels<'_>,
    (setup, steps): (&Setup, Option<u32>),
    parties: &Parties,
    residuals: &Arc<Residuals>,
) -> Result<Box<dyn Protection>> {
    let layouts = Vec::from_iter(parties.workers().iter().map(|worker| worker.layout.clone()));
    if has_shares(setup, parties) {
        for PartyInputs { node, .. } in parties.contributors() {
            warn_of_few_rows(
                channels,
                *node,
                shows_partial_scores(setup.quantized().inputs(), setup.rows.held_by(*node)),
            );
        }
        return Ok(Box::new(SharedLinear::start(channels, (setup, steps), &layouts, residuals.clone()).await?));
    }
    let forecasts = layouts.iter().map(|layout| open::forecast(setup, steps, layout, residuals.grid));
    forecast::announce(channels, steps, forecasts.sum());
    Ok(Box::new(OpenLinear::start(channels, setup, &layouts, residuals.clone()).await?))
}

impl LinearLearner {
    pub(super) async fn start(
        settings: &Linear,
        channels: &mut Channels<'_>,
        setup: &Setup,
        supervision: &Supervision<'_>,
    ) -> Result<Self> {
        let parties = Parties::meet(channels, &settings.parties[setup.node], setup).await?;
        let only_worker = if let [worker] = parties.workers() { Some(&worker.layout) } else { None };
        let (grid, order) = (Grid::of(setup, &settings.participants, only_worker), setup.quantized().order.clone());
        let residuals = Arc::new(Residuals::new(supervision, &setup.training, order, grid, settings.seed));
        let protection = Some(start_protection(channels, (setup, settings.steps), &parties, &residuals).await?);
        let penalties = match settings.penalty {
            None if settings.steps.is_none() && !supervision.validation.is_empty() => PENALTIES.to_vec(),
            given => vec![given.unwrap_or(USUAL_PENALTY)],
        };

        let start = |&first: &f64| {
            List((0..parties.inputs()).map(|input| if input == parties.intercept() { first } else { 0.0 }).collect())
        };
        let kept = List(residuals.first_scores().iter().map(start).collect());
        let descents = kept.0.iter().map(|weights| Descent::at(weights.0.clone())).collect();
        let curvature = residuals.table().map_or(1.0, |table| table.first_hessian);
        let sign = supervision.target.margin_scale(Some(supervision.positive)).0.signum();
        let noise = if grid.is_quadratic { QUADRATIC_TOLERANCE } else { TOLERANCE } / 4.0;
        let has_points = settings.is_scorecard && supervision.is_reported && setup.shape.outputs <= 2;
        Ok(Self {
            settings: settings.clone(),
            setup: setup.clone(),
            validation_rows: supervision.validation.len(),
            penalties,
            problem: parties.problem(setup, curvature, sign, noise),
            parties,
            residuals,
            protection,
            state: State { steps: 0, begun: 0, steps_of_penalty: 0, small_moves: 0, table_step: 0, descents, kept },
            handed_over: Vec::new(),
            balance: 0.0,
            row_totals: has_points.then(|| RowTotals::new(setup, supervision)),
            bins: Vec::new(),
        })
    }

    /// The lead holds its shares even if it has no input.
    fn ask(&self, channels: &mut Channels<'_>, request: &Request) -> Result<()> {
        let lead = if has_shares(&self.setup, &self.parties) { channels.crew.lead.bit() } else { 0 };
        channels.tell(self.parties.contributors().fold(lead, |all, worker| all | worker.node.bit()), request)
    }

    /// Readies the problem for the last penalty that has been begun.
    fn take_up_penalty(&mut self) {
        let penalty = self.penalties[self.state.begun as usize - 1];
        self.problem.penalties = vec![penalty; self.parties.inputs()];
        self.problem.penalties[self.parties.intercept()] = 0.0;
        self.problem.preconditioner.set_penalties(&self.problem.penalties);
    }

    fn trials(&self) -> Vec<Trial> {
        self.state.descents.0.iter().map(|descent| descent.trial(&self.problem)).collect()
    }

    /// By score.
    fn weights(&self) -> Vec<Vec<f64>> {
        self.state.descents.0.iter().map(|descent| descent.weights.0.clone()).collect()
    }

    /// Some `weights`, which go by score, as the products take them for a `figure`.
    fn for_products(&mut self, weights: &[Vec<f64>], figure: Figure) -> StepWeights {
        let partners = Vec::from_iter(self.parties.contributors().map(|worker| worker.weights(weights)));
        for score in 0..weights.len() {
            let sizes = partners.iter().map(|it| it.layout.sum_sizes(it.of_score(score), &it.means));
            let sizes = sizes.fold([0.0; 2], |all, one| [libm::hypot(all[0], one[0]), all[1] + one[1]]);
            self.state.table_step = self.state.table_step.max(residuals::step_for(sizes));
        }
        let (table, step) = (self.setup.quantized(), self.state.table_step);
        let (positions, own) = (figure.positions(&table.order), self.parties.own_weights(weights));
        let own_part = |score| {
            let margins = own.margins(&table, score, positions.clone(), std::convert::identity);
            self.residuals.own_part(score, positions.clone(), &margins, step)
        };
        let unit = self.residuals.part_unit(step);
        let workers = partners
            .iter()
            .map(|it| (0..weights.len()).map(|score| it.layout.whole(it.of_score(score), unit)).collect());
        StepWeights { own: (0..weights.len()).map(own_part).collect(), workers: workers.collect() }
    }

    /// The loss's gradient in one `score`, from each party's `sums`.
    fn gradient(&self, sums: &[Vec<i64>], score: usize, channels: &Channels<'_>) -> Result<Vec<f64>> {
        let mut gradient = Vec::new();
        for (PartyInputs { node, layout, moments, .. }, sums) in
            self.parties.0[..1].iter().chain(self.parties.contributors()).zip(sums)
        {
            let sums = Vec::from_iter(sums.iter().skip(score).step_by(self.state.kept.0.len()).copied());
            if !node.is_coordinator() && !layout.can_have(&sums, self.residuals.grid.bound) {
                return Err(channels.blaming(*node)(Malformed("sums that are out of range, or do not add up")));
            }
            gradient.extend(layout.gradient(&sums, &moments.means, self.residuals.unit(Figure::Cotangent)));
        }
        Ok(gradient)
    }

    /// The sum of a `figure` over its rows, at the weights that have been reached.
    async fn sum(&mut self, channels: &mut Channels<'_>, figure: Figure) -> Result<f64> {
        self.ask(channels, &Request::Sum { of_training: figure != Figure::Loss })?;
        let weights = self.for_products(&self.weights(), figure);
        let protection = self.protection.as_mut().expect("training is not over");
        Ok(protection.sum(channels, &weights, figure).await? as f64 / self.residuals.unit(figure))
    }

    /// The tolerance, and how many moves in a row must be within it.
    fn criterion(&self) -> (f64, u32) {
        let scores = self.state.kept.0.len() as f64;
        if !self.residuals.grid.is_quadratic {
            let are_steps_dear = self.parties.contributors().count() > 0 && !self.setup.began_earlier;
            return if self.penalties.len() > 1 && are_steps_dear {
                (scores * CHOOSING_TOLERANCE, 1)
            } else {
                (scores * TOLERANCE, 2)
            };
        }
        // Rounding the workers' weights leaves at most about this much to gain.
        let unit = table::NUMBER_UNIT * self.residuals.part_unit(0);
        let cells = |worker: &PartyInputs| worker.layout.numbers().len() * self.setup.rows.held_by(worker.node);
        (QUADRATIC_TOLERANCE + self.parties.contributors().map(cells).sum::<usize>() as f64 * unit * unit / 12.0, 2)
    }

    fn is_at_optimum(&self) -> bool {
        self.settings.steps.is_none()
            && (self.state.small_moves >= self.criterion().1 || self.state.steps_of_penalty >= PERIOD)
    }

    /// The first step is taken in any case, so that the terms can refuse it by name.
    fn has_room(&self) -> bool {
        self.state.steps == 0 || self.protection.as_ref().is_none_or(|protection| protection.has_room(1))
    }

    async fn sum_bins(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let (Some(rows), Some(protection)) = (self.row_totals.take(), &mut self.protection) else { return Ok(()) };
        self.bins = vec![rows.of_own(&self.setup.quantized())];
        for worker in self.parties.workers() {
            let is_allowed = worker.are_shown && !worker.inputs.is_empty() && protection.has_room(rows.products());
            self.bins.push(match is_allowed {
                true => rows.of_worker(channels, &mut **protection, worker, self.residuals.grid.bound).await?,
                false => Vec::new(),
            });
        }
        Ok(())
    }

    fn model(&self) -> StoredLinear {
        let weights = self.weights();
        let mut own = self.parties.own_weights(&weights);
        own.offsets.iter_mut().zip(self.residuals.shifts()).for_each(|(offset, shift)| *offset += shift + self.balance);
        let partners = self.parties.workers().iter().map(|worker| worker.weights(&weights)).collect();
        StoredLinear::new(&self.settings, &self.setup.quantized(), own, Some(partners))
    }
}

#[async_trait(?Send)]
impl Learner for LinearLearner {
    fn stopping(&self) -> Stopping {
        let may_stop = self.settings.steps.is_none() && !self.residuals.grid.is_quadratic;
        Stopping {
            period: PERIOD,
            most_steps: self.settings.steps.unwrap_or(PERIOD * self.penalties.len() as u32),
            patience: WITHOUT_GAIN,
            least_gain: 0.0,
            most_without_gain: may_stop.then_some(WITHOUT_GAIN),
        }
    }

    async fn step(&mut self, channels: &mut Channels<'_>, step: Step<'_>) -> Result<Option<f64>> {
        if self.state.begun == 0 || self.is_at_optimum() {
            (self.state.begun, self.state.steps_of_penalty, self.state.small_moves) = (self.state.begun + 1, 0, 0);
            self.take_up_penalty();
        }
        let trials = self.trials();
        let weights = Vec::from_iter(trials.iter().map(|trial| trial.weights.clone()));
        if !weights.iter().flatten().all(|&weight| is_within_limit(weight)) {
            return Err(Error::new(Cause::NotFinite, "the next move is not finite"));
        }
        self.ask(channels, &Request::Step)?;
        let (weights, attack) =
            (self.for_products(&weights, Figure::Cotangent), (step.number == 0).then_some(step.attack));
        let sums = self.protection.as_mut().expect("training is not over").gradient(channels, &weights, attack).await?;
        for (score, trial) in trials.into_iter().enumerate() {
            let gradient = self.gradient(&sums, score, channels)?;
            self.state.descents.0[score].observe(&self.problem, trial, gradient);
        }

        let is_small = self.trials().iter().map(|trial| trial.predicted_fall).sum::<f64>() < self.criterion().0;
        self.state.small_moves = if is_small { self.state.small_moves + 1 } else { 0 };
        self.state.steps_of_penalty += 1;
        self.state.steps += 1;
        Ok(None)
    }

    /// A given number of steps runs in full, as far as the terms allow.
    fn has_converged(&self) -> bool {
        self.is_at_optimum() || !self.has_room()
    }

    fn is_exhausted(&self) -> bool {
        self.is_at_optimum() && self.state.begun as usize >= self.penalties.len() || !self.has_room()
    }

    async fn catch_up(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        if self.handed_over.is_empty() {
            return Ok(());
        }
        let scores = self.state.kept.0.len();
        self.parties.contributors().try_for_each(|worker| channels.send(worker.node, &Request::HandOver))?;
        for PartyInputs { node, inputs, .. } in self.parties.contributors() {
            let count = 2 * scores * inputs.len();
            if self.setup.protect == Protect::Both {
                self.setup.guard.open(Opened { to_coordinator: count as u64, to_worker: 0 })?;
            }
            match channels.receive(*node, "hand over its weights").await? {
                Reply::Weights(List(weights)) if weights.len() == count => self.handed_over.push(weights),
                _ => return Err(channels.unexpected(*node, "two weights for each input and score")),
            }
        }
        let by_party = std::mem::take(&mut self.handed_over);
        let vector = |number: usize| {
            let of_party =
                by_party.iter().map(|all| &all[number * all.len() / (2 * scores)..][..all.len() / (2 * scores)]);
            Vec::from_iter(of_party.flatten().copied())
        };
        self.state.descents = (0..scores).map(|score| Descent::at(vector(score))).collect();
        self.state.kept = (scores..2 * scores).map(|number| List(vector(number))).collect();
        Ok(())
    }

    async fn validate(&mut self, channels: &mut Channels<'_>) -> Result<Option<f64>> {
        if self.validation_rows == 0 {
            return Ok(None);
        }
        Ok(Some(self.sum(channels, Figure::Loss).await? / self.validation_rows as f64))
    }

    fn keep(&mut self, _: &mut Channels<'_>) -> Result<()> {
        self.state.kept = self.weights().into_iter().map(List).collect();
        Ok(())
    }

    async fn return_to_kept(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let finished = |List(weights): &List<f64>| {
            let mut weights = weights.clone();
            for worker in self.parties.contributors().filter(|_| !self.setup.began_earlier) {
                worker.layout.coarsen(&mut weights[worker.inputs.clone()], &worker.moments.means);
            }
            Descent::at(weights)
        };
        self.state.descents = self.state.kept.0.iter().map(finished).collect();
        if let Some(observed) = self.residuals.table().and_then(|table| table.training_total) {
            self.balance =
                libm::log(observed / base::order::larger(self.sum(channels, Figure::Amount).await?, f64::MIN_POSITIVE));
        }
        self.sum_bins(channels).await?;
        // That frees its session for scoring.
        self.protection = None;
        self.ask(channels, &Request::Done)
    }

    async fn score(&mut self, channels: &mut Channels<'_>, rows: &[u32]) -> Result<Vec<f64>> {
        let ((span, places), model) = (self.setup.quantized().order.span(rows), self.model());
        scoring::begin(channels, (&model, self.setup.protect), Workers::MAX, span.clone())?;
        let (margins, scores) = (scoring::margins(channels, &self.setup, &model, span).await?, self.state.kept.0.len());
        let chosen = places.into_iter().flat_map(|place| &margins[place as usize * scores..][..scores]);
        Ok(outputs_from_margins(chosen.copied().collect(), self.setup.shape.outputs))
    }

    fn exposed(&self, protect: Protect) -> Vec<NodeId> {
        let inputs = self.parties.0[0].inputs.len();
        let is_hidden =
            |worker| protect == Protect::Both && !shows_partial_scores(inputs, self.setup.rows.held_by(worker));
        self.parties.contributors().map(|worker| worker.node).filter(|&worker| !is_hidden(worker)).collect()
    }

    fn bins(&self) -> Vec<Vec<BinTotals>> {
        self.bins.clone()
    }

    fn settings(&self) -> serde_json::Value {
        let tried = &self.penalties[..self.state.begun as usize];
        serde_json::json!({"bins": self.settings.bins_of(NodeId::COORDINATOR), "penalty": tried})
    }

    fn shard(&self) -> StoredShard {
        self.model().store()
    }
}

impl Resumable for LinearLearner {
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()> {
        snapshot.put(&earlier::MARK);
        snapshot.put(&self.state);
        Ok(())
    }

    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let (scores, inputs) = (self.state.kept.0.len(), self.parties.inputs());
        match snapshot.take()? {
            earlier::MARK => self.state = snapshot.take()?,
            steps => {
                self.handed_over = vec![earlier::weights(snapshot, scores * self.parties.0[0].inputs.len())?];
                self.state.begun = earlier::penalties_begun(snapshot)?;
                // A checkpoint is written where a penalty ends.
                (self.state.steps, self.state.steps_of_penalty) = (steps, PERIOD);
            }
        }
        let State { descents: List(descents), kept: List(kept), begun, table_step, .. } = &self.state;
        let have_inputs = descents.iter().all(|it| it.fits(inputs)) && kept.iter().all(|it| it.0.len() == inputs);
        let is_begun = (1..=self.penalties.len()).contains(&(*begun as usize))
            && (0..=residuals::LONGEST_STEP).contains(table_step);
        if !(have_inputs && is_begun && [descents.len(), kept.len()] == [scores; 2]) {
            return Err(Snapshot::mismatch());
        }
        self.take_up_penalty();
        Ok(())
    }

    fn steps(&self) -> u64 {
        self.state.steps
    }
}
