//! A worker's side of a job's network.

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;

use super::worker::Worker;
use super::{Network, local};
use crate::family::{Party, Setup, StoredShard};
use crate::protocol::channels::Channels;
use crate::protocol::network::Reply;
use crate::protocol::session::Control;
use crate::runtime::{Responder, Resumable, Snapshot, SnapshotWriter};

pub(super) struct NetworkParty {
    network: Network,
    worker: Worker<'static>,
}

impl NetworkParty {
    pub(super) fn start(network: &Network, channels: &mut Channels<'_>, setup: &Setup) -> Result<Self> {
        channels.send(NodeId::COORDINATOR, &Reply::Number(local::is_output_as_wide(network, setup)?.into()))?;
        channels
            .send(NodeId::COORDINATOR, &Control::Exposed(local::check_exposure(network, setup, &channels.context)?))?;
        let (settings, setup) = (network.clone(), setup.clone());
        let worker = Worker::new(setup.node, move |begin| local::shard(&settings, &setup, begin));
        Ok(Self { network: network.clone(), worker })
    }
}

impl Party for NetworkParty {
    fn shard(&self) -> Result<StoredShard> {
        Ok(local::stored(&self.network, self.worker.shard()?))
    }
}

#[async_trait(?Send)]
impl Responder for NetworkParty {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        self.worker.answer(channels).await
    }

    fn check_idle(&self) -> Result<()> {
        self.worker.check_idle()
    }
}

impl Resumable for NetworkParty {
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()> {
        self.worker.shard().map(|shard| shard.save(snapshot))
    }

    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.worker.shard_mut()?.restore(snapshot)
    }

    fn steps(&self) -> u64 {
        self.worker.shard().map_or(0, |shard| self.network.training.optimizer().steps_after(shard.moves()))
    }
}
