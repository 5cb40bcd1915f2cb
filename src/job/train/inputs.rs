//! A party's table as it is read for training, and holding it to what it was when the run began.

use crate::job::rows::{Need, OwnIds};
use crate::job::terms::Agreement;
use std::path::Path;
use table::Listing;

use base::error::Result;
use table::{Layout, Table};

use super::Train;
use crate::job::roles::TableFile;
use crate::job::{Job, earlier, identity, shard_file};
use crate::runtime::Session;
use crate::runtime::checkpoint::{self, Checkpoints, Input};

pub(super) struct OwnTable<'a> {
    pub(super) path: &'a Path,
    pub(super) table: Table,
    pub(super) fingerprint: [u8; 32],
}

impl<'a> OwnTable<'a> {
    /// The ids are pinned before they are matched, so that the party whose table changed is the one to say so.
    pub(super) fn read(
        file: &'a TableFile,
        verbatim: Vec<String>,
        checkpoints: &mut Checkpoints<'_>,
        session: &Session<'_>,
    ) -> Result<Self> {
        let path = &file.path;
        let rules = earlier::rules(session.log.identity_of_unnamed_release());
        let file = TableFile { path: path.clone(), layout: Layout { rules, ..file.layout.clone() } };
        let table = file.read(verbatim, session.context())?;
        let (ids, fingerprint) = rayon::join(|| table.ids().fingerprint(), || table.fingerprint());
        checkpoints.pin(Input::Ids, ids, format_args!("{}: the set of ids has", path.display()))?;
        Ok(Self { path, fingerprint, table })
    }

    pub(super) fn of_coordinator(
        job: &'a Job,
        checkpoints: &mut Checkpoints<'_>,
        session: &Session<'_>,
    ) -> Result<Self> {
        let own = Self::read(&job.coordinator.table, job.coordinator.special_columns(), checkpoints, session)?;
        let weights = identity::of_class_weights(job.class_weights.as_ref());
        checkpoints.pin(Input::ClassWeights, weights, format_args!("{}: `class_weights` has", job.path.display()))?;
        Ok(own)
    }

    /// Meets the peers, and gives what is to be matched with them.
    pub(super) async fn meet<'s>(
        &'s self,
        job: &Job,
        agreement: &'s mut Agreement,
        checkpoints: &Checkpoints<'_>,
        session: &mut Session<'_>,
    ) -> Result<OwnIds<'s>> {
        agreement.begin_training(job, checkpoints, session).await?;
        Ok(OwnIds {
            path: self.path,
            ids: self.table.ids(),
            whole_rows: self.table.whole_rows(),
            columns: self.table.feature_columns() + usize::from(session.node().is_coordinator()),
            need: Need::Training,
            is_hidden: hides_ids(job, session),
            attempt: &agreement.attempt,
        })
    }

    pub(super) fn check_unchanged(&self, fingerprint: [u8; 32]) -> Result<()> {
        if self.fingerprint == fingerprint {
            return Ok(());
        }
        Err(checkpoint::changed(format_args!("{}: a value, or how a column is read, has", self.path.display())))
    }
}

/// Whether a release before 0.3.0 began the run, which then goes on as that did.
pub(super) fn began_earlier(session: &Session<'_>) -> bool {
    session.log.identity_of_unnamed_release().is_some()
}

pub(super) fn hides_ids(job: &Job, session: &Session<'_>) -> bool {
    job.hides_ids(job.model.family()) && !began_earlier(session)
}

/// Refuses to pass off a finished run's model as one of a table that has changed since. `fingerprint` is the table's at
/// the time, if it was recorded.
pub(super) fn check_finished(
    task: &Train<'_>,
    session: &Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
    fingerprint: Option<[u8; 32]>,
) -> Result<()> {
    let (job, shard) = (task.job, shard_file::path(&task.out, session.name()));
    if !shard.exists() {
        session.context().warn(format_args!("its shard is no longer at {}", shard.display()));
    }
    let Some(file @ TableFile { path, .. }) = job.table(session.node()) else { return Ok(()) };
    let unchecked = |why| {
        let path = path.display();
        session.context().warn(format_args!("its finished model may not be one of {path} as it is now: {why}"));
        Ok(())
    };
    if !Listing::exists(path) {
        return unchecked("the file is gone");
    }
    let table = if session.node().is_coordinator() {
        OwnTable::of_coordinator(job, checkpoints, session)?
    } else {
        OwnTable::read(file, Vec::new(), checkpoints, session)?
    };
    match fingerprint {
        Some(fingerprint) => table.check_unchanged(fingerprint),
        None => unchecked("the run has no record of its values that can be checked without the partners"),
    }
}
