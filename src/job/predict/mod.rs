//! Scoring new rows with a trained model, as a task for a job's nodes. It may also explain them, or judge the model on
//! them.

mod coordinator;
mod evaluation;
mod new_rows;
mod own_model;

use std::path::{Path, PathBuf};

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use table::Prepared;

use self::new_rows::NewRows;
use super::explanation::{self, Explainable};
use super::filing::{self, Filer, Report, ReportContent, WorkerAccount};
use super::shard_file::{self, Shard};
use super::{Job, rows};
use crate::family::{self, Inputs, Setup};
use crate::runtime::{Roster, Session, Task};

/// What the coordinator does beside scoring. A worker's part is the same in each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Score,
    Explain,
    Evaluate,
}

pub(crate) struct Predict<'a> {
    job: &'a Job,
    /// The folder with this node's shard.
    model: PathBuf,
    out: PathBuf,
    purpose: Purpose,
    report: Report,
}

/// One node's trained shard, and its rows to score.
struct Loaded {
    shard: Shard,
    setup: Setup,
    /// Both are none without a table. The second has the aligned rows.
    rows: Option<NewRows>,
    table: Option<Prepared>,
}

impl Loaded {
    fn explainable(&self) -> Explainable<'_> {
        let (scorer, profile) = (&*self.shard.scorer, self.shard.description.profile.as_ref());
        Explainable { scorer, setup: &self.setup, profile, table: self.table.as_ref() }
    }
}

impl<'a> Predict<'a> {
    pub(crate) fn new(job: &'a Job, model: &Path, out: &Path, purpose: Purpose, report: Report) -> Self {
        Self { job, model: model.to_owned(), out: out.to_owned(), purpose, report }
    }

    /// Reads and matches the node's table, if it has one.
    async fn load(&self, shard: Shard, session: &mut Session<'_>) -> Result<Loaded> {
        let (job, node, description) = (self.job, session.node(), &shard.description);
        let (mut inputs, mut rows, mut table) = (Inputs::NoTable, None, None);
        if let Some((path, encoding)) = job.parties[node].data.as_ref().zip(description.encoding.as_ref()) {
            let target = description.target.as_ref().filter(|_| self.purpose == Purpose::Evaluate);
            let new = NewRows::read(job, path, (encoding, description.profile.as_ref()), target, session).await?;
            let aligned = table.insert(new.table.select(&new.aligned));
            inputs = shard.scorer.inputs(aligned.clone()).ok_or_else(family::bad_shard)?;
            if !node.is_coordinator() {
                session.channels.send(NodeId::COORDINATOR, &new.checked())?;
            }
            rows = Some(new);
        }
        session.context().activity.begin("scoring");
        Ok(Loaded { setup: description.setup(job, node, inputs), shard, rows, table })
    }

    async fn at_worker(&self, shard: Shard, session: &mut Session<'_>) -> Result<()> {
        let (job, node) = (self.job, session.node());
        let filer = Filer::begin(job, node, self.report, session.context());
        let loaded = self.load(shard, session).await?;
        let Shard { description, scorer, .. } = &loaded.shard;
        if rows::receive_terms(session).await?.model != description.run_hash() {
            let problem = format!("{}. Use the shards of one run.", Cause::ShardOfOtherRun.describe(&[]));
            let path = shard_file::path(&self.model, session.name());
            return Err(Error::new(Cause::ShardOfOtherRun, problem).within(path.display()));
        }
        job.warn_of_split_bits(node, &**scorer, session.context());
        let control = session.serve_part(&mut *scorer.responder(&loaded.setup)?).await?;
        let (digest, explained) = explanation::answer(job, &loaded.explainable(), control, session).await?;
        let account = WorkerAccount {
            name: session.name().into(),
            digest: digest.hex(),
            kind: scorer.kind().into(),
            is_network: scorer.is_network(),
            protect: job.protect,
            rows: loaded.rows.as_ref().map(|rows| [rows.ids.len(), rows.aligned.len()]),
            training_rows: None,
            folds: 0,
            traffic: session.channels.traffic,
            explained,
        };
        let settings = filing::worker_settings(job, node);
        filer.write(
            [&self.out, &self.model],
            ReportContent::Worker(&account),
            settings,
            description.encoding.as_ref(),
        )?;
        session.leave(digest)
    }
}

impl Task for Predict<'_> {
    fn roster(&self) -> Roster {
        self.job.scoring_roster()
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        session.log.write(&self.roster().start(session.node(), [].into()))?;
        let shard = shard_file::load_for(self.job, &self.model, session.node())?;
        if session.node().is_coordinator() {
            coordinator::run(self, shard, session).await
        } else {
            self.at_worker(shard, session).await
        }
    }
}
