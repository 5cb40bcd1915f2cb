//! The coordinator's side of a linear model. A step is one gradient, and each penalty is run to its optimum.

use super::settings::PERIOD;
use std::sync::Arc;

use async_trait::async_trait;
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use bincode::{Decode, Encode};
use table::Quantized;

use super::descent::Descent;
use super::grid::Grid;
use super::lbfgs::{InnerProducts, Move};
use super::open::OpenLinear;
use super::protection::Protection;
use super::residuals::Residuals;
use super::scorer::Description;
use super::shared::{Labelled, SharedLinear};
use super::weights::Weights;
use super::{Linear, exposure, open, scoring};
use crate::align::Route;
use crate::family::protection::{INPUT_LIMIT, forecast};
use crate::family::{Learner, Protect, Setup, Step, Stopping, StoredShard, Supervision};
use crate::objective::outputs_from_margins;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::linear::{Reply, Request};
use crate::runtime::{Resumable, Snapshot, SnapshotWriter};

/// The penalties that are tried in turn. For classes that ends once two in a row bring no gain. For an amount, the
/// difference of two like columns may show only under the last.
const PENALTIES: [f64; 7] = [1000.0, 100.0, 30.0, 10.0, 1.0, 0.1, 0.01];
const WITHOUT_GAIN: u32 = 2;
/// The penalty where none can be chosen.
const USUAL_PENALTY: f64 = 1.0;
/// A penalty's optimum is reached when the summed loss is twice in a row predicted to fall by less than this.
const CLASS_TOLERANCE: f64 = 0.02;
const AMOUNT_TOLERANCE: f64 = 0.0002;

pub(super) struct LinearLearner {
    settings: Linear,
    outputs: usize,
    is_regression: bool,
    own: Arc<Quantized>,
    /// The training rows that the workers hold.
    shared_rows: usize,
    validation_rows: usize,
    /// The workers that have inputs.
    contributors: Vec<NodeId>,
    label_readers: Vec<NodeId>,
    penalties: Vec<f64>,
    residuals: Arc<Residuals>,
    protection: Box<dyn Protection>,
    descent: Descent,
    search: Search,
    /// For an amount: what the workers' rounding of the finished model takes off the mean training row.
    rounding_loss: f64,
}

/// Where the search through the penalties stands.
#[derive(Default, Encode, Decode)]
struct Search {
    /// How many penalties have been begun, and the steps taken with the last.
    begun: u32,
    steps: u32,
    /// How many moves in a row were predicted to gain too little.
    small_moves: u32,
    /// Of the stored vectors, over all parties.
    inner_products: List<f64>,
}

async fn receive_inputs(channels: &mut Channels<'_>) -> Result<Vec<usize>> {
    let mut inputs = Vec::new();
    for worker in channels.peers() {
        match channels.receive(worker, "prepare its columns").await? {
            Reply::Inputs(count) if count as usize <= INPUT_LIMIT => inputs.push(count as usize),
            _ => return Err(channels.unexpected(worker, "a number of inputs within the limit")),
        }
    }
    Ok(inputs)
}

