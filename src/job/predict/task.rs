//! What a run that scores rows is asked to do.

use crate::family::Protect;
use crate::job::rows::Need;
use crate::job::terms::Agreement;
use crate::runtime::Session;
use base::error::Result;
use std::path::{Path, PathBuf};

use crate::job::filing::Report;
use crate::job::{Job, Site};

/// What the coordinator does beside scoring. A worker that is to evaluate gives no row's score under `both`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Score,
    Explain,
    Evaluate,
}

pub(crate) struct Predict<'a> {
    pub(super) job: &'a Job,
    /// The folder with this node's shard.
    pub(super) model: PathBuf,
    pub(super) out: PathBuf,
    pub(super) purpose: Purpose,
    pub(super) report: Report,
    pub(super) site: Site,
}

impl<'a> Predict<'a> {
    pub(crate) fn new(job: &'a Job, model: &Path, out: &Path, purpose: Purpose, report: Report, site: Site) -> Self {
        Self { job, model: model.to_owned(), out: out.to_owned(), purpose, report, site }
    }

    /// Meets the peers, and says what the rows are needed for.
    pub(super) async fn begin(&self, agreement: &mut Agreement, session: &mut Session<'_>) -> Result<Need> {
        let is_evaluation = agreement.begin_scoring(self.job, self.purpose == Purpose::Evaluate, session).await?;
        let gives_scores = self.job.terms(session.node()).protect != Protect::Both;
        Ok(if is_evaluation { Need::Evaluation { gives_scores } } else { Need::Prediction })
    }
}
