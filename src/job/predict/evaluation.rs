//! `evaluate`: holding the scores of new rows against their labels.

use std::collections::BTreeMap;

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::files;

use super::Predict;
use super::answers::Answers;
use crate::job::file::Job;
use crate::job::filing::{Models, ReportContent, ReportDraft};
use crate::job::roles::JudgedRows;
use crate::job::scoring::{JointModel, NewRows};
use crate::job::summary::{self, Analysis, Evaluated, PartyImportance, Scored, StatusScores};
use crate::objective::tally::Tallied;
use crate::objective::{Assessment, Evaluation, Labels};
use crate::protocol::serving::Status;

#[derive(Default)]
pub(super) struct RowsToJudge {
    pub(super) rows: Vec<u32>,
    /// How many more trained or validated the model.
    seen: usize,
}

/// The rows that are `ok` or `unmatched`, have a prediction, and are new. There is at least one.
pub(super) fn rows_to_judge(
    job: &Job,
    answers: Answers<'_>,
    new: &NewRows,
    context: &RunContext,
) -> Result<RowsToJudge> {
    let joint = answers.joint;
    let mut rows = answers.rows();
    if !joint.has_partners_rows() {
        let problem = "no row is held and read by the coordinator and a partner, so there is nothing to evaluate";
        return Err(Error::new(Cause::NoOverlap, format!("{problem}. Check the ids, and the warnings about cells")));
    }
    rows.retain(|&row| matches!(joint.statuses[row as usize], Status::Ok | Status::Unmatched));
    let usable = rows.len();
    match (job.coordinator.evaluate, &joint.model.seen) {
        (JudgedRows::All, _) => {}
        (JudgedRows::New, None) => context.warn(
            "this model does not list the rows that it was trained on. If the table has any of those, they are judged \
             too, and flatter the scores",
        ),
        (JudgedRows::New, Some(seen)) => {
            let hashes = new.row_hashes();
            rows.retain(|&row| !seen.contains(hashes[row as usize]));
        }
    }
    if rows.is_empty() {
        let problem = "every row that was scored has trained or validated the model, so none is left to judge it by. Give \
                       a table of other rows, or write `evaluate = \"all\"` under [coordinator]";
        return Err(Error::input(problem).within(job.coordinator.table.path.display()));
    }
    Ok(RowsToJudge { seen: usable - rows.len(), rows })
}

/// The two models on the rows that are judged.
pub(super) struct Judged<'a> {
    model: &'a JointModel,
    joint: Assessment,
    alone: Option<Assessment>,
    by_status: BTreeMap<String, StatusScores>,
    seen: usize,
    from_sums: bool,
}

impl<'a> Judged<'a> {
    /// The joint model has scored the `rows`, unless it has been `tallied` on them.
    pub(super) fn new(
        answers: Answers<'a>,
        tallied: Option<Tallied>,
        labels: &Labels,
        RowsToJudge { rows, seen }: &RowsToJudge,
    ) -> Self {
        let model = answers.joint.model;
        let evaluate = |prediction: &dyn Fn(usize) -> Option<&'a [f64]>| {
            let predictions = rows.iter().filter_map(|&row| prediction(row as usize)).flatten().copied();

            Evaluation::new(&model.target, predictions.collect(), labels.select(rows)).about(model.positive)
        };
        let by_status = |all: &Evaluation<'a>| {
            [false, true].map(|wanted| all.only(|place| (answers.joint.lacking[rows[place] as usize] != 0) == wanted))
        };
        let from_sums = tallied.is_some();
        let (joint, [matched, unmatched]) = match tallied {
            Some(Tallied { first, matched, unmatched, .. }) => (first, [matched, unmatched]),
            None => {
                let all = evaluate(&|row| answers.prediction(row));
                (all.assess(), by_status(&all).map(|part| part.assess()))
            }
        };
        let alone = answers.alone.map(|alone| evaluate(&|row| alone.prediction(row)));
        let alone_by_status = alone.as_ref().map(|all| by_status(all).map(|part| part.scores())).unwrap_or_default();
        let by_status = StatusScores::by_status([&matched, &unmatched], alone_by_status);
        Self { model, joint, alone: alone.map(|alone| alone.assess()), by_status, seen: *seen, from_sums }
    }

    /// Writes the report and `summary.json`.
    pub(super) fn write(
        self,
        task: &Predict<'_>,
        scoring: Scored,
        importance: Vec<PartyImportance>,
        report: ReportDraft<'_>,
        context: &RunContext,
    ) -> Result<()> {
        context.activity.begin("writing its report");
        let Self { model, joint, alone, by_status, seen, from_sums } = self;
        let JointModel { part, reference, reading, target, .. } = model;
        let bands = reference.bands.as_ref().filter(|_| reference.positive == joint.positive);
        let analysis =
            Analysis { by_status, ..Analysis::of(target, &joint, bands, reference.is_reweighted, importance, context) };
        if analysis.stability.is_none() {
            tracing::info!("coordinator: the model has no scores of validation rows, so stability is not measured");
        }
        let summary = Evaluated {
            seen,
            scoring,
            kind: part.shard.scorer.kind().into(),
            family: part.shard.scorer.family(),
            protect: task.job.coordinator.terms.protect.name().into(),
            workers: task.job.scoring_roster().worker_names(),
            lead: task.job.lead().map(String::from),
            rows: joint.rows(),
            from_sums,
            scores: joint.scores,
            alone: alone.as_ref().map(|alone| alone.scores).unwrap_or_default(),
            gain: alone.as_ref().and_then(|alone| joint.gain_over(alone)),
            analysis,
        };
        let findings =
            ReportContent::Evaluation(&summary, Models { target, joint: &joint, alone: alone.as_ref(), bands });
        report.write([&task.out, &task.model], findings, reference.settings.clone(), Some(&reading.preprocessor))?;
        files::write_json(&task.out.join(summary::FILE_NAME), &summary, &context.stop)
    }
}
