//! The coordinator's part in scoring a table.

use base::context::RunContext;
use base::error::Result;
use base::files;
use base::node::NodeId;

use super::evaluation::{self, Judged};
use super::matching::{Intersection, ToMatch};
use super::reasons::Reasons;
use super::{Predict, Purpose};
use crate::job::filing::ReportDraft;
use crate::job::predictions::{self, Headings, Line};
use crate::job::scoring::{JointModel, NewRows, ScoredBatch};
use crate::job::summary::{self, Scored};
use crate::job::terms::Agreement;
use crate::objective::{Assessment, Labels};
use crate::protocol::serving::Status;
use crate::runtime::Session;

/// The coordinator's table.
struct OwnRows {
    new: NewRows,
    /// By row, if the predictions list them.
    lines: Option<Vec<u64>>,
    /// In an evaluation.
    labels: Option<Labels>,
}

pub(super) async fn run(task: &Predict<'_>, agreement: &mut Agreement, session: &mut Session<'_>) -> Result<()> {
    let (job, context) = (task.job, &session.context().clone());
    let model = JointModel::open(job, &task.model, context)?;
    let report =
        (task.purpose == Purpose::Evaluate).then(|| ReportDraft::begin(job, NodeId::COORDINATOR, task.report, context));
    let rows = read(task, &model, context)?;

    let need = task.begin(agreement, session).await?;
    let path = &job.coordinator.table.path;
    let own = ToMatch { job, path, part: &model.part, new: &rows.new, need, attempt: &agreement.attempt };
    let mut matching = Intersection::new(own, session);
    let joint = if agreement.opens_scores {
        model.score(&rows.new.batch, &mut matching, &Default::default()).await?
    } else {
        model.match_only(&rows.new.batch, &mut matching).await?
    };
    let warnings = matching.warned;

    let mut judged_rows = Vec::new();
    let mut tallied = None;
    if let Some(labels) = &rows.labels {
        judged_rows = evaluation::rows_to_judge(job, &joint, &rows.new, context)?;
        if !agreement.opens_scores {
            tallied = Some(joint.tally(&mut session.channels, &labels.values, &judged_rows).await?);
        }
    }
    log_outcome(&joint, tallied.as_ref(), session)?;
    let mut reasons = None;
    let mut importance = Vec::new();
    match task.purpose {
        Purpose::Score => {}
        Purpose::Explain => reasons = Some(Reasons::write(task, &joint, &rows.new.ids, &mut session.channels).await?),
        Purpose::Evaluate => importance = joint.applied.importance(job, &mut session.channels).await?,
    }
    let alone = model.score_alone(&rows.new.batch, context).await?;
    session.finish_workers().await?;
    let digest = session.log.digest().hex();
    let terms = agreement.attempt.finish(&digest)?;

    let has_scores = tallied.is_none();
    let write =
        || has_scores.then(|| write_predictions(task, &rows, &joint, alone.as_ref(), reasons.as_ref(), context));
    let judge =
        || rows.labels.as_ref().map(|labels| Judged::new(&joint, tallied, alone.as_ref(), labels, &judged_rows));
    let (written, judged) = rayon::join(write, judge);
    written.transpose()?;
    let count = |wanted| joint.statuses.iter().filter(|&&status| status == wanted).count();
    let summary = Scored {
        version: 1,
        digest,
        model: model.part.shard.run.clone(),
        scored: count(Status::Ok),
        unmatched: count(Status::Unmatched),
        invalid: count(Status::Invalid),
        over_quota: count(Status::OverQuota),
        warnings,
    };
    match report.zip(judged) {
        Some((report, judged)) => judged.write(task, summary, importance, report.with_terms(terms), context)?,
        None => files::write_json(&task.out.join(summary::FILE_NAME), &summary, &context.stop)?,
    }
    session.end()
}

fn read(task: &Predict<'_>, model: &JointModel, context: &RunContext) -> Result<OwnRows> {
    let (own, preprocessor) = (&task.job.coordinator, &*model.reading.preprocessor);
    let label = (task.purpose == Purpose::Evaluate).then_some(&own.label);
    let table = own.table.read(Vec::from_iter(label.cloned()), Some(preprocessor), context)?;
    let labels = label.map(|column| Labels::read_for(&table, column, model.target.classes(), context)).transpose()?;
    let lines = task.job.lists_lines.then(|| table.lines());
    Ok(OwnRows { new: NewRows::new(table, preprocessor), lines, labels })
}

/// The links' digests do not cover the coordinator's own part, so the run's digest takes in the results.
fn log_outcome(joint: &ScoredBatch<'_>, tallied: Option<&Assessment>, session: &mut Session<'_>) -> Result<()> {
    session.mark()?;
    let shard = &joint.model.part.shard;
    let figures = tallied.into_iter().flat_map(|tallied| tallied.scores.figures()).flatten();
    let mut bytes: Vec<u8> = joint.predictions.iter().copied().chain(figures).flat_map(f64::to_le_bytes).collect();
    // Workers learn the digest, and could try every score of a row or two against it.
    if shard.scorer.family().can_protect() {
        bytes.extend(shard.secret);
    }
    let rows = joint.predictions.len() / shard.shape.outputs;
    session.log.outcome(
        "predict",
        &serde_json::json!({"model": shard.run, "rows": rows, "predictions": files::sha256(&bytes)}),
    )
}

fn write_predictions(
    task: &Predict<'_>,
    rows: &OwnRows,
    joint: &ScoredBatch<'_>,
    alone: Option<&ScoredBatch<'_>>,
    reasons: Option<&Reasons>,
    context: &RunContext,
) -> Result<()> {
    let line = |row: usize| Line {
        id: rows.new.ids.get(row),
        values: joint.prediction(row),
        remark: joint.statuses[row].name(),
        alone: alone.and_then(|alone| alone.prediction(row)),
        reasons: reasons.map_or(&[], |reasons| &reasons.rows[row]),
        in_table: rows.lines.as_ref().map(|lines| lines[row]),
    };
    let headings = Headings {
        remark: "status",
        has_alone: alone.is_some(),
        has_lines: rows.lines.is_some(),
        players: reasons.map(|reasons| &reasons.names[..]),
    };
    predictions::write(&task.out, &context.stop, &joint.model.target, headings, (0..rows.new.ids.len()).map(line))
}
