//! One batch at a serving worker: it looks the rows up, holds them to its terms, and answers its family's requests about them.

use std::sync::{Arc, Mutex};

use base::context::RunContext;
use base::error::Result;
use base::node::NodeId;
use base::sync::lock;
use link::transport::IDLE;
use mpc::psi::OprfSender;
use table::Prepared;

use super::held::{ServedShard, ServedTable};
use super::usage::{Asked, Usage};
use crate::align::{self, Bucket, Route};
use crate::family::KeptSession;
use crate::job::explanation::{AppliedModel, Explained, take_question};
use crate::job::scoring::send_invalid;
use crate::job::table_keys::OTHER_ID_LIMIT;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};
use crate::protocol::explanation::Question;
use crate::protocol::serving::{Ask, BATCH_ROWS, Finding, Notice, Status};
use crate::protocol::session::Control;
use crate::runtime::Responder;

const COORDINATOR: NodeId = NodeId::COORDINATOR;
/// Where ids are shared, served rows are held against those of training so many at a time.
const DRIFT_ROWS: usize = 2000;

/// What a worker keeps from one batch to the next, for as long as its link to a replica lasts.
pub(super) struct Desk<'a> {
    pub(super) usage: &'a Mutex<Usage>,
    pub(super) session: KeptSession,
    pub(super) functions: Option<OprfSender>,
    pub(super) drift: Drift,
}

/// The rows served since they were last held against the shard's profile.
#[derive(Default)]
pub(super) struct Drift {
    rows: Vec<u32>,
    has_drifted: bool,
}

impl Drift {
    fn add(&mut self, served: &ServedShard, rows: &[u32], context: &RunContext) {
        self.rows.extend(rows.iter().filter(|&&row| row != Prepared::ABSENT));
        let Some(table) = served.table.as_ref().filter(|_| self.rows.len() >= DRIFT_ROWS) else { return };
        let differences =
            served.part.differences(&table.new.batch, &std::mem::take(&mut self.rows)).unwrap_or_default();
        for difference in differences.iter().filter(|_| !self.has_drifted) {
            context.warn(format_args!("among the rows that it served lately, {difference}."));
        }
        self.has_drifted = !differences.is_empty();
    }
}

/// Gives the row that the first of some `ids` to be held names, its status, and the id that it is counted by.
fn look_up<'a>(table: &'a ServedTable, ids: &[&'a str]) -> (u32, (Status, &'a str)) {
    match ids.iter().find_map(|id| table.index.find(id)) {
        Some(row) if table.new.batch.invalid[row as usize] => (row, (Status::Invalid, table.new.ids.get(row as usize))),
        Some(row) => (row, (Status::Ok, table.new.ids.get(row as usize))),
        None => (Prepared::ABSENT, (Status::Unmatched, ids.first().copied().unwrap_or_default())),
    }
}

