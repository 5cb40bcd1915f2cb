//! What the coordinator writes once the joint model is stored: the predictions, the report and `summary.json`.

use crate::family::Protect;
use crate::job::summary::ColumnPoints;
use crate::objective::Assessment;
use std::collections::BTreeMap;

use base::context::RunContext;
use base::error::Result;
use base::files;
use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::columns::Columns;
use super::fit::History;
use super::labelled::LabelledRows;
use super::{Train, baseline};
use crate::job::filing::{Models, ReportContent, ReportDraft};
use crate::job::predictions::Headings;
use crate::job::split::PART_NAMES;
use crate::job::summary::{Analysis, CrossValidation, Matching, PartyImportance, Spread, StatusScores, Summary};
use crate::job::{predictions, summary};
use crate::objective::tally::Tallied;
use crate::objective::{Bands, Scores};
use crate::privacy::Leak;
use crate::protocol::encoding::List;
use crate::protocol::traffic::Traffic;
use crate::runtime::Snapshot;
use table::Workers;

/// All that the results need from the workers. It is stored until they are written.
#[derive(Encode, Decode)]
pub(super) struct Trained {
    /// Each aligned row's place among the coordinator's ids.
    pub(super) aligned: List<u32>,
    /// For every aligned row. They are NaN for one that was not scored, and there are none beside a tally.
    pub(super) predictions: List<f64>,
    /// An [`Account`], as JSON.
    account: List<u8>,
}

/// How training went. It is stored as JSON, so its fields' names are a format.
#[derive(Serialize, Deserialize)]
pub(super) struct Account {
    pub(super) digest: String,
    pub(super) history: History,
    pub(super) leak: Option<Leak>,
    pub(super) exposed: Vec<String>,
    #[serde(default)]
    pub(super) traffic: Traffic,
    #[serde(default)]
    pub(super) folds: Vec<Scores>,
    #[serde(default)]
    pub(super) importance: Vec<PartyImportance>,
    #[serde(default)]
    pub(super) points: Vec<ColumnPoints>,
    #[serde(default)]
    pub(super) settings: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) tallied: Option<Tallied>,
    /// By aligned row, if a worker lacks any.
    #[serde(default)]
    pub(super) lacking: Vec<Workers>,
    #[serde(default)]
    pub(super) matching: Matching,
    /// What the run spent of the terms, in sentences.
    #[serde(default)]
    pub(super) terms: Vec<String>,
}

impl Trained {
    pub(super) fn new(aligned: Vec<u32>, predictions: Vec<f64>, account: &Account) -> Self {
        let account = List(serde_json::to_vec(account).expect("it is plain data"));
        Self { aligned: List(aligned), predictions: List(predictions), account }
    }

    pub(super) fn steps(&self) -> Result<u64> {
        Ok(self.account()?.history.step.into())
    }

    /// By aligned row: the workers that lack it.
    pub(super) fn lacking(&self) -> Result<Vec<Workers>> {
        let mut lacking = self.account()?.lacking;
        lacking.resize(self.aligned.0.len(), 0);
        Ok(lacking)
    }

    fn account(&self) -> Result<Account> {
        serde_json::from_slice(&self.account.0).map_err(|_| Snapshot::mismatch())
    }
}

