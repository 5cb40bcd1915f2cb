//! Stochastic gradient descent.

use super::{Objective, Session};
use crate::error::Result;
use crate::wire::message::Order;

/// One step on one batch. Returns the batch's loss before it. With `frozen`, hidden layers keep their weights.
pub(crate) async fn step(
    session: &mut Session<'_, '_>,
    objective: &Objective,
    rows: &[u32],
    rate: f64,
    frozen: bool,
) -> Result<f64> {
    let loss = objective.differentiate(session, rows).await?;
    session.order(Order::Update { rate, frozen })?;
    Ok(loss)
}
