//! The coordinator's part in scoring a table.

use super::own_rows::OwnRows;
use base::context::RunContext;
use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use cotangent_verify::record::Record;

use super::answers::Answers;
use super::evaluation::{self, Judged, RowsToJudge};
use super::matching::{Intersection, ToMatch};
use super::reasons::Reasons;
use super::{Predict, Purpose};
use crate::job::filing::ReportDraft;
use crate::job::predictions::{self, Headings, Line};
use crate::job::scoring::{JointModel, Matching, ScoredBatch};
use crate::job::summary::{self, Scored};
use crate::job::terms::Agreement;
use crate::objective::Assessment;
use crate::protocol::serving::Status;
use crate::runtime::Session;

pub(super) async fn run(task: &Predict<'_>, agreement: &mut Agreement, session: &mut Session<'_>) -> Result<()> {
    let (job, context) = (task.job, &session.context().clone());
    let model = JointModel::open(job, &task.model, context)?;
    let report =
        (task.purpose == Purpose::Evaluate).then(|| ReportDraft::begin(job, NodeId::COORDINATOR, task.report, context));
    let rows = OwnRows::read(job, &model, task.purpose == Purpose::Evaluate, context)?;

    let need = task.begin(agreement, session).await?;
    let path = &job.coordinator.table.path;
    let own = ToMatch { job, path, part: &model.part, new: &rows.new, need, attempt: &agreement.attempt };
    let mut matching = Intersection::new(own, model.tolerance, session);
    let batch = &rows.new.batch;
    let mut joint = if job.scores_alone && job.participants.len() > 1 {
        matching.begin().await?;
        model.score_alone(batch, context).await?.ok_or_else(|| no_own_model(task))?.without_workers()
    } else if agreement.opens_scores {
        model.score(batch, &mut matching, model.part.hides_ids(job), &Default::default()).await?
    } else {
        model.match_only(batch, &mut matching).await?
    };
    let Intersection { warned: warnings, findings, .. } = matching;
    joint.applied.in_id_order =
        joint.applied.setup.route.is_hidden().then(|| model.select(batch, &joint.scored_rows(), &joint.lacking));
    let alone = model.score_alone(batch, context).await?;
    let answers = Answers { joint: &joint, alone: alone.as_ref() };
    let mut judged_rows = RowsToJudge::default();
    let mut tallied = None;
    if let Some(labels) = &rows.labels {
        judged_rows = evaluation::rows_to_judge(job, answers, &rows.new, context)?;
        if !agreement.opens_scores {
            session.log.write(&Record::Tallied)?;
            tallied = Some(joint.tally(&mut session.channels, labels, &judged_rows.rows, answers.fallback()).await?);
        }
    }
    log_outcome(&joint, tallied.as_ref().map(|tallied| &tallied.first), session)?;
    let mut reasons = None;
    let mut importance = Vec::new();
    match task.purpose {
        Purpose::Score => {}
        Purpose::Explain => reasons = Some(Reasons::write(task, answers, &rows.new.ids, &mut session.channels).await?),
        Purpose::Evaluate => {
            let players = joint.applied.players(job, &mut session.channels).await?;
            importance = joint.applied.importance(job, &players, &mut session.channels).await?;
        }
    }

    session.finish_workers().await?;
    let digest = session.log.digest().hex();
    let terms = agreement.attempt.finish(&digest)?;

    let has_scores = tallied.is_none();
    let write = || has_scores.then(|| write_predictions(task, &rows, answers, reasons.as_ref(), context));
    let judge = || rows.labels.as_ref().map(|labels| Judged::new(answers, tallied, labels, &judged_rows));
    let (written, judged) = rayon::join(write, judge);
    written.transpose()?;
    let count = |wanted| joint.statuses.iter().filter(|&&status| status == wanted).count();
    let summary = Scored {
        version: 1,
        digest,
        model: model.part.shard.run.clone(),
        part: job.part,
        matching: findings,
        scored: count(Status::Ok),
        unavailable: count(Status::Unavailable),
        predicted: answers.rows().len(),
        unmatched: count(Status::Unmatched),
        invalid: count(Status::Invalid),
        over_quota: count(Status::OverQuota),
        warnings,
    };
    match report.zip(judged) {
        Some((report, judged)) => judged.write(task, summary, importance, report.with_terms(terms), context)?,
        None => files::write_json(&task.out.join(summary::FILE_NAME), &summary, &context.stop)?,
    }
    if job.part.is_some() {
        session.release_workers();
    }
    session.end()
}

fn no_own_model(task: &Predict<'_>) -> Error {
    let problem = "--alone needs the label holder's own model, alone.safetensors. Copy it from the run, or train again";
    Error::input(problem).within(task.model.display())
}

/// The links' digests do not cover the coordinator's own part, so the run's digest takes in the results.
fn log_outcome(joint: &ScoredBatch<'_>, tallied: Option<&Assessment>, session: &mut Session<'_>) -> Result<()> {
    session.mark()?;
    let shard = &joint.model.part.shard;
    let figures = tallied.into_iter().flat_map(|tallied| tallied.scores.figures()).flatten();
    let predictions = Vec::from_iter((0..joint.statuses.len()).filter_map(|row| joint.prediction(row)));
    let mut bytes: Vec<u8> =
        predictions.iter().copied().flatten().copied().chain(figures).flat_map(f64::to_le_bytes).collect();
    // Workers learn the digest, and could try every score of a row or two against it.
    if shard.scorer.family().can_protect() {
        bytes.extend(shard.secret);
    }
    let rows = predictions.len();
    session.log.outcome(
        "predict",
        &serde_json::json!({"model": shard.run, "rows": rows, "predictions": files::sha256(&bytes)}),
    )
}

fn write_predictions(
    task: &Predict<'_>,
    rows: &OwnRows,
    answers @ Answers { joint, alone }: Answers<'_>,
    reasons: Option<&Reasons>,
    context: &RunContext,
) -> Result<()> {
    let line = |row: usize| Line {
        id: rows.new.ids.written(row),
        values: answers.prediction(row),
        remark: joint.statuses[row].name(),
        alone: alone.and_then(|alone| alone.prediction(row)),
        reasons: reasons.map_or(&[], |reasons| &reasons.rows[row]),
        has_own_reasons: reasons.is_some_and(|reasons| reasons.are_own_models) || answers.is_own_models(row),
        exposure: rows.exposures.get(row).copied().unwrap_or(1.0),
        lacking: joint.lacking[row],
        in_table: rows.lines.as_ref().map(|lines| lines[row]),
    };
    let headings = Headings {
        remark: "status",
        has_alone: alone.is_some(),
        has_status: false,
        has_rates: joint.model.exposure.is_some(),
        parties: joint.model.falls_back().then_some(&task.job.participants[..]),
        has_lines: rows.lines.is_some(),
        players: reasons.map(|reasons| &reasons.names[..]),
    };
    predictions::write(&task.out, &context.stop, &joint.model.target, headings, (0..rows.new.ids.len()).map(line))
}