pub(super) async fn write(
    task: &Train<'_>,
    rows: &LabelledRows,
    trained: &Trained,
    report: ReportDraft<'_>,
    context: &RunContext,
) -> Result<()> {
    let (job, predictions) = (task.job, &trained.predictions.0);
    let Account {
        digest,
        history,
        leak,
        exposed,
        traffic,
        folds,
        importance,
        points,
        settings,
        tallied,
        terms,
        matching,
        ..
    } = trained.account()?;
    let from_sums = tallied.is_some();
    if !from_sums {
        write_predictions(task, rows, predictions, context)?;
    }
    let (alone, folds_alone) = baseline::evaluate(job, rows, &task.out, &digest, context).await.unzip();
    let statuses = rows.by_status(&rows.parts.test);
    let alone_by_status = [false, true].map(|is_unmatched| {
        let is_wanted = |place: usize| (rows.lacking[rows.parts.test[place] as usize] != 0) == is_unmatched;
        alone.as_ref().map(|alone| alone.only(is_wanted).scores()).unwrap_or_default()
    });
    let alone = alone.map(|alone| alone.assess());
    let Tallied { first: test, second: validation, matched, unmatched } = tallied.unwrap_or_else(|| {
        let parts = [&rows.parts.test, &rows.parts.validation, &statuses[0], &statuses[1]];
        let [first, second, matched, unmatched] = parts.map(|part| rows.assess(predictions, part));
        Tallied { first, second, matched, unmatched }
    });
    let by_status = StatusScores::by_status([&matched, &unmatched], alone_by_status);
    let bands = Bands::of(&validation.ranking);
    let has_negative = |part: &Assessment| part.ranking.ties.first().is_some_and(|lowest| lowest.score < 0.0);
    if (has_negative(&test) || has_negative(&validation)) && rows.truth.values.iter().all(|&label| label >= 0.0) {
        context.warn(
            "no label is below 0, but some predictions are. For counts, write `loss = \"poisson\"` under [model], and for costs \
             \"tweedie\". Those never predict less than 0",
        );
    }
    let parts = [&rows.parts.train, &rows.parts.validation, &rows.parts.test];
    let summary = Summary {
        version: 1,
        digest,
        kind: job.model.kind().into(),
        protect: task.reported_protect.name().into(),
        traffic,
        rows: rows.parts.counts(),
        steps: history.step,
        from_sums,
        test: test.scores,
        validation: validation.scores,
        best_step: history.best.map_or(0, |best| best.0),
        table_rows: rows.columns.table_rows,
        workers: job.training_roster().worker_names(),
        lead: job.lead().filter(|_| task.reported_protect == Protect::Both).map(String::from),
        alone: alone.as_ref().map(|alone| alone.scores).unwrap_or_default(),
        gain: alone.as_ref().and_then(|alone| test.gain_over(alone)),
        label_epsilon: job.label_noise.as_ref().map(|noise| noise.epsilon),
        leak,
        exposed,
        curve: history.curve,
        points,
        analysis: Analysis {
            by_status,
            ..Analysis::of(&rows.target, &test, bands.as_ref(), rows.is_reweighted, importance, context)
        },
        matching,
        periods: rows.times.as_ref().map(|times| parts.map(|part| times.span(part))),
        folds: job.folds.map(|_| CrossValidation { joint: Spread::of(folds), alone: folds_alone.map(Spread::of) }),
    };
    let findings = ReportContent::Training(
        &summary,
        Models { target: &rows.target, joint: &test, alone: alone.as_ref(), bands: bands.as_ref() },
    );
    report.with_terms(terms).write([&task.out, &task.out], findings, settings, Some(&rows.columns.preprocessor))?;
    files::write_json(&task.out.join(summary::FILE_NAME), &summary, &context.stop)
}

fn write_predictions(task: &Train<'_>, rows: &LabelledRows, predictions: &[f64], context: &RunContext) -> Result<()> {
    context.activity.begin("writing its predictions");
    let Columns { ids, lines, aligned, .. } = &rows.columns;
    let outputs = rows.target.outputs();
    let mut in_id_order = Vec::from_iter(0..aligned.len());
    in_id_order.sort_by_key(|&at| aligned[at]);
    let scored = in_id_order.into_iter().map(|at| predictions::Line {
        id: ids.written(aligned[at] as usize),
        values: predictions.get(at * outputs..(at + 1) * outputs).filter(|values| !values[0].is_nan()),
        remark: PART_NAMES[usize::from(rows.split.0[at])],
        alone: None,
        reasons: &[],
        has_own_reasons: false,
        exposure: rows.truth.exposure(at as u32),
        lacking: rows.lacking[at],
        in_table: lines.as_ref().map(|lines| lines[aligned[at] as usize]),
    });
    let parties = Some(&task.job.participants[..]);
    let headings = Headings {
        remark: "split",
        has_rates: task.job.coordinator.exposure.is_some(),
        has_status: true,
        parties,
        has_lines: lines.is_some(),
        ..Headings::default()
    };
    predictions::write(&task.out, &context.stop, &rows.target, headings, scored)
}
