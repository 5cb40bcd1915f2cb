//! The seam between the learner of a linear model and the place where rows' scores and cotangents live.

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;

use super::residuals::{Figure, OwnPart};
use crate::privacy::Attack;
use crate::protocol::channels::Channels;

/// The weights of one step, in the form that the products take.
pub(super) struct StepWeights {
    /// By score.
    pub(super) own: Vec<OwnPart>,
    /// By worker that has inputs, and then by score.
    pub(super) workers: Vec<Vec<Vec<i64>>>,
}

#[async_trait(?Send)]
pub(super) trait Protection {
    /// Whether the terms leave room for so many more gradients.
    fn has_room(&self, _products: u64) -> bool {
        true
    }

    /// Xᵀd for the coordinator and for each worker that has inputs, by input and then by score. The `attack` is shown d, if
    /// workers are sent it in the clear.
    async fn gradient(
        &mut self,
        channels: &mut Channels<'_>,
        weights: &StepWeights,
        attack: Option<&mut Attack>,
    ) -> Result<Vec<Vec<i64>>>;

    /// Asks for Xᵀv for one `worker`'s inputs, where the coordinator knows the `vector` v.
    async fn totals(&mut self, channels: &mut Channels<'_>, worker: NodeId, vector: Vec<i64>) -> Result<Vec<i64>>;

    /// The sum of a `figure` over its rows.
    async fn sum(&mut self, channels: &mut Channels<'_>, weights: &StepWeights, figure: Figure) -> Result<u64>;
}

/// A worker's side of [`Protection`].
#[async_trait(?Send)]
pub(super) trait WorkerProtection {
    async fn gradient(&mut self, channels: &mut Channels<'_>) -> Result<()>;

    /// For the inputs of one `worker`, which only a lead takes part in for another.
    async fn totals(&mut self, channels: &mut Channels<'_>, worker: NodeId) -> Result<()>;

    async fn sum(&mut self, channels: &mut Channels<'_>, figure: Figure) -> Result<()>;
}
