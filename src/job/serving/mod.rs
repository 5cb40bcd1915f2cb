//! Scoring rows one request at a time, over any family. `serve/` has the threads, the sockets and HTTP.

mod coordinator;
mod usage;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::context::RunContext;
use base::error::Result;
use base::node::NodeId;
use table::{Ids, Layout, Prepared, Table};

pub(crate) use self::coordinator::{Answer, Explanation, JointModel, Row};
pub(crate) use self::usage::Usage;
pub(crate) use self::worker::{HeldModels, answer_requests};
use super::Job;
pub(crate) use super::explanation::strongest;
use super::shard_file::{self, ALONE, Shard};
pub(crate) use super::status::Status;
use crate::family::{self, Inputs, Scorer, Setup};
use crate::protocol::serving::RunHash;

/// A node's shard, and its table as that shard reads it.
pub(crate) struct ServedShard {
    pub(crate) run: RunHash,
    node: NodeId,
    shard: Arc<Shard>,
    layout: Layout,
    /// None at a worker without a table.
    table: Option<Rows>,
}

struct Rows {
    ids: Ids,
    values: Prepared,
    /// By row: whether it has a cell that cannot be read.
    invalid: Vec<bool>,
}

/// The files that a node serves from. Its table comes first, if it has one.
pub(crate) fn files(job: &Job, node: NodeId, folder: &Path) -> Vec<PathBuf> {
    let shards = [job.name(node)].into_iter().chain(node.is_coordinator().then_some(ALONE));
    job.parties[node].data.iter().cloned().chain(shards.map(|name| shard_file::path(folder, name))).collect()
}

impl ServedShard {
    pub(crate) fn load(job: &Job, node: NodeId, folder: &Path, context: &RunContext) -> Result<Self> {
        Self::read_table(job, node, shard_file::load_for(job, folder, node)?.into(), context)
    }

    /// The same shard, with the table as it is now.
    pub(crate) fn reread(&self, job: &Job, context: &RunContext) -> Result<Self> {
        Self::read_table(job, self.node, self.shard.clone(), context)
    }

    fn read_table(job: &Job, node: NodeId, shard: Arc<Shard>, context: &RunContext) -> Result<Self> {
        let (layout, mut rows) = (job.parties[node].layout(job.version, Vec::new()), None);
        if let Some(path) = &job.parties[node].data {
            let encoding = shard.description.encoding.as_ref().ok_or_else(family::bad_shard)?;
            let table = if node.is_coordinator() && !path.exists() {
                tracing::info!("coordinator: there is no {}, so each request must give its columns", path.display());
                Table::empty(&layout, encoding)
            } else {
                Table::read(path, &layout, Some(encoding), context)?
            };
            let invalid = table.invalid();
            let (ids, values) = table.prepare(&Vec::from_iter(0..invalid.len() as u32), encoding);
            rows = Some(Rows { ids, values, invalid });
        }
        let served = Self { run: shard.description.run_hash(), node, shard, layout, table: rows };
        // A damaged shard should show now, and not at the first request.
        served.setup(
            job,
            &*served.shard.scorer,
            served.table.as_ref().map(|table| table.values.select(&[])).as_ref(),
        )?;
        Ok(served)
    }

    /// The digest of the run that trained it.
    pub(crate) fn digest(&self) -> &str {
        &self.shard.description.run
    }

    pub(crate) fn rows(&self) -> usize {
        self.table.as_ref().map_or(0, |table| table.ids.len())
    }

    fn setup(&self, job: &Job, scorer: &dyn Scorer, rows: Option<&Prepared>) -> Result<Setup> {
        let inputs = rows.map_or(Some(Inputs::NoTable), |rows| scorer.inputs(rows.clone()));
        Ok(self.shard.description.setup(job, self.node, inputs.ok_or_else(family::bad_shard)?))
    }
}
