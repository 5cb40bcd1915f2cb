//! Taking the model's output to the objective, and its cotangent back.

use base::error::Result;

use super::Coordinator;
use crate::objective::BatchLoss;

/// The model's output on some rows, and its loss there.
#[derive(Debug, Default)]
pub(crate) struct Scored {
    /// Row by row.
    pub(crate) scores: Vec<f64>,
    pub(crate) loss: f64,
}

impl Coordinator<'_, '_> {
    /// The mean loss of each slot on one batch.
    pub(super) async fn compare(&mut self, objective: &BatchLoss, slots: &[u8], rows: &[u32]) -> Result<Vec<f64>> {
        let outputs = self.query(&slots.iter().map(|&slot| (slot, rows)).collect::<Vec<_>>()).await?;
        outputs.into_iter().map(|scores| Ok(objective.losses(scores, rows)?.mean())).collect()
    }

    /// Leaves the gradient of a batch's mean loss on every node, and returns that loss.
    pub(super) async fn differentiate(&mut self, objective: &BatchLoss, rows: &[u32]) -> Result<f64> {
        let pass = self.forward(rows).await?;
        let losses = objective.losses(pass.output(0), rows)?;
        let mean = losses.mean();
        self.backward(pass, vec![losses.pull_back_mean()?]).await?;
        Ok(mean)
    }

    /// Scores one or more rows, `chunk` to a query.
    pub(crate) async fn evaluate(
        &mut self,
        objective: &BatchLoss,
        slot: u8,
        rows: &[u32],
        chunk: usize,
    ) -> Result<Scored> {
        let queries: Vec<_> = rows.chunks(chunk).map(|rows| (slot, rows)).collect();
        let mut scored = Scored::default();
        for (scores, (_, rows)) in self.query(&queries).await?.into_iter().zip(queries) {
            scored.scores.extend(scores.to_vec());
            scored.loss += objective.losses(scores, rows)?.each().iter().sum::<f64>();
        }
        scored.loss /= rows.len() as f64;
        Ok(scored)
    }
}
