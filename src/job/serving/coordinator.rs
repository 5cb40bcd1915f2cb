//! The coordinator's side of a batch of served rows.

use std::path::Path;
use std::sync::Arc;

use base::context::RunContext;
use base::error::Result;
use base::node::NodeId;
use serde_json::{Map, Value};
use table::{Prepared, Preprocessor, request};

use super::{Rows, ServedShard};
use crate::family::{self, Scorer, Setup};
use crate::job::explanation::{Contributions, Explainable, ScoredRows, UNEXPLAINABLE};
use crate::job::shard_file::{self, Description};
use crate::job::status::Status;
use crate::job::{Job, filing};
use crate::objective::{Target, metrics};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::serving::{Ask, Lookup};

/// The coordinator's part of the joint model, with its own model beside it.
pub(crate) struct JointModel {
    pub(crate) shard: ServedShard,
    alone: Option<Arc<dyn Scorer>>,
    pub(crate) target: Target,
    positive: Option<usize>,
}

/// A request's row, as one [`JointModel`] has read it.
#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) id: String,
    values: Vec<f64>,
    wants_reasons: bool,
}

#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) status: Status,
    /// Each class's probability, or the amount. Unless the status is `ok`, they are the own model's.
    pub(crate) values: Option<Vec<f64>>,
    pub(crate) explanation: Option<Explanation>,
    pub(crate) error: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Explanation {
    pub(crate) names: Arc<[String]>,
    /// The base, and then each name's contribution.
    pub(crate) values: Vec<f64>,
}

impl Answer {
    pub(crate) fn without_score(status: Status) -> Self {
        Self { status, values: None, explanation: None, error: None }
    }

    pub(crate) fn invalid(error: String) -> Self {
        Self { error: Some(error), ..Self::without_score(Status::Invalid) }
    }

    fn of(lookup: Lookup) -> Self {
        Self::without_score(match lookup {
            Lookup::Served => Status::Ok,
            Lookup::Unavailable => Status::Unavailable,
            Lookup::OverQuota => Status::OverQuota,
            Lookup::Unmatched => Status::Unmatched,
            Lookup::Invalid => return Self::invalid("a partner cannot read its own row of this id".into()),
        })
    }
}

impl JointModel {
    pub(crate) fn load(job: &Job, folder: &Path, context: &RunContext) -> Result<Self> {
        let shard = ServedShard::load(job, NodeId::COORDINATOR, folder, context)?;
        let description = &shard.shard.description;
        let target = description.target.clone().ok_or_else(family::bad_shard)?;
        if description.is_reweighted(job) {
            filing::warn_of_reweighting(context);
        }
        let (alone, positive) =
            (shard_file::load_alone(job, folder, description)?.map(Arc::from), description.positive(job, &target)?);
        let model = Self { shard, alone, target, positive };
        model
            .answer_alone(job, &[&model.blank_row()], &mut [Answer::without_score(Status::Unavailable)], context)
            .map(|()| model)
    }

    /// The same model, with the table as it is now.
    pub(crate) fn reread(&self, job: &Job, context: &RunContext) -> Result<Self> {
        Ok(Self {
            shard: self.shard.reread(job, context)?,
            alone: self.alone.clone(),
            target: self.target.clone(),
            ..*self
        })
    }

    fn table(&self) -> &Rows {
        self.shard.table.as_ref().expect("a coordinator has a table")
    }

    fn encoding(&self) -> &Preprocessor {
        self.description().encoding.as_ref().expect("its table was read by it")
    }

    /// The columns that a request must give, and whether each holds numbers.
    pub(crate) fn columns(&self) -> Vec<(&str, bool)> {
        self.encoding().kinds().collect()
    }

    pub(crate) fn kind(&self) -> &str {
        self.shard.shard.scorer.kind()
    }

    /// No worker looks it up or counts it.
    pub(crate) fn blank_row(&self) -> Row {
        Row { id: String::new(), values: self.table().values.row(Prepared::ABSENT).into(), wants_reasons: false }
    }

    /// Without `columns`, the row comes from the table. An error may quote the request.
    pub(crate) fn read(
        &self,
        id: &Value,
        columns: Option<&Map<String, Value>>,
        wants_reasons: bool,
    ) -> std::result::Result<Row, String> {
        let (id, table) = (request::read_id(id, &self.shard.layout)?, self.table());
        let values = match columns {
            Some(columns) => request::read_row(columns, (&self.shard.layout, self.encoding()), &table.values)?,
            None if table.values.width() == 0 => Vec::new(),
            None => match table.ids.find(&id) {
                Some(row) if !table.invalid[row as usize] => table.values.row(row).into(),
                Some(_) => return Err("the coordinator cannot read its own row of this `id`. Give `columns`.".into()),
                None => return Err("the coordinator's table does not have this `id`. Give `columns`.".into()),
            },
        };
        match table.values.far_column(&values).filter(|_| self.shard.shard.scorer.is_network()) {
            Some(name) => Err(format!("column {name:?} is too far outside the training range for a network.")),
            None => Ok(Row { id, values, wants_reasons }),
        }
    }

    fn gather<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Prepared {
        self.table().values.with_rows(rows.map(|row| &row.values[..]))
    }

    fn explainable<'a>(&'a self, scorer: &'a dyn Scorer, setup: &'a Setup, table: &'a Prepared) -> Explainable<'a> {
        Explainable { scorer, setup, profile: self.description().profile.as_ref(), table: Some(table) }
    }