impl LinearLearner {
    pub(super) async fn start(
        settings: &Linear,
        channels: &mut Channels<'_>,
        setup: &Setup,
        supervision: &Supervision<'_>,
    ) -> Result<Self> {
        let (own, validation, outputs) = (setup.quantized(), supervision.validation, setup.shape.outputs);
        let order = own.order.clone();
        let grid = Grid::of(setup, settings.participants.len(), settings.seed);
        let residuals = Arc::new(Residuals::new(supervision, &setup.training, order.clone(), grid, settings.seed));
        let inputs = receive_inputs(channels).await?;
        setup.admit_inputs(inputs.iter().sum(), false)?;
        let protection: Box<dyn Protection> = if setup.protect.needs_shares(inputs.iter().sum()) {
            channels.broadcast(&Request::Inputs(own.inputs() as u32))?;
            let labelled = Labelled { residuals: residuals.clone(), is_validation: order.marks(validation) };
            let inputs = [own.inputs(), inputs[0]];
            Box::new(SharedLinear::start(channels, (setup, settings.steps), inputs, grid, Some(labelled)).await?)
        } else {
            let forecasts = inputs.iter().map(|&inputs| open::forecast(setup, settings.steps, inputs, grid));
            forecast::announce(channels, settings.steps, forecasts.sum());
            Box::new(
                OpenLinear::start(channels, setup, &inputs, grid, residuals.clone(), order.positions(validation))
                    .await?,
            )
        };
        let penalties = match settings.penalty {
            None if settings.steps.is_none() && !validation.is_empty() => PENALTIES.to_vec(),
            given => vec![given.unwrap_or(USUAL_PENALTY)],
        };
        Ok(Self {
            settings: settings.clone(),
            outputs,
            is_regression: setup.loss.is_regression(),
            own,
            shared_rows: setup.rows.shared,
            validation_rows: validation.len(),
            label_readers: exposure::label_readers(channels, &inputs, supervision.labels, &setup.training),
            contributors: channels
                .peers()
                .zip(inputs)
                .filter(|(_, count)| *count > 0)
                .map(|(worker, _)| worker)
                .collect(),
            penalties,
            descent: Descent::new(setup, grid, residuals.first_scores()),
            residuals,
            protection,
            search: Search::default(),
            rounding_loss: 0.0,
        })
    }

    fn ask(&self, channels: &mut Channels<'_>, request: &Request) -> Result<()> {
        self.contributors.iter().try_for_each(|&worker| channels.send(worker, request))
    }

    /// Adds up the parties' parts, in the job's order.
    async fn gather_inner_products(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let mut sums = self.descent.inner_products();
        for &worker in &self.contributors {
            match channels.receive(worker, "send its inner products").await? {
                Reply::InnerProducts(List(part))
                    if part.len() == sums.len() && part.iter().all(|&value| super::weights::is_within_limit(value)) =>
                {
                    sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
                }
                _ => return Err(channels.unexpected(worker, "a finite inner product for each pair of vectors")),
            }
        }
        self.search.inner_products = List(sums);
        Ok(())
    }

    fn next_move(&self) -> Move {
        InnerProducts { values: &self.search.inner_products.0, vectors: self.descent.stored() }.next_move()
    }

    async fn begin_penalty(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let penalty = self.penalties[self.search.begun as usize] * self.residuals.loss_factor();
        self.search = Search { begun: self.search.begun + 1, ..Search::default() };
        self.ask(channels, &Request::Penalty(penalty))?;
        self.descent.set_penalty(penalty);
        self.gather_inner_products(channels).await
    }

    fn finished_weights(&self) -> Weights {
        let mut weights = self.descent.weights();
        weights
            .offsets
            .iter_mut()
            .zip(self.residuals.shifts())
            .for_each(|(offset, shift)| *offset += shift + self.rounding_loss);
        weights
    }
}

#[async_trait(?Send)]
impl Learner for LinearLearner {
    fn stopping(&self) -> Stopping {
        Stopping {
            period: PERIOD,
            most_steps: self.settings.steps.unwrap_or(PERIOD * self.penalties.len() as u32),
            patience: WITHOUT_GAIN,
            least_gain: 0.0,
            most_without_gain: (self.settings.steps.is_none() && !self.is_regression).then_some(WITHOUT_GAIN),
        }
    }

