//! Boosting: the coordinator sends weights and weighted residuals, each node scores its best atom, and one atom moves.

use base::error::Result;
use base::node::NodeId;

use super::{Batch, Coordinator};
use crate::objective::{BatchLoss, metrics};
use crate::protocol::network::Order;

pub(super) async fn round(
    coordinator: &mut Coordinator<'_, '_>,
    objective: &BatchLoss,
    batch: Batch<'_>,
    temperature: Option<f64>,
) -> Result<f64> {
    let pass = coordinator.forward(batch.rows).await?;
    let losses = objective.losses(pass.output(0), batch.rows)?;
    let (mean, weights) = (losses.mean(), weights(losses.each(), temperature));
    let residuals = losses.pull_back(weights.iter().copied())?;
    let scores = coordinator.boost(pass, residuals, &weights).await?;
    coordinator.order(Order::Advance { node: NodeId::at(metrics::best(&scores)), rate: batch.rate })?;
    Ok(mean)
}

/// q = softmax(ℓ / τ), which has the most entropy of all weights with its expected loss.
fn weights(mut losses: Vec<f64>, temperature: Option<f64>) -> Vec<f64> {
    let Some(temperature) = temperature else { return vec![1.0 / losses.len() as f64; losses.len()] };
    losses.iter_mut().for_each(|loss| *loss /= temperature);
    metrics::softmax(&mut losses);
    losses
}
