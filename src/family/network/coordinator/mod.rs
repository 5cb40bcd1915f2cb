//! The coordinator of a placed circuit: it pairs each backward request with its tape, and runs the optimizers.

mod boosting;
pub(crate) mod derivative;
mod genetic;
mod objective;
mod optimizer;
mod pass;

use std::collections::BTreeMap;
use std::sync::Arc;

use autodiff::tensor::Tensor;
use base::error::Result;
use base::node::NodeId;
use base::random::Stream;
pub(crate) use optimizer::Optimizer;
pub(crate) use pass::query_window;

use super::shard::Shard;
use crate::protocol::channels::Channels;
use crate::protocol::network::{Begin, Order, Reply, Request};

/// The rows of one step, and what else the step is given.
pub(crate) struct Batch<'a> {
    /// Counts from zero.
    pub(crate) step: u32,
    pub(crate) rows: &'a [u32],
    /// The step size, mutation size or damping.
    pub(crate) rate: f64,
    /// Seeds the coordinator's random choices.
    pub(crate) draws: &'a Stream,
}

/// The whole model, as the coordinator reaches it: its own shard, and its channels to the others.
pub(crate) struct Coordinator<'a, 'c> {
    channels: &'a mut Channels<'c>,
    shard: &'a mut Shard,
    /// While it is set, it keeps the first cotangent with a row for each of the batch's that each worker is sent.
    pub(crate) sent_cotangents: Option<BTreeMap<NodeId, Arc<Tensor>>>,
}

impl<'a, 'c> Coordinator<'a, 'c> {
    pub(crate) fn new(channels: &'a mut Channels<'c>, shard: &'a mut Shard) -> Self {
        Self { channels, shard, sent_cotangents: None }
    }

    /// Has every worker build the fresh shard that goes with this one.
    pub(crate) fn begin(&mut self, begin: Begin) -> Result<()> {
        self.channels.broadcast(&Request::Begin(begin))
    }

    /// Has every node make the same change to its own parameters.
    pub(crate) fn order(&mut self, order: Order) -> Result<()> {
        let version = self.shard.version();
        self.shard.apply(version, &order)?;
        self.channels.broadcast(&Request::Order { version, order })
    }

    /// The derivative along a seeded direction, from the gradient that the last backward pass left on each node.
    async fn slope(&mut self, direction: u32) -> Result<f64> {
        self.channels.broadcast(&Request::Slope { direction })?;
        let mut slope = self.shard.slope(direction)?;
        for worker in self.channels.peers() {
            slope += receive_number(self.channels, worker, "report its slope").await?;
        }
        Ok(slope)
    }
}

pub(super) async fn receive_number(channels: &mut Channels<'_>, worker: NodeId, why: &'static str) -> Result<f64> {
    match channels.receive(worker, why).await? {
        Reply::Number(number) if number.is_finite() => Ok(number),
        _ => Err(channels.unexpected(worker, "a finite number")),
    }
}
