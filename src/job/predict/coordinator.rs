//! The coordinator's part in scoring new rows.

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use table::Version;

use super::evaluation::Judged;
use super::new_rows::{Checks, NewRows};
use super::own_model::OwnModel;
use super::{Loaded, Predict, Purpose, evaluation};
use crate::family;
use crate::job::explanation::{Reasons, RowsToExplain, ScoredRows};
use crate::job::filing::{self, Filer};
use crate::job::predictions::{self, Headings, Line};
use crate::job::shard_file::{self, Shard};
use crate::job::status::Status;
use crate::job::summary;
use crate::job::summary::Scored;
use crate::objective::Target;
use crate::protocol::encoding::List;
use crate::protocol::session::Terms;
use crate::runtime::Session;

/// The new rows, and what the two models predict for them.
pub(super) struct Answers<'a> {
    pub(super) rows: &'a NewRows,
    pub(super) target: &'a Target,
    pub(super) positive: Option<usize>,
    pub(super) is_reweighted: bool,
    /// The aligned rows that every party could read.
    pub(super) scored: Vec<u32>,
    /// For every aligned row.
    pub(super) joint: Vec<f64>,
    /// For every row of the table.
    pub(super) alone: Option<Vec<f64>>,
}

pub(super) async fn run(task: &Predict<'_>, shard: Shard, session: &mut Session<'_>) -> Result<()> {
    let job = task.job;
    let incomplete =
        || family::bad_shard().within(shard_file::path(&task.model, job.name(NodeId::COORDINATOR)).display());
    let target = &shard.description.target.clone().ok_or_else(incomplete)?;
    let positive = shard.description.positive(job, target)?;
    let filer = (task.purpose == Purpose::Evaluate)
        .then(|| Filer::begin(job, NodeId::COORDINATOR, task.report, session.context()));
    let loaded = task.load(shard, session).await?;
    let (rows, description) = (loaded.rows.as_ref().ok_or_else(incomplete)?, &loaded.shard.description);
    let is_reweighted = description.is_reweighted(job);
    if is_reweighted {
        filing::warn_of_reweighting(session.context());
    }
    // Plain scoring in version 1 keeps the columns that it had.
    let wants_own_model = job.version == Version::Two || task.purpose != Purpose::Score;
    let own_model = if wants_own_model { OwnModel::open(job, &task.model, description, &rows.table)? } else { None };
    let alone = match &own_model {
        Some(model) => Some(target.predictions(model.score(rows.ids.len(), session.context()).await?)),
        None => None,
    };

    let (checks, outputs) = score(task, &loaded, rows, session).await?;
    let joint = target.predictions(outputs.clone());
    log_outcome(&loaded.shard, &joint, rows.aligned.len(), session)?;
    let is_read =
        |&place: &u32| !checks.invalid[place as usize] && !rows.invalid[rows.aligned[place as usize] as usize];
    let scored = Vec::from_iter((0..rows.aligned.len() as u32).filter(is_read));
    let answers = Answers { rows, target, positive, is_reweighted, scored, joint, alone };

    let (mut reasons, mut importance) = (None, Vec::new());
    match task.purpose {
        Purpose::Score => {}
        Purpose::Explain => {
            reasons = Some(answers.explain(task, (&loaded, own_model.as_ref()), &outputs, session).await?)
        }
        Purpose::Evaluate if answers.scored.is_empty() => {
            let problem = "no row is held and read by every party, so there is nothing to evaluate";
            return Err(Error::new(
                Cause::NoOverlap,
                format!("{problem}. Check the ids, and the warnings about cells"),
            ));
        }
        Purpose::Evaluate => importance = loaded.explainable().importance(job, &mut session.channels).await?,
    }
    session.finish_workers().await?;

    let context = session.context();
    let judge = || filer.is_some().then(|| Judged::new(&answers));
    let (counts, judged) = rayon::join(|| answers.write(task, reasons.as_ref(), context), judge);
    let [scored, unmatched, invalid] = counts?;
    let (digest, model) = (session.log.digest().hex(), description.run.clone());
    let summary = Scored { version: 1, digest, model, scored, unmatched, invalid, warnings: checks.warned };
    match filer.zip(judged) {
        Some((filer, judged)) => evaluation::write(task, &loaded.shard, judged, (summary, importance), filer, context)?,
        None => files::write_json(&task.out.join(summary::FILE_NAME), &summary, &context.stop)?,
    }
    session.end()
}

