//! The coordinator's side of a batch of served rows.

use std::path::Path;
use std::sync::Arc;

use base::context::RunContext;
use base::error::Result;
use serde_json::{Map, Value};
use table::{Layout, Prepared, Table, request};

use super::lookup::Lookup;
use crate::family::KeptSession;
use crate::job::Job;
use crate::job::explanation::UNEXPLAINABLE;
use crate::job::scoring::{Batch, JointModel, NewRows, ScoredBatch};
use crate::objective::{Target, metrics};
use crate::protocol::channels::Channels;
use crate::protocol::serving::{RunHash, Status};

/// The coordinator's models, with its table as they read it.
pub(crate) struct ServedModel {
    pub(crate) run: RunHash,
    model: JointModel,
    layout: Layout,
    table: NewRows,
}

/// A request's row, as one [`ServedModel`] has read it.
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

    fn of(status: Status) -> Self {
        match status {
            Status::Invalid => Self::invalid("a partner cannot read its own row of this id".into()),
            _ => Self::without_score(status),
        }
    }
}

impl ServedModel {
    pub(crate) fn load(job: &Job, folder: &Path, context: &RunContext) -> Result<Self> {
        Self::with_table(JointModel::open(job, folder, context)?, job, context)
    }

    /// The same model, with the table as it is now.
    pub(crate) fn reread(&self, job: &Job, context: &RunContext) -> Result<Self> {
        Self::with_table(self.model.clone(), job, context)
    }

    fn with_table(model: JointModel, job: &Job, context: &RunContext) -> Result<Self> {
        let (file, preprocessor) = (&job.coordinator.table, &*model.reading.preprocessor);
        let table = if file.path.exists() {
            file.read(Vec::new(), Some(preprocessor), context)?
        } else {
            tracing::info!("coordinator: there is no {}, so each request must give its columns", file.path.display());
            Table::empty(&file.layout, preprocessor).map_err(|error| error.within(job.path.display()))?
        };
        let table = NewRows::new(table, preprocessor);
        let served = Self { run: model.part.shard.run_hash(), model, layout: file.layout.clone(), table };
        // A damaged shard should show now, and not at the first request.
        served.model.part.apply(Some(served.values().select(&[])))?;
        served.answer_alone(job, &[&served.blank_row()], &mut [Answer::without_score(Status::Unavailable)], context)?;
        Ok(served)
    }

    /// The digest of the run that trained it.
    pub(crate) fn digest(&self) -> &str {
        &self.model.part.shard.run
    }

    pub(crate) fn kind(&self) -> &str {
        self.model.part.shard.scorer.kind()
    }

    pub(crate) fn target(&self) -> &Target {
        &self.model.target
    }

    pub(crate) fn rows(&self) -> usize {
        self.table.ids.len()
    }

    /// The columns that a request must give, and whether each holds numbers.
    pub(crate) fn columns(&self) -> Vec<(&str, bool)> {
        self.model.reading.preprocessor.kinds().collect()
    }

    fn values(&self) -> &Prepared {
        &self.table.batch.values
    }

    /// No worker looks it up or counts it.
    pub(crate) fn blank_row(&self) -> Row {
        Row { id: String::new(), values: self.values().row(Prepared::ABSENT).into(), wants_reasons: false }
    }

    /// Without `columns`, the row comes from the table. An error may quote the request.
    pub(crate) fn read(
        &self,
        id: &Value,
        columns: Option<&Map<String, Value>>,
        wants_reasons: bool,
    ) -> std::result::Result<Row, String> {
        let id = request::read_id(id, &self.layout)?;
        let values = match columns {
            Some(columns) => {
                request::read_row(columns, (&self.layout, &self.model.reading.preprocessor), self.values())?
            }
            None if self.values().width() == 0 => Vec::new(),
            None => match self.table.ids.find(&id) {
                Some(row) if !self.table.batch.invalid[row as usize] => self.values().row(row).into(),
                Some(_) => return Err("the coordinator cannot read its own row of this `id`. Give `columns`.".into()),
                None => return Err("the coordinator's table does not have this `id`. Give `columns`.".into()),
            },
        };
        self.model.part.shard.scorer.check_row(self.values(), &values)?;
        Ok(Row { id, values, wants_reasons })
    }

    fn gather<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Batch {
        Batch::valid(self.values().with_rows(rows.map(|row| &row.values[..])))
    }

    /// Scores some rows with the workers. One that is not `ok` gets no score.
    pub(crate) async fn answer(
        &self,
        job: &Job,
        channels: &mut Channels<'_>,
        session: &KeptSession,
        rows: &[&Row],
    ) -> Result<Vec<Answer>> {
        let lookup = &mut Lookup { job, model: self.run, ids: rows.iter().map(|row| &row.id[..]).collect(), channels };
        let scored = self.model.score(&self.gather(rows.iter().copied()), lookup, session).await?;
        let mut answers = Vec::from_iter(scored.statuses.iter().copied().map(Answer::of));
        fill(job, channels, &scored, rows, &mut answers).await.map(|()| answers)
    }

    /// Gives the own model's score to each of the rows whose answer has none, if that model is there.
    pub(crate) fn answer_alone(
        &self,
        job: &Job,
        rows: &[&Row],
        answers: &mut [Answer],
        context: &RunContext,
    ) -> Result<()> {
        if answers.iter().all(|answer| answer.values.is_some()) {
            return Ok(());
        }
        smol::future::block_on(async {
            let Some(scored) = self.model.score_alone(&self.gather(rows.iter().copied()), context).await? else {
                return Ok(());
            };
            fill(job, &mut Channels::alone(context), &scored, rows, answers).await
        })
    }

    /// The population stability index of some served rows' scores, and that of each of the coordinator's columns.
    pub(crate) fn stabilities(&self, served: &[(Row, Vec<f64>)]) -> (Option<f64>, Vec<(String, f64)>) {
        let reference = &self.model.reference;
        let score = |(_, values): &(Row, Vec<f64>)| {
            values.get(reference.positive.unwrap_or_else(|| metrics::best(values))).copied()
        };
        let of_scores =
            reference.bands.as_ref().map(|bands| bands.stability_of_scores(served.iter().filter_map(score)));
        let table = self.gather(served.iter().map(|(row, _)| row));
        let of_columns = self.model.reading.profile.iter().flat_map(|profile| profile.stabilities(&table.values));
        (of_scores, of_columns.map(|(name, index)| (name.to_owned(), index)).collect())
    }
}

/// Gives their scores to the `rows` that had none and now have one, and reasons to those that want them.
async fn fill(
    job: &Job,
    channels: &mut Channels<'_>,
    scored: &ScoredBatch<'_>,
    rows: &[&Row],
    answers: &mut [Answer],
) -> Result<()> {
    let mut wanted = Vec::new();
    for (at, answer) in answers.iter_mut().enumerate().filter(|(_, answer)| answer.values.is_none()) {
        answer.values = scored.prediction(at).map(Vec::from);
        wanted.extend((answer.values.is_some() && rows[at].wants_reasons).then_some(at as u32));
    }
    if wanted.is_empty() {
        return Ok(());
    }
    let Some(contributions) = scored.contributions(job, channels).await? else {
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
