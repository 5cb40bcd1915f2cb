//! How the workers come to hold the rows of a batch, and what they make of them.

use base::error::Result;
use base::node::NodeId;
use table::{Prepared, Workers};

use super::Batch;
use crate::align::Route;
use crate::protocol::channels::Channels;
use crate::protocol::serving::Status;

/// The coordinator's side. A *place* is a row's index among those that are scored together.
pub(in crate::job) trait Matching<'a> {
    fn channels(&mut self) -> &mut Channels<'a>;

    /// Gives the row of the batch at each place, or [`Prepared::ABSENT`].
    async fn begin(&mut self) -> Result<Vec<u32>>;

    /// Waits for what the workers have found.
    async fn finish(&mut self) -> Result<Found>;
}

/// The lists go by row of the batch.
pub(in crate::job) struct Found {
    pub(in crate::job) route: Route,
    pub(in crate::job) lacking: Vec<Workers>,
    /// The workers that are away, or whose terms refuse the row.
    pub(in crate::job) withheld: Vec<Workers>,
    /// What else keeps a worker from giving its part, or `Ok`.
    pub(in crate::job) troubles: Vec<Status>,
}

impl Found {
    /// For so many `rows` that every worker holds.
    pub(in crate::job) fn all(rows: usize) -> Self {
        Self {
            route: Route::Aligned,
            lacking: vec![0; rows],
            withheld: vec![0; rows],
            troubles: vec![Status::Ok; rows],
        }
    }

    /// Takes what a `worker` has made of a `row`.
    pub(in crate::job) fn note(&mut self, row: usize, worker: NodeId, status: Status) {
        match status {
            Status::Unmatched => self.lacking[row] |= worker.bit(),
            _ => self.troubles[row] = status.max(self.troubles[row]),
        }
        if matches!(status, Status::Unavailable | Status::OverQuota) {
            self.withheld[row] |= worker.bit();
        }
    }

    /// By row: the workers that add nothing of their own to it.
    pub(super) fn missing(&self) -> Vec<Workers> {
        self.lacking.iter().zip(&self.withheld).map(|(lacking, withheld)| lacking | withheld).collect()
    }

    /// The route by which a worker's part is left out where it is withheld. `rows` goes by place.
    pub(super) fn route(&self, rows: &[u32]) -> Route {
        let mut route = self.route.clone();
        route.withhold(rows.iter().map(|&row| self.withheld.get(row as usize).copied().unwrap_or(0)));
        route
    }

    /// Where ids are hidden, takes what [`send_invalid`] sends. `rows` goes by place.
    pub(in crate::job) async fn receive_invalid(
        &mut self,
        channels: &mut Channels<'_>,
        worker: NodeId,
        rows: &[u32],
    ) -> Result<()> {
        let marks = self.route.receive_records(channels, worker, rows.len(), 1).await?;
        let invalid = rows.iter().zip(marks).filter(|&(&row, mark)| row != Prepared::ABSENT && mark != 0);
        invalid.for_each(|(&row, _)| self.note(row as usize, worker, Status::Invalid));
        Ok(())
    }
}

/// At a worker whose ids are hidden: says which of the `rows` that have seals it cannot read.
pub(in crate::job) async fn send_invalid(
    channels: &mut Channels<'_>,
    route: &Route,
    batch: &Batch,
    rows: &[u32],
) -> Result<()> {
    let mark = |at: usize| u64::from(rows.get(at).is_some_and(|&row| batch.invalid[row as usize]));
    route.send_records(channels, 0..rows.len(), 1, |places| places.map(mark).collect()).await
}
