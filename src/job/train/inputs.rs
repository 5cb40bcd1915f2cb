//! A party's table as it is read for training, and holding it to what it was when the run began.

use std::path::Path;

use base::context::RunContext;
use base::error::Result;
use base::node::NodeId;
use table::Table;

use super::Train;
use crate::job::{Job, identity, shard_file};
use crate::runtime::Session;
use crate::runtime::checkpoint::{self, Checkpoints, Input};

pub(super) struct OwnTable<'a> {
    pub(super) path: &'a Path,
    pub(super) table: Table,
    pub(super) fingerprint: [u8; 32],
}

impl<'a> OwnTable<'a> {
    /// None for a party without a table. The ids are pinned before they are matched, so that the party whose table
    /// changed is the one to say so.
    pub(super) fn read(
        job: &'a Job,
        node: NodeId,
        checkpoints: &mut Checkpoints<'_>,
        context: &RunContext,
    ) -> Result<Option<Self>> {
        let party = &job.parties[node];
        let Some(path) = &party.data else { return Ok(None) };
        context.activity.begin("reading its table");
        let table = Table::read(path, &party.layout(job.version, party.special_columns()), None, context)?;
        checkpoints.pin(
            Input::Ids,
            table.ids().fingerprint(),
            format_args!("{}: the set of ids has", path.display()),
        )?;
        if node.is_coordinator() {
            let weights = identity::of_class_weights(job.class_weights.as_ref());
            checkpoints.pin(
                Input::ClassWeights,
                weights,
                format_args!("{}: `class_weights` has", job.path.display()),
            )?;
        }
        Ok(Some(Self { path, fingerprint: table.fingerprint(), table }))
    }

    pub(super) fn check_unchanged(&self, fingerprint: [u8; 32]) -> Result<()> {
        if self.fingerprint == fingerprint {
            return Ok(());
        }
        Err(checkpoint::changed(format_args!("{}: a value, or how a column is read, has", self.path.display())))
    }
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
    let Some(path) = &job.parties[session.node()].data else { return Ok(()) };
    let unchecked = |why| {
        let path = path.display();
        session.context().warn(format_args!("its finished model may not be one of {path} as it is now: {why}"));
        Ok(())
    };
    if !path.exists() {
        return unchecked("the file is gone");
    }
    match OwnTable::read(job, session.node(), checkpoints, session.context())?.zip(fingerprint) {
        Some((table, fingerprint)) => table.check_unchanged(fingerprint),
        None => unchecked("the run has no record of its values that can be checked without the partners"),
    }
}
