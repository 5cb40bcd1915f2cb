//! The choice of optimizer. Between steps, slot zero holds the model so far and the coordinator holds no state.

use base::error::Result;

use super::{Batch, Coordinator, boosting, genetic};
use crate::objective::BatchLoss;
use crate::protocol::network::Order;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Optimizer {
    /// With `frozen`, hidden layers keep their weights.
    Sgd {
        frozen: bool,
    },
    Adam,
    Genetic,
    /// Without a temperature, rows weigh the same.
    Boosting {
        temperature: Option<f64>,
    },
}

impl Optimizer {
    /// The forward queries that one step spends.
    pub(crate) fn queries(self) -> usize {
        if self == Self::Genetic { genetic::POPULATION } else { 1 }
    }

    /// The steps that it has taken once a shard has made `moves`. The first population is a move, but no step.
    pub(crate) fn steps_after(self, moves: u64) -> u64 {
        moves.saturating_sub(u64::from(self == Self::Genetic))
    }

    /// Returns the batch's mean loss before the step.
    pub(crate) async fn step(
        self,
        coordinator: &mut Coordinator<'_, '_>,
        objective: &BatchLoss,
        batch: Batch<'_>,
    ) -> Result<f64> {
        let update = match self {
            Self::Genetic => return genetic::generation(coordinator, objective, batch).await,
            Self::Boosting { temperature } => return boosting::round(coordinator, objective, batch, temperature).await,
            Self::Sgd { frozen } => Order::Update { rate: batch.rate, frozen },
            Self::Adam => Order::Adam { rate: batch.rate },
        };
        // SGD and Adam differ only in how each node spends its gradient.
        let loss = coordinator.differentiate(objective, batch.rows).await?;
        coordinator.order(update)?;
        Ok(loss)
    }
}