/// Gives the parties' checks, and the joint model's outputs on every aligned row.
async fn score(
    task: &Predict<'_>,
    loaded: &Loaded,
    rows: &NewRows,
    session: &mut Session<'_>,
) -> Result<(Checks, Vec<f64>)> {
    let (Loaded { shard, setup, .. }, channels) = (loaded, &mut session.channels);
    channels.broadcast(&Terms {
        outputs: setup.shape.outputs as u32,
        features: setup.shape.coordinator_has_features,
        training: List::default(),
        model: shard.description.run_hash(),
    })?;
    let (checks, matched) = (rows.gather_checks(task.job, channels).await?, rows.aligned.len());
    Ok((checks, if matched == 0 { Vec::new() } else { shard.scorer.score(channels, setup, matched).await? }))
}

/// The links' digests do not cover the coordinator's own part, so the run's digest takes in the results.
fn log_outcome(shard: &Shard, predictions: &[f64], rows: usize, session: &mut Session<'_>) -> Result<()> {
    session.mark()?;
    let mut bytes: Vec<u8> = predictions.iter().flat_map(|value| value.to_le_bytes()).collect();
    // Workers learn the digest, and could try every score of a row or two against it.
    if !shard.scorer.is_network() {
        bytes.extend(shard.secret);
    }
    let outcome =
        serde_json::json!({"model": shard.description.run, "rows": rows, "predictions": files::sha256(&bytes)});
    session.log.outcome("predict", &outcome)
}

impl Answers<'_> {
    /// Writes `contributions.csv`, and gives each scored row's strongest reasons.
    async fn explain(
        &self,
        task: &Predict<'_>,
        (loaded, own_model): (&Loaded, Option<&OwnModel>),
        outputs: &[f64],
        session: &mut Session<'_>,
    ) -> Result<Reasons> {
        let joint = loaded.explainable();
        let alone = own_model.map(|model| model.explainable(&joint));
        let rows = ScoredRows { joint, alone, target: self.target, positive: self.positive, outputs };
        let all = RowsToExplain { rows, scored: &self.scored, aligned: &self.rows.aligned, ids: &self.rows.ids };
        all.explain(task.job, &mut session.channels, &task.out).await
    }

    /// Writes `predictions.csv`, and counts the rows that are `ok`, `unmatched` and `invalid`.
    fn write(&self, task: &Predict<'_>, reasons: Option<&Reasons>, context: &RunContext) -> Result<[usize; 3]> {
        let (rows, width, mut counts) = (self.rows, self.target.outputs(), [0; Status::ALL.len()]);
        let mut aligned = rows.aligned.iter().zip(0..).peekable();
        let mut scored = self.scored.iter().peekable();
        let line = |row: usize| {
            let place = aligned.next_if(|(next, _)| **next as usize == row).map(|(_, place)| place);
            let scored = place.and_then(|place: u32| scored.next_if_eq(&&place)).map(|&place| place as usize);
            let status = match (scored, place) {
                (Some(_), _) => Status::Ok,
                (None, None) if !rows.invalid[row] => Status::Unmatched,
                _ => Status::Invalid,
            };
            counts[status as usize] += 1;
            Line {
                id: rows.ids.get(row),
                values: scored.map(|place| &self.joint[place * width..][..width]),
                remark: status.name(),
                alone: self.alone.as_ref().filter(|_| !rows.invalid[row]).map(|alone| &alone[row * width..][..width]),
                reasons: scored.zip(reasons).map_or(&[], |(place, reasons)| &reasons.rows[place]),
                in_table: rows.lines.as_ref().map(|lines| lines[row]),
            }
        };
        let headings = Headings {
            remark: "status",
            has_alone: self.alone.is_some(),
            has_lines: rows.lines.is_some(),
            players: reasons.map(|it| &it.names[..]),
        };
        predictions::write(&task.out, &context.stop, self.target, headings, (0..rows.ids.len()).map(line))?;
        Ok([Status::Ok, Status::Unmatched, Status::Invalid].map(|status| counts[status as usize]))
    }
}
