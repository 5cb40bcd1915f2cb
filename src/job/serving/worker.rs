//! A worker's side of serving: it looks ids up, holds them to its terms, and answers its family's requests about them.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use base::sync::lock;
use link::transport::IDLE;
use smol::Timer;
use smol::future::FutureExt;
use table::Prepared;

use super::Usage;
use crate::family::KeptSession;
use crate::job::Job;
use crate::job::explanation::{AppliedModel, Explained, take_question};

use crate::job::scoring::{ModelPart, NewRows};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::explanation::Question;
use crate::protocol::serving::{Ask, BATCH_ROWS, Notice, RunHash, Status};
use crate::protocol::session::Control;
use crate::runtime::Responder;

const COORDINATOR: NodeId = NodeId::COORDINATOR;
/// How often an idle worker looks whether its models have changed, or it is to leave.
const IDLE_CHECK: Duration = Duration::from_millis(100);
/// Served rows are held against those of training so many at a time.
const DRIFT_ROWS: usize = 2000;

/// A worker's shard, and its table as that shard reads it.
pub(crate) struct ServedShard {
    pub(crate) run: RunHash,
    part: ModelPart,
    table: Option<NewRows>,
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
        let served = Self { run: part.shard.run_hash(), table: part.read_rows(job, context)?, part };
        // A damaged shard should show now, and not at the first request.
        served.apply(&[]).map(|_| served)
    }

    /// The digest of the run that trained it.
    pub(crate) fn digest(&self) -> &str {
        &self.part.shard.run
    }

    pub(crate) fn rows(&self) -> usize {
        self.table.as_ref().map_or(0, |table| table.ids.len())
    }

    fn apply(&self, rows: &[u32]) -> Result<AppliedModel> {
        self.part.apply(self.table.as_ref().map(|table| table.batch.values.select(rows)))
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

    fn runs(&self) -> Vec<RunHash> {
        self.shards.iter().map(|held| held.run).collect()
    }

    fn take_up(&mut self, run: RunHash, replica: usize) -> Result<Arc<ServedShard>> {
        self.in_use[replica] = Some(run);
        let gone = || Error::new(Cause::ShardOfOtherRun, "it was asked for a model that it no longer holds");
        self.shards.iter().find(|held| held.run == run).cloned().ok_or_else(gone)
    }
}

/// The rows that the coordinator last asked for.
struct Batch {
    served: Arc<ServedShard>,
    model: AppliedModel,
    responder: Box<dyn Responder>,
}

/// The rows served since they were last held against the shard's profile.
#[derive(Default)]
struct Drift {
    rows: Vec<u32>,
    has_drifted: bool,
}

impl Drift {
    fn add(&mut self, served: &ServedShard, rows: &[u32], context: &RunContext) {
        let profile = served.part.shard.reading.as_ref().and_then(|reading| reading.profile.as_ref());
        let Some((profile, table)) = profile.zip(served.table.as_ref()) else {
            return;
        };
        self.rows.extend(rows.iter().filter(|&&row| row != Prepared::ABSENT));
        if self.rows.len() >= DRIFT_ROWS {
            let differences = profile.differences(&table.batch.values, &std::mem::take(&mut self.rows));
            for difference in differences.iter().filter(|_| !self.has_drifted) {
                context.warn(format_args!("among the rows that it served lately, {difference}."));
            }
            self.has_drifted = !differences.is_empty();
        }
    }
}

/// Answers one `replica` of the coordinator, until the link fails or, between batches, it `is_leaving`.
pub(crate) async fn answer_requests(
    (models, usage): (&Mutex<HeldModels>, &Mutex<Usage>),
    replica: usize,
    channels: &mut Channels<'_>,
    is_leaving: impl Fn() -> bool,
) -> Result<()> {
    let (mut told, mut batch, mut drift) = (Vec::new(), None::<Batch>, Drift::default());
    let session = KeptSession::default();
    loop {
        let held = lock(models).runs();
        if held != told {
            channels.send(COORDINATOR, &Notice::Holding(List(held.clone())))?;
            told = held;
        }
        if channels.has_read_all(COORDINATOR) {
            channels.flush()?;
            session.work_ahead();
        }
        let idle = async {
            Timer::after(IDLE_CHECK).await;
            Ok(None)
        };
        match (async { channels.next_is::<Ask>(COORDINATOR, IDLE).await.map(Some) }.or(idle).await?, &mut batch) {
            (None | Some(true), _) if is_leaving() => return Ok(()),
            (None, _) => {}
            (Some(true), _) => {
                let ask: Ask = channels.receive(COORDINATOR, IDLE).await?;
                let served = lock(models).take_up(ask.model, replica)?;
                if batch.take().is_some_and(|last| !Arc::ptr_eq(&last.served, &served)) {
                    drift = Drift::default();
                }
                batch = Some(Batch::begin(served, &ask, (usage, &mut drift), channels, &session)?);
            }
            (Some(false), Some(batch)) => batch.answer(usage, channels).await?,
            (Some(false), None) => return Err(channels.unexpected(COORDINATOR, "some ids")),
        }
    }
}

fn look_up(table: &NewRows, id: &str) -> (u32, Status) {
    match table.ids.find(id) {
        Some(row) if table.batch.invalid[row as usize] => (row, Status::Invalid),
        Some(row) => (row, Status::Ok),
        None => (Prepared::ABSENT, Status::Unmatched),
    }
}

impl Batch {
    /// Each row is counted before anything of it is sent.
    fn begin(
        served: Arc<ServedShard>,
        ask: &Ask,
        (usage, drift): (&Mutex<Usage>, &mut Drift),
        channels: &mut Channels<'_>,
        session: &KeptSession,
    ) -> Result<Self> {
        let ids = ask.ids.0.iter().map(|id| str::from_utf8(&id.0).ok()).collect::<Option<Vec<_>>>();
        let most = if served.table.is_some() { BATCH_ROWS } else { 0 };
        let ids =
            ids.filter(|ids| ids.len() <= most).ok_or_else(|| channels.unexpected(COORDINATOR, "a batch of ids"))?;
        let found = served.table.iter().flat_map(|table| ids.iter().map(|id| look_up(table, id)));
        let (mut rows, mut lookups): (Vec<u32>, Vec<Status>) = found.unzip();
        let refusing = lock(usage).admit(&served.part.for_terms(), served.rows(), &ids, &mut lookups);
        rows.iter_mut().zip(&lookups).filter(|(_, it)| **it != Status::Ok).for_each(|(row, _)| *row = Prepared::ABSENT);
        drift.add(&served, &rows, &channels.context);
        channels.send(COORDINATOR, &Notice::Found { rows: List(lookups), has_drifted: drift.has_drifted, refusing })?;

        let mut model = served.apply(&rows)?;
        model.setup.session = session.clone();
        Ok(Self { responder: model.scorer.responder(&model.setup)?, served, model })
    }

    async fn answer(&mut self, usage: &Mutex<Usage>, channels: &mut Channels<'_>) -> Result<()> {
        if !channels.next_is::<Control>(COORDINATOR, IDLE).await? {
            return self.responder.answer(channels).await;
        }
        let Control::Explain(question @ (Question::Columns | Question::Rows(_))) =
            channels.receive(COORDINATOR, IDLE).await?
        else {
            return Err(channels.unexpected(COORDINATOR, "a question about the rows"));
        };

        let shows_columns = lock(usage).shows_columns();
        if let Some(responder) =
            take_question(shows_columns, &self.model, question, &mut Explained::default(), channels)?
        {
            self.responder = responder;
        }
        Ok(())
    }
}
