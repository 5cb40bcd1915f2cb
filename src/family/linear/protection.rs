//! The seam between the learner of a linear model and the place where rows' scores and cotangents live.

use async_trait::async_trait;
use base::error::Result;

use super::weights::Weights;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;

#[async_trait(?Send)]
pub(super) trait Protection {
    /// Once every party has moved, lets each have Xᵀd for its own inputs. Gives the coordinator's, by input and then by
    /// score. The `attack` is shown d, if workers are sent it in the clear.
    async fn gradient(
        &mut self,
        channels: &mut Channels<'_>,
        own: &Weights,
        attack: Option<&mut Attack>,
    ) -> Result<Vec<i64>>;

    /// The summed loss of the validation rows, once the workers have been asked to validate.
    async fn validation_loss(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<u64>;
}

/// A worker's side of [`Protection`].
#[async_trait(?Send)]
pub(super) trait WorkerProtection {
    /// Gives Xᵀd for the worker's inputs.
    async fn gradient(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<Vec<i64>>;

    async fn validate(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<()>;
}