    fn description(&self) -> &Description {
        &self.shard.shard.description
    }

    /// Scores some rows with the workers. One that is not `ok` gets no score.
    pub(crate) async fn answer(&self, job: &Job, channels: &mut Channels<'_>, rows: &[&Row]) -> Result<Vec<Answer>> {
        let (scorer, table) = (&*self.shard.shard.scorer, self.gather(rows.iter().copied()));
        let setup = self.shard.setup(job, scorer, Some(&table))?;
        let asked = |worker: NodeId| if job.participants[worker].has_table { rows } else { &[] };
        for worker in channels.peers() {
            let ids = asked(worker).iter().map(|row| Bulk(row.id.clone().into_bytes())).collect();
            channels.send(worker, &Ask { model: self.shard.run, ids })?;
        }
        let outputs = scorer.score(channels, &setup, rows.len()).await?;
        let mut lookups = vec![Lookup::Served; rows.len()];
        for worker in channels.peers() {
            let found = receive_found(channels, worker, asked(worker).len()).await?;
            lookups.iter_mut().zip(found).for_each(|(all, own)| *all = own.max(*all));
        }
        let mut answers = Vec::from_iter(lookups.into_iter().map(Answer::of));
        let served = Vec::from_iter((0..rows.len()).filter(|&at| answers[at].status == Status::Ok));
        let alone = self.alone.as_deref().filter(|_| rows.iter().any(|row| row.wants_reasons));
        let setup_alone = alone.map(|alone| self.description().setup_alone(job, alone, &table)).transpose()?;
        let scored = ScoredRows {
            joint: self.explainable(scorer, &setup, &table),
            alone: alone.zip(setup_alone.as_ref()).map(|(alone, setup)| self.explainable(alone, setup, &table)),
            target: &self.target,
            positive: self.positive,
            outputs: &outputs,
        };
        fill(job, channels, &scored, (rows, &served), &mut answers).await.map(|()| answers)
    }

    /// Gives the own model's score to each of the rows whose answer has none, if that model is there.
    pub(crate) fn answer_alone(
        &self,
        job: &Job,
        rows: &[&Row],
        answers: &mut [Answer],
        context: &RunContext,
    ) -> Result<()> {
        let left = Vec::from_iter((0..rows.len()).filter(|&at| answers[at].values.is_none()));
        let Some(scorer) = self.alone.as_deref().filter(|_| !left.is_empty()) else { return Ok(()) };
        let table = self.gather(rows.iter().copied());
        let (setup, channels) = (self.description().setup_alone(job, scorer, &table)?, &mut Channels::alone(context));
        let work = async {
            let outputs = &scorer.score(channels, &setup, rows.len()).await?;
            let joint = self.explainable(scorer, &setup, &table);
            let scored = ScoredRows { joint, alone: None, target: &self.target, positive: self.positive, outputs };
            fill(job, channels, &scored, (rows, &left), answers).await
        };
        smol::future::block_on(work)
    }

    /// The population stability index of some served rows' scores, and that of each of the coordinator's columns.
    pub(crate) fn stabilities(&self, served: &[(Row, Vec<f64>)]) -> (Option<f64>, Vec<(String, f64)>) {
        let description = self.description();
        let of_scores = description.reference.as_ref().and_then(|reference| {
            let score =
                |values: &Vec<f64>| values.get(reference.positive.unwrap_or_else(|| metrics::best(values))).copied();
            Some(reference.bands.as_ref()?.stability_of_scores(served.iter().filter_map(|(_, values)| score(values))))
        });
        let table = self.gather(served.iter().map(|(row, _)| row));
        let of_columns = description.profile.iter().flat_map(|profile| profile.stabilities(&table));
        (of_scores, of_columns.map(|(name, index)| (name.to_owned(), index)).collect())
    }
}

async fn receive_found(channels: &mut Channels<'_>, worker: NodeId, rows: usize) -> Result<Vec<Lookup>> {
    loop {
        match channels.notices(worker).found.take() {
            Some(found) if found.len() == rows => return Ok(found),
            Some(_) => return Err(channels.unexpected(worker, "word of each id")),
            None => channels.await_notice(worker, "look the ids up").await?,
        }
    }
}

/// Gives the `chosen` among the `rows` their scores, and reasons where they want them.
async fn fill(
    job: &Job,
    channels: &mut Channels<'_>,
    scored: &ScoredRows<'_>,
    (rows, chosen): (&[&Row], &[usize]),
    answers: &mut [Answer],
) -> Result<()> {
    let (predictions, width) = (scored.target.predictions(scored.outputs.into()), scored.target.outputs());
    chosen.iter().for_each(|&at| answers[at].values = Some(predictions[at * width..][..width].into()));
    let wanted = Vec::from_iter(chosen.iter().filter(|&&at| rows[at].wants_reasons).map(|&at| at as u32));
    if wanted.is_empty() {
        return Ok(());
    }
    let Some(contributions) = Contributions::start(job, scored, channels).await? else {
        wanted.iter().for_each(|&at| answers[at as usize].error = Some(UNEXPLAINABLE.into()));
        return Ok(());
    };
    let names: Arc<[String]> = contributions.names.clone().into();
    let keep = |at: u32, _, values: &[f64]| {
        answers[at as usize].explanation = Some(Explanation { names: names.clone(), values: values.into() });
        Ok(())
    };
    contributions.visit(channels, &wanted, keep).await
}
