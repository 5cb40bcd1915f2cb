//! Checking the distributed pullback against finite differences.

use base::error::Result;
use serde::{Deserialize, Serialize};

use super::Coordinator;
use crate::objective::BatchLoss;
use crate::protocol::network::Order;

/// Near the fifth root of the rounding unit, where a four-point difference's rounding and truncation errors balance.
const STEP: f64 = 1.0 / 1024.0;

/// The derivative of one batch's mean loss along one direction, found both ways.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub(crate) pullback: f64,
    pub(crate) difference: f64,
}

/// Checks at a random point near slot `from`, since zero output weights would hide the hidden layer's gradient.
/// It costs one reverse pass and five forward queries, and overwrites slots zero to four.
pub(crate) async fn check(
    coordinator: &mut Coordinator<'_, '_>,
    objective: &BatchLoss,
    rows: &[u32],
    from: u8,
    number: u32,
) -> Result<Check> {
    let direction = 2 * number + 1;
    coordinator.order(Order::Shift { from, to: 0, direction: 2 * number, step: 1.0 })?;
    coordinator.differentiate(objective, rows).await?;
    let pullback = coordinator.slope(direction).await?;
    for (to, steps) in [(1, -2.0), (2, -1.0), (3, 1.0), (4, 2.0)] {
        coordinator.order(Order::Shift { from: 0, to, direction, step: steps * STEP })?;
    }
    let losses = coordinator.compare(objective, &[1, 2, 3, 4], rows).await?;
    Ok(Check { pullback, difference: (8.0 * (losses[2] - losses[1]) - (losses[3] - losses[0])) / (12.0 * STEP) })
}