    async fn step(&mut self, channels: &mut Channels<'_>, step: Step<'_>) -> Result<Option<f64>> {
        if self.search.begun == 0 || self.has_converged() {
            self.begin_penalty(channels).await?;
        }
        let multiples = self.next_move().multiples;
        if !multiples.iter().all(|multiple| multiple.is_finite()) {
            return Err(Error::new(Cause::NotFinite, "the next move is not finite"));
        }
        self.descent.advance(&multiples);
        self.ask(channels, &Request::Move(List(multiples)))?;
        let attack = (step.number == 0).then_some(step.attack);
        let sums = self.protection.gradient(channels, &self.descent.weights(), attack).await?;
        self.descent.observe(&sums);
        self.gather_inner_products(channels).await?;

        let tolerance =
            self.residuals.loss_factor() * if self.is_regression { AMOUNT_TOLERANCE } else { CLASS_TOLERANCE };
        self.search.small_moves =
            if self.next_move().predicted_fall < tolerance { self.search.small_moves + 1 } else { 0 };
        self.search.steps += 1;
        Ok(None)
    }

    /// A given number of steps runs in full.
    fn has_converged(&self) -> bool {
        self.settings.steps.is_none() && (self.search.small_moves >= 2 || self.search.steps >= PERIOD)
    }

    fn is_exhausted(&self) -> bool {
        self.has_converged() && self.search.begun as usize >= self.penalties.len()
    }

    async fn validate(&mut self, channels: &mut Channels<'_>) -> Result<Option<f64>> {
        if self.validation_rows == 0 {
            return Ok(None);
        }
        self.ask(channels, &Request::Validate)?;
        let total = self.protection.validation_loss(channels, &self.descent.weights()).await?;
        Ok(Some(self.residuals.mean_loss(total, self.validation_rows)))
    }

    fn keep(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        self.descent.keep();
        self.ask(channels, &Request::Keep)
    }

    async fn return_to_kept(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        self.descent.return_to_kept();
        self.ask(channels, &Request::ReturnToKept)?;
        let share = self.shared_rows as f64 / self.own.fitted().len() as f64;
        for &worker in self.contributors.iter().filter(|_| self.is_regression) {
            match channels.receive(worker, "say what its rounding loses").await? {
                Reply::RoundingLoss(loss) if super::weights::is_within_limit(loss) => {
                    self.rounding_loss += loss * share
                }
                _ => return Err(channels.unexpected(worker, "a finite loss from rounding")),
            }
        }
        Ok(())
    }

    async fn score(&mut self, channels: &mut Channels<'_>, rows: &[u32]) -> Result<Vec<f64>> {
        let ((span, places), weights) = (self.own.order.span(rows), self.finished_weights());
        let (margins, scores) = (
            scoring::margins(channels, (&Route::Aligned, &self.settings.participants), &weights, &self.own, span)
                .await?,
            weights.offsets.len(),
        );
        let chosen = places.into_iter().flat_map(|place| &margins[place as usize * scores..][..scores]);
        Ok(outputs_from_margins(chosen.copied().collect(), self.outputs))
    }

    fn exposed(&self, protect: Protect) -> Vec<NodeId> {
        let is_hidden =
            protect == Protect::Both && !exposure::shows_partial_scores(self.own.inputs(), self.shared_rows);
        if is_hidden { Vec::new() } else { self.contributors.clone() }
    }

    fn label_readers(&self) -> Vec<NodeId> {
        self.label_readers.clone()
    }

    fn settings(&self) -> serde_json::Value {
        let tried = &self.penalties[..self.search.begun as usize];
        serde_json::json!({"bins": self.settings.bins_of(NodeId::COORDINATOR), "penalty": tried})
    }

    fn shard(&self) -> StoredShard {
        Description::new(&self.settings, &self.own).store(&self.finished_weights(), &self.own)
    }
}

impl Resumable for LinearLearner {
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()> {
        self.descent.save(snapshot);
        snapshot.put(&self.search);
        Ok(())
    }

    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.descent.restore(snapshot)?;
        self.search = snapshot.take()?;
        let fits = self.search.inner_products.0.len() == self.descent.inner_products().len();
        if fits { Ok(()) } else { Err(Snapshot::mismatch()) }
    }

    fn steps(&self) -> u64 {
        self.descent.steps()
    }
}
