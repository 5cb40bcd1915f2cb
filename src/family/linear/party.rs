//! A worker's side of a linear model. It lends its inputs to the products, and learns no weight.

use super::follower::FollowedLinear;
use crate::family::Participant;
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

/// The part that a worker is given under `both`, with the inputs that it is told of.
enum Part {
    /// They go by node.
    Lead(Vec<usize>),
    /// The others have so many in all.
    Follower(usize),
}

/// None if no worker has an input. This one has so many of its `own`.
async fn receive_part(channels: &mut Channels<'_>, participants: &[Participant], own: usize) -> Result<Option<Part>> {
    let (node, lead) = (channels.own(), channels.crew.lead);
    let is_possible =
        |(&count, party): (&u32, &Participant)| count as usize <= INPUT_LIMIT && (party.has_table || count == 0);
    let are_possible = |counts: &[u32]| {
        counts.len() == participants.len()
            && counts.iter().zip(participants).all(is_possible)
            && counts[node] as usize == own
            && counts[1..].iter().any(|&count| count > 0)
    };
    match channels.receive(COORDINATOR, "count its inputs").await? {
        Request::Unshared if own == 0 => Ok(None),
        Request::Inputs(List(counts)) if node == lead && are_possible(&counts) => {
            Ok(Some(Part::Lead(counts.into_iter().map(|count| count as usize).collect())))
        }
        Request::OthersInputs(count) if node != lead => Ok(Some(Part::Follower(count as usize))),
        _ => Err(channels.unexpected(COORDINATOR, "a number of inputs within the limit")),
    }
}

impl LinearParty {
    pub(super) async fn start(settings: &Linear, channels: &mut Channels<'_>, setup: &Setup) -> Result<Self> {
        let table = setup.quantized();
        let layout = Layout::of_table(&table);
        let grid = Grid::of(setup, &settings.participants, (settings.participants.len() == 2).then_some(&layout));
        let columns = List(layout::describe(&settings.parties[setup.node], setup)?);
        channels.send(COORDINATOR, &Reply::Columns { columns, are_shown: setup.guard.shows_columns() })?;
        let moments = moments::of_worker(&table);
        let part = match setup.protect {
            Protect::Both => receive_part(channels, &settings.participants, table.inputs()).await?,
            _ => None,
        };
        if let Some(part) = part.as_ref().filter(|_| table.inputs() > 0) {
            let others = match part {
                Part::Lead(inputs) => inputs.iter().sum::<usize>() - table.inputs(),
                Part::Follower(others) => *others,
            };
            setup.admit_inputs(others, false)?;
            setup.guard.open(Opened { to_coordinator: moments.len() as u64, to_worker: 0 })?;
            warn_of_few_rows(channels, setup.node, shows_partial_scores(others, setup.rows.held_by(setup.node)));
        }
        channels.send(COORDINATOR, &Reply::Moments(List(moments)))?;
        let steps = (setup, settings.steps);
        let protection: Option<Box<dyn WorkerProtection>> = match part {
            Some(Part::Lead(inputs)) => Some(Box::new(SharedLinear::join(channels, steps, inputs, grid).await?)),
            Some(Part::Follower(others)) => {
                FollowedLinear::start(channels, steps, others, grid).await?.map(|worker| Box::new(worker) as _)
            }
            None => {
                forecast::announce(channels, settings.steps, open::forecast(setup, settings.steps, &layout, grid));
                OpenWorker::start(channels, setup, grid).await?.map(|worker| Box::new(worker) as _)
            }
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
        let (first_scored, own, crew) = (self.first_scored(), self.setup.node, channels.crew);
        let may_total = |worker| {
            if worker == own { self.setup.guard.shows_columns() } else { own == crew.lead && crew.is_follower(worker) }
        };
        match (channels.receive(COORDINATOR, "send the next request").await?, &mut self.protection) {
            (Request::Step, Some(protection)) => {
                self.steps += 1;
                protection.gradient(channels).await
            }
            (Request::Sum { of_training: false }, Some(protection)) => protection.sum(channels, Figure::Loss).await,
            (Request::Sum { .. }, Some(protection)) if self.setup.loss.has_log_link() => {
                protection.sum(channels, Figure::Amount).await
            }
            (Request::Totals(worker), Some(protection)) if may_total(worker) => {
                protection.totals(channels, worker).await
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
            (request @ (Request::Score { first, .. } | Request::Lead { first, .. }), None)
                if first as usize >= first_scored =>
            {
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
