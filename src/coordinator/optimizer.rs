//! The choice of optimizer. Between steps, slot zero holds the model so far and the coordinator holds no state.

use super::{Objective, Session, sgd};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Optimizer {
    /// With `frozen`, hidden layers keep their weights.
    Sgd { frozen: bool },
}

impl Optimizer {
    /// One step of size `rate` on one batch. Returns the batch's loss before it.
    pub(crate) async fn step(
        self,
        session: &mut Session<'_, '_>,
        objective: &Objective,
        rows: &[u32],
        rate: f64,
    ) -> Result<f64> {
        match self {
            Self::Sgd { frozen } => sgd::step(session, objective, rows, rate, frozen).await,
        }
    }
}
