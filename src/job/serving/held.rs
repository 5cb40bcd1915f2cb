//! The models that a serving worker holds, each with its table.

use crate::job::roles::TableFile;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use base::sync::lock;

use super::Usage;
use crate::align::IdIndex;
use crate::job::Job;
use crate::job::scoring::{ModelPart, NewRows};
use crate::protocol::serving::{Held, RunHash};

/// A worker's shard, and its table as that shard reads it.
pub(crate) struct ServedShard {
    pub(crate) run: RunHash,
    pub(super) part: ModelPart,
    pub(super) table: Option<ServedTable>,
}

pub(super) struct ServedTable {
    pub(super) new: NewRows,
    pub(super) index: IdIndex,
    /// Whether requests name only buckets. The last two are then found for the whole table.
    pub(super) is_hidden: bool,
    pub(super) has_invalid: bool,
    pub(super) has_drifted: bool,
}

impl ServedTable {
    fn new(new: NewRows, part: &ModelPart, job: &Job, context: &RunContext) -> Self {
        let is_hidden = part.hides_ids(job);
        let differences = is_hidden.then(|| part.differences(&new.batch, &Vec::from_iter(0..new.ids.len() as u32)));
        let differences = differences.flatten().unwrap_or_default();
        differences.iter().for_each(|difference| context.warn(format_args!("{difference}.")));
        let has_invalid = is_hidden && new.batch.invalid.contains(&true);
        Self { index: IdIndex::new(&new.ids), new, is_hidden, has_invalid, has_drifted: !differences.is_empty() }
    }
}

impl ServedShard {
    pub(crate) fn load(job: &Job, node: NodeId, folder: &Path, context: &RunContext) -> Result<Self> {
        Self::with_table(ModelPart::open(job, node, folder, context)?, job, context)
    }

    /// Refuses a model that the worker's terms do not let it serve.
    pub(crate) fn check_terms(&self, usage: &Mutex<Usage>) -> Result<()> {
        self.table.iter().try_for_each(|_| lock(usage).admit_model(&self.part.for_terms()))
    }

    /// The same shard, with the table as it is now.
    pub(crate) fn reread(&self, job: &Job, context: &RunContext) -> Result<Self> {
        Self::with_table(self.part.clone(), job, context)
    }

    fn with_table(part: ModelPart, job: &Job, context: &RunContext) -> Result<Self> {
        let table = part
            .read_rows(job.table(part.node).map(TableFile::served).as_ref(), context)?
            .map(|new| ServedTable::new(new, &part, job, context));
        // A damaged shard should show now, and not at the first request.
        part.apply(table.as_ref().map(|table| table.new.batch.values.select(&[])))?;
        Ok(Self { run: part.shard.run_hash(), table, part })
    }

    /// The digest of the run that trained it.
    pub(crate) fn digest(&self) -> &str {
        &self.part.shard.run
    }

    pub(crate) fn rows(&self) -> usize {
        self.table.as_ref().map_or(0, |table| table.new.ids.len())
    }
}

/// A worker's newest model, and any older one that a replica of the coordinator still uses.
pub(crate) struct HeldModels {
    /// The newest is last.
    shards: Vec<Arc<ServedShard>>,
    /// By replica: the model that it last asked for.
    in_use: Vec<Option<RunHash>>,
}

impl HeldModels {
    pub(crate) fn new(first: ServedShard, replicas: usize) -> Self {
        Self { shards: vec![first.into()], in_use: vec![None; replicas] }
    }

    pub(crate) fn all(&self) -> Vec<Arc<ServedShard>> {
        self.shards.clone()
    }

    /// It becomes the newest, in place of any of the same run.
    pub(crate) fn add(&mut self, shard: ServedShard) {
        self.shards.retain(|held| held.run != shard.run);
        self.shards.push(shard.into());
    }

    /// Gives up those that nobody needs.
    pub(crate) fn take_unused(&mut self) -> Vec<Arc<ServedShard>> {
        let older = ..self.shards.len() - 1;
        self.shards.extract_if(older, |held| !self.in_use.contains(&Some(held.run))).collect()
    }

    /// Whether no replica has asked for anything yet.
    pub(crate) fn is_unused(&self) -> bool {
        self.in_use.iter().all(Option::is_none)
    }

    pub(super) fn listed(&self) -> Vec<Held> {
        let ids = |shard: &ServedShard| shard.table.as_ref().map_or(0, |table| table.index.ids() as u32);
        self.shards.iter().map(|shard| Held { run: shard.run, ids: ids(shard) }).collect()
    }

    pub(super) fn take_up(&mut self, run: RunHash, replica: usize) -> Result<Arc<ServedShard>> {
        self.in_use[replica] = Some(run);
        let gone = || Error::new(Cause::ShardOfOtherRun, "it was asked for a model that it no longer holds");
        self.shards.iter().find(|held| held.run == run).cloned().ok_or_else(gone)
    }
}