/// Each row is counted before anything of it is sent.
impl Desk<'_> {
    /// Gives the table to score.
    fn take_ids(
        &mut self,
        served: &ServedShard,
        asked: &[List<Bulk<u8>>],
        channels: &mut Channels<'_>,
    ) -> Result<Option<Prepared>> {
        let texts =
            asked.iter().map(|ids| ids.0.iter().map(|id| str::from_utf8(&id.0).ok()).collect::<Option<Vec<_>>>());
        let most = if served.table.is_some() { BATCH_ROWS } else { 0 };
        let is_few = |ids: &Vec<&str>| ids.len() <= 1 + OTHER_ID_LIMIT;
        let asked = texts.collect::<Option<Vec<_>>>().filter(|asked| asked.len() <= most && asked.iter().all(is_few));
        let asked = asked.ok_or_else(|| channels.unexpected(COORDINATOR, "a batch of ids"))?;
        let found = served.table.iter().flat_map(|table| asked.iter().map(|ids| look_up(table, ids)));
        let (mut rows, (mut statuses, ids)): (Vec<u32>, (Vec<Status>, Vec<&str>)) = found.unzip();
        let refusing = lock(self.usage).admit(&served.part.for_terms(), served.rows(), Asked::Ids(&ids), &mut statuses);
        rows.iter_mut()
            .zip(&statuses)
            .filter(|(_, it)| **it != Status::Ok)
            .for_each(|(row, _)| *row = Prepared::ABSENT);
        self.drift.add(served, &rows, &channels.context);
        let finding = Finding { rows: List(statuses), has_invalid: false, repeats: 0 };
        channels.send(COORDINATOR, &Notice::Found { finding, has_drifted: self.drift.has_drifted, refusing })?;
        Ok(served.table.as_ref().map(|table| table.new.batch.values.select(&rows)))
    }

    /// Gives the table to score, and what seals its records.
    async fn take_buckets(
        &mut self,
        (served, table): (&ServedShard, &ServedTable),
        buckets: Vec<Option<Bucket>>,
        queries: &[u8],
        channels: &mut Channels<'_>,
    ) -> Result<(Prepared, Route)> {
        let places = buckets.iter().map(|bucket| bucket.map_or(Some(0..0), |bucket| table.index.places(bucket)));
        let places = places.collect::<Option<Vec<_>>>().filter(|places| (1..=BATCH_ROWS).contains(&places.len()));
        let Some((mut places, functions)) = places.zip(self.functions.as_mut()) else {
            return Err(channels.unexpected(COORDINATOR, "a batch of buckets that are not too large"));
        };
        let name = |bucket: &Option<Bucket>| {
            bucket.map_or(String::new(), |Bucket { bits, number }| format!("{number}/{bits}"))
        };
        let named = Vec::from_iter(buckets.iter().map(name).zip(places.iter().map(ExactSizeIterator::len)));
        let mut statuses = vec![Status::Ok; buckets.len()];
        let (refusing, repeats) = {
            let mut usage = lock(self.usage);
            (
                usage.admit(&served.part.for_terms(), served.rows(), Asked::Buckets(&named), &mut statuses),
                usage.most_repeats(),
            )
        };
        places.iter_mut().zip(&statuses).filter(|(_, it)| **it != Status::Ok).for_each(|(places, _)| *places = 0..0);
        let finding = Finding { rows: List(statuses), has_invalid: table.has_invalid, repeats };
        channels.send(COORDINATOR, &Notice::Found { finding, has_drifted: table.has_drifted, refusing })?;
        let (rows, route) = align::answer_lookup(channels, functions, &table.index, &places, queries)?;
        if table.has_invalid {
            send_invalid(channels, &route, &table.new.batch, &rows).await?;
        }
        // A bucket's rows lie far apart. Fetching them all at once is quicker than waiting for each as it is binned.
        let sealed = table.new.batch.sealed(&rows);
        Ok((sealed.sample(&Vec::from_iter(0..sealed.rows() as u32), sealed.rows()), route))
    }
}

/// The rows that the coordinator last asked for.
pub(super) struct Batch {
    pub(super) served: Arc<ServedShard>,
    model: AppliedModel,
    responder: Box<dyn Responder>,
}

impl Batch {
    pub(super) async fn begin(
        served: Arc<ServedShard>,
        ask: Ask,
        desk: &mut Desk<'_>,
        channels: &mut Channels<'_>,
    ) -> Result<Self> {
        let (table, route) = match (ask, served.table.as_ref().filter(|table| table.is_hidden)) {
            (Ask::Ids { rows, .. }, None) => (desk.take_ids(&served, &rows.0, channels)?, Route::Aligned),
            (Ask::Buckets { bits, buckets, queries, .. }, Some(table)) => {
                let buckets = buckets.0.into_iter().map(|number| Some(Bucket { bits, number: number? })).collect();
                let (table, route) = desk.take_buckets((&served, table), buckets, &queries.0, channels).await?;
                (Some(table), route)
            }
            _ => return Err(channels.unexpected(COORDINATOR, "a batch that fits the job's `ids`")),
        };
        let mut model = served.part.apply(table)?;
        model.setup.session = desk.session.clone();
        model.setup.route = route;
        Ok(Self { responder: model.scorer.responder(&model.setup)?, served, model })
    }

    pub(super) async fn answer(&mut self, usage: &Mutex<Usage>, channels: &mut Channels<'_>) -> Result<()> {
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
