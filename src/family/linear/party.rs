//! A worker's side of a linear model. It lends its inputs to the products, and learns no weight.

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;

use super::grid::Grid;
use super::layout::{self, Layout};
use super::learner::shows_partial_scores;
use super::model::StoredLinear;
use super::open::{self, OpenWorker};
use super::protection::WorkerProtection;
use super::residuals::Figure;
use super::shared::SharedLinear;
use super::weights::Weights;
use super::{Linear, earlier, moments, scoring};
use crate::family::protection::{INPUT_LIMIT, forecast, warn_of_few_rows};
use crate::family::{Judging, Opened, Party, Protect, Setup, StoredShard};
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::linear::{Reply, Request};
use crate::runtime::{Responder, Resumable, Snapshot, SnapshotWriter};

const COORDINATOR: NodeId = NodeId::COORDINATOR;

pub(super) struct LinearParty {
    model: StoredLinear,
    setup: Setup,
    /// None if it has no inputs, and once training is over.
    protection: Option<Box<dyn WorkerProtection>>,
    steps: u64,
    /// From a checkpoint of an earlier release, until they are handed over.
    earlier_weights: Vec<f64>,
}

async fn receive_inputs(channels: &mut Channels<'_>) -> Result<usize> {
    match channels.receive(COORDINATOR, "count its inputs").await? {
        Request::Inputs(count) if count as usize <= INPUT_LIMIT => Ok(count as usize),
        _ => Err(channels.unexpected(COORDINATOR, "a number of inputs within the limit")),
    }
}

impl LinearParty {
    pub(super) async fn start(settings: &Linear, channels: &mut Channels<'_>, setup: &Setup) -> Result<Self> {
        let table = setup.quantized();
        let layout = Layout::of_table(&table);
        let grid = Grid::of(setup, (settings.participants.len() == 2).then_some(&layout));
        let columns = List(layout::describe(&settings.parties[setup.node], setup)?);
        channels.send(COORDINATOR, &Reply::Columns { columns, are_shown: setup.guard.shows_columns() })?;
        let moments = moments::of_worker(&table);
        let protection: Option<Box<dyn WorkerProtection>> = if setup.protect.needs_shares(table.inputs()) {
            let inputs = receive_inputs(channels).await?;
            setup.admit_inputs(inputs, false)?;
            setup.guard.open(Opened { to_coordinator: moments.len() as u64, to_worker: 0 })?;
            channels.send(COORDINATOR, &Reply::Moments(List(moments)))?;
            warn_of_few_rows(channels, shows_partial_scores(inputs, setup.rows.shared));
            Some(Box::new(SharedLinear::join(channels, (setup, settings.steps), inputs, grid).await?))
        } else {
            channels.send(COORDINATOR, &Reply::Moments(List(moments)))?;
            forecast::announce(channels, settings.steps, open::forecast(setup, settings.steps, &layout, grid));
            OpenWorker::start(channels, setup, grid).await?.map(|worker| Box::new(worker) as _)
        };
        let none = Weights { values: Vec::new(), offsets: vec![0.0; separate_scores(setup.shape.outputs)] };
        let model = StoredLinear::new(settings, &table, none, None);
        Ok(Self { model, setup: setup.clone(), protection, steps: 0, earlier_weights: Vec::new() })
    }

    /// The first position whose score it takes part in.
    fn first_scored(&self) -> usize {
        match self.setup.judging {
            Judging::Tally { .. } => usize::MAX,
            Judging::Scores if self.setup.protect == Protect::Both => self.setup.scored().start,
            Judging::Scores => 0,
        }
    }
}

#[async_trait(?Send)]
impl Responder for LinearParty {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let first_scored = self.first_scored();
        match (channels.receive(COORDINATOR, "send the next request").await?, &mut self.protection) {
            (Request::Step, Some(protection)) => {
                self.steps += 1;
                protection.gradient(channels).await
            }
            (Request::Sum { of_training: false }, Some(protection)) => protection.sum(channels, Figure::Loss).await,
            (Request::Sum { .. }, Some(protection)) if self.setup.loss.has_log_link() => {
                protection.sum(channels, Figure::Amount).await
            }
            (Request::Totals, Some(protection)) if self.setup.guard.shows_columns() => {
                protection.totals(channels).await
            }
            (Request::HandOver, _) if !self.earlier_weights.is_empty() => {
                if self.setup.protect == Protect::Both {
                    self.setup
                        .guard
                        .open(Opened { to_coordinator: self.earlier_weights.len() as u64, to_worker: 0 })?;
                }
                channels.send(COORDINATOR, &Reply::Weights(List(std::mem::take(&mut self.earlier_weights))))
            }
            (Request::Done, protection) => {
                *protection = None;
                Ok(())
            }
            (request @ Request::Score { first, .. }, None) if first as usize >= first_scored => {
                scoring::answer(channels, &self.setup, &self.model, &request).await
            }
            _ => Err(channels.unexpected(COORDINATOR, "a step of training, and no request for these rows' scores")),
        }
    }
}

impl Party for LinearParty {
    fn shard(&self) -> Result<StoredShard> {
        Ok(self.model.store())
    }
}

impl Resumable for LinearParty {
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()> {
        snapshot.put(&(earlier::MARK, self.steps));
        Ok(())
    }

    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.steps = snapshot.take()?;
        if self.steps == earlier::MARK {
            self.steps = snapshot.take()?;
        } else {
            self.earlier_weights = earlier::weights(snapshot, self.model.scores() * self.setup.quantized().inputs())?;
        }
        Ok(())
    }

    fn steps(&self) -> u64 {
        self.steps
    }
}
