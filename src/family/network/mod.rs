//! Networks: models that are placed circuits, trained by passing wires forward and cotangents back.

mod architecture;
mod assembly;
mod batches;
pub(crate) mod coordinator;
mod custom;
mod explanation;
mod identity;
mod inputs;
mod learner;
mod local;
pub(crate) mod model;
mod party;
mod probes;
mod scorer;
pub(crate) mod shard;
mod size;
mod training;
pub(crate) mod worker;

pub(crate) use architecture::{Activation, Architecture, Layers, NetworkKind};
use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
pub(crate) use scorer::StoredNetwork;
use table::Prepared;
use training::SCORING_CHUNK;
pub(crate) use training::{Method, Network, Training};

use super::{Family, FamilyKind, Inputs, Learner, Party, Seating, Setup, Supervision};
use crate::objective::Loss;
use crate::protocol::channels::Channels;

#[async_trait(?Send)]
impl Family for Network {
    fn family(&self) -> FamilyKind {
        FamilyKind::Network
    }

    fn kind(&self) -> &'static str {
        self.architecture.kind.name()
    }

    fn identity(&self) -> [serde_json::Value; 2] {
        [identity::of_model(&self.architecture), identity::of_training(&self.training)]
    }

    fn inputs(&self, _: NodeId, table: Prepared, _: Seating<'_>, _: &Loss) -> Inputs {
        Inputs::Prepared(table.into())
    }

    /// A user's circuit states the width of each party's inputs.
    fn takes_absences(&self) -> bool {
        self.architecture.kind != NetworkKind::Circuit
    }

    async fn start_learner(
        &self,
        channels: &mut Channels<'_>,
        setup: &Setup,
        supervision: &Supervision<'_>,
    ) -> Result<Box<dyn Learner>> {
        Ok(Box::new(learner::NetworkLearner::start(self, channels, setup, supervision).await?))
    }

    async fn start_party(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<Box<dyn Party>> {
        Ok(Box::new(party::NetworkParty::start(self, channels, setup)?))
    }
}
