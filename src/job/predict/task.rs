//! What a run that scores rows is asked to do.

use std::path::{Path, PathBuf};

use crate::job::Job;
use crate::job::filing::Report;

/// What the coordinator does beside scoring. A worker's part is the same in each.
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
}

impl<'a> Predict<'a> {
    pub(crate) fn new(job: &'a Job, model: &Path, out: &Path, purpose: Purpose, report: Report) -> Self {
        Self { job, model: model.to_owned(), out: out.to_owned(), purpose, report }
    }
}
