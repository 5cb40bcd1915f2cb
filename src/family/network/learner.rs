//! The coordinator's side of a job's network.

use async_trait::async_trait;
use base::error::{Error, Result};
use base::node::NodeId;
use base::random::Stream;

use super::batches::Batches;
use super::coordinator::{self, Batch, Coordinator};
use super::shard::Shard;
use super::{Network, SCORING_CHUNK, local};
use crate::family::{Learner, Protect, Setup, Step, Stopping, StoredShard, Supervision};
use crate::objective::BatchLoss;
use crate::protocol::channels::Channels;
use crate::protocol::network::{Begin, Order};
use crate::protocol::session::Control;
use crate::runtime::{Resumable, Snapshot, SnapshotWriter};

/// The slot that keeps the model with the lowest validation loss so far.
const KEPT: u8 = 16;
/// The most rows that one validation scores.
const VALIDATION_LIMIT: usize = 20_000;

pub(super) struct NetworkLearner {
    network: Network,
    is_regression: bool,
    shard: Shard,
    objective: BatchLoss,
    draws: Stream,
    batches: Batches,
    validation: Vec<u32>,
    exposed: Vec<NodeId>,
}

impl NetworkLearner {
    pub(super) async fn start(
        network: &Network,
        channels: &mut Channels<'_>,
        setup: &Setup,
        supervision: &Supervision<'_>,
    ) -> Result<Self> {
        let mut network = network.clone();
        if channels.peers().len() == 0 {
            network.architecture = network.architecture.alone();
        }
        let exposed = exposed(&network, channels, setup).await?;
        let begin = begin(&network, &setup.training);
        let mut shard = local::shard(&network, setup, &begin)?;
        Coordinator::new(channels, &mut shard).begin(begin)?;

        let draws = Stream::new(network.seed, "training");
        let mut validation = supervision.validation.to_vec();
        if validation.len() > VALIDATION_LIMIT {
            draws.branch("validation").shuffle(&mut validation);
            validation.truncate(VALIDATION_LIMIT);
        }
        let size = network.training.batch_size(setup.training.len());
        let batches = Batches::new(setup.training.clone(), size, draws.branch("batches"));
        let objective = supervision
            .target
            .for_network(supervision.training_labels(&setup.training), network.architecture.precision);
        let refuse = || Error::input(format!("a network cannot be trained with `loss = {:?}`", setup.loss.name));
        let objective = objective.ok_or_else(|| refuse().within(setup.job.display()))?;
        Ok(Self {
            network,
            is_regression: setup.loss.is_regression(),
            shard,
            objective,
            draws,
            batches,
            validation,
            exposed,
        })
    }
}

/// Each worker answers the job's terms by saying whether it is exposed.
async fn exposed(network: &Network, channels: &mut Channels<'_>, setup: &Setup) -> Result<Vec<NodeId>> {
    let mut exposed =
        Vec::from_iter(local::check_exposure(network, setup, &channels.context)?.then_some(NodeId::COORDINATOR));
    for worker in channels.peers() {
        // Nothing uses this number, but digests cover it.
        coordinator::receive_number(channels, worker, "prepare its columns").await?;
        match channels.receive(worker, "prepare its columns").await? {
            Control::Exposed(is_exposed) => exposed.extend(is_exposed.then_some(worker)),
            _ => return Err(channels.unexpected(worker, "word of its exposure")),
        }
    }
    Ok(exposed)
}

/// Landmarks are drawn without regard to labels, since workers see them.
fn begin(network: &Network, training: &[u32]) -> Begin {
    let mut begin = Begin { seed: network.seed, ..Begin::default() };
    if network.architecture.landmarks > 0 {
        let mut rows = training.to_vec();
        Stream::new(network.seed, "landmarks").shuffle(&mut rows);
        begin.landmarks = rows.into_iter().cycle().take(network.architecture.landmarks).collect();
    }
    begin
}

#[async_trait(?Send)]
impl Learner for NetworkLearner {
    fn stopping(&self) -> Stopping {
        self.network.training.stopping(self.batches.training_rows())
    }

    async fn step(&mut self, channels: &mut Channels<'_>, step: Step<'_>) -> Result<Option<f64>> {
        let (training, rows) = (&self.network.training, &self.batches.at(step.number));
        let rate = training.rate(self.network.architecture.is_layered(), step.stalls);
        let attacked_epoch = step.attack.epoch(step.number, rows.len(), self.batches.training_rows());

        let mut coordinator = Coordinator::new(channels, &mut self.shard);
        coordinator.sent_cotangents = attacked_epoch.map(|_| Default::default());
        let batch = Batch { step: step.number, rows, rate, draws: &self.draws };
        let loss = training.optimizer().step(&mut coordinator, &self.objective, batch).await?;

        if let Some((epoch, sent)) = attacked_epoch.zip(coordinator.sent_cotangents) {
            sent.iter().for_each(|(&worker, cotangent)| step.attack.observe(epoch, rows, worker, cotangent));
        }
        Ok(Some(loss))
    }

    async fn validate(&mut self, channels: &mut Channels<'_>) -> Result<Option<f64>> {
        if self.validation.is_empty() {
            return Ok(None);
        }
        let mut coordinator = Coordinator::new(channels, &mut self.shard);
        Ok(Some(coordinator.evaluate(&self.objective, 0, &self.validation, SCORING_CHUNK).await?.loss))
    }

    fn keep(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        Coordinator::new(channels, &mut self.shard).order(Order::Copy { from: 0, to: KEPT })
    }

    async fn return_to_kept(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        Coordinator::new(channels, &mut self.shard).order(Order::Copy { from: KEPT, to: 0 })
    }

    async fn score(&mut self, channels: &mut Channels<'_>, rows: &[u32]) -> Result<Vec<f64>> {
        Coordinator::new(channels, &mut self.shard).scores(0, rows, SCORING_CHUNK).await
    }

    fn exposed(&self, _: Protect) -> Vec<NodeId> {
        self.exposed.clone()
    }

    fn settings(&self) -> serde_json::Value {
        let (Network { architecture, training, .. }, rows) = (&self.network, self.batches.training_rows());
        let is_layered = architecture.is_layered();
        serde_json::json!({
            "batch": training.batch_size(rows),
            "learning_rate": training.rate(is_layered, 0),
            "penalty": training.penalty(is_layered, self.is_regression, rows),
        })
    }

    fn shard(&self) -> StoredShard {
        local::stored(&self.network, &self.shard)
    }
}

impl Resumable for NetworkLearner {
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()> {
        self.shard.save(snapshot);
        Ok(())
    }

    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.shard.restore(snapshot)
    }

    fn steps(&self) -> u64 {
        self.network.training.optimizer().steps_after(self.shard.moves())
    }
}
