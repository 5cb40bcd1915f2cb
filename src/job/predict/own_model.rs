//! The label holder's own model, which needs no partner.

use std::path::Path;

use base::context::RunContext;
use base::error::Result;
use table::Prepared;

use crate::family::{Scorer, Setup};
use crate::job::Job;
use crate::job::explanation::Explainable;
use crate::job::shard_file::{self, Description};
use crate::protocol::channels::Channels;

pub(super) struct OwnModel {
    scorer: Box<dyn Scorer>,
    /// It has every row of the coordinator's table.
    setup: Setup,
}

impl OwnModel {
    /// None if the folder of the `joint` model does not hold it.
    pub(super) fn open(job: &Job, folder: &Path, joint: &Description, table: &Prepared) -> Result<Option<Self>> {
        let Some(scorer) = shard_file::load_alone(job, folder, joint)? else { return Ok(None) };
        let setup = joint.setup_alone(job, &*scorer, table)?;
        Ok(Some(Self { scorer, setup }))
    }

    /// Its outputs on the table's `rows`.
    pub(super) async fn score(&self, rows: usize, context: &RunContext) -> Result<Vec<f64>> {
        self.scorer.score(&mut Channels::alone(context), &self.setup, rows).await
    }

    /// On the same rows as the `joint` model.
    pub(super) fn explainable<'a>(&'a self, joint: &Explainable<'a>) -> Explainable<'a> {
        Explainable { scorer: &*self.scorer, setup: &self.setup, ..*joint }
    }
}
