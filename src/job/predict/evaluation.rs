//! `evaluate`: holding the scores of new rows against their labels.

use std::path::Path;

use base::context::RunContext;
use base::error::Result;
use base::files;

use super::Predict;
use super::coordinator::Answers;
use crate::job::filing::{Filer, Models, ReportContent};
use crate::job::shard_file::Shard;
use crate::job::summary::{Analysis, Evaluated, PartyImportance, Scored};
use crate::job::{predictions, summary};
use crate::objective::{Bands, Evaluation, Gain, Scores};

/// The two models on the rows that were scored.
pub(super) struct Judged<'a> {
    joint: Evaluation<'a>,
    alone: Option<Evaluation<'a>>,
    /// The joint model's, and the other's.
    scores: [Scores; 2],
    gain: Option<Gain>,
    is_reweighted: bool,
}

impl<'a> Judged<'a> {
    pub(super) fn new(answers: &Answers<'a>) -> Self {
        let Answers { rows, target, positive, scored, .. } = answers;
        let labels = &rows.labels.as_ref().expect("an evaluation reads them").values;
        let of_aligned = Vec::from_iter(rows.aligned.iter().map(|&row| labels[row as usize]));
        let in_table = Vec::from_iter(scored.iter().map(|&place| rows.aligned[place as usize]));
        let joint = Evaluation::of(target, &answers.joint, &of_aligned, scored).about(*positive);
        let alone =
            answers.alone.as_ref().map(|alone| Evaluation::of(target, alone, labels, &in_table).about(*positive));
        let scores = [joint.scores(), alone.as_ref().map(Evaluation::scores).unwrap_or_default()];
        let gain = alone.as_ref().and_then(|alone| joint.gain_over(alone));
        Self { joint, alone, scores, gain, is_reweighted: answers.is_reweighted }
    }
}

/// Writes the report and `summary.json`.
pub(super) fn write(
    task: &Predict<'_>,
    Shard { description, scorer, .. }: &Shard,
    Judged { joint, alone, scores, gain, is_reweighted }: Judged<'_>,
    (scoring, importance): (Scored, Vec<PartyImportance>),
    filer: Filer<'_>,
    context: &RunContext,
) -> Result<()> {
    context.activity.begin("writing its report");
    let reference = description.reference.as_ref();
    let stored = reference.filter(|reference| reference.positive == joint.positive).and_then(|it| it.bands.clone());
    let bands = stored.or_else(|| bands_in(&task.model, &joint));
    let analysis = Analysis::of(&joint, bands.as_ref(), is_reweighted, importance, context);
    if analysis.stability.is_none() {
        tracing::info!("coordinator: the model has no scores of validation rows, so stability is not measured");
    }
    let summary = Evaluated {
        scoring,
        kind: scorer.kind().into(),
        is_network: scorer.is_network(),
        protect: task.job.protect.name().into(),
        workers: task.job.scoring_roster().worker_names(),
        rows: joint.labels.len(),
        scores: scores[0],
        alone: scores[1],
        gain,
        analysis,
    };
    let findings =
        ReportContent::Evaluation(&summary, Models { joint: &joint, alone: alone.as_ref(), bands: bands.as_ref() });
    let settings = reference.map(|reference| reference.settings.clone()).unwrap_or_default();
    filer.write([&task.out, &task.model], findings, settings, description.encoding.as_ref())?;
    files::write_json(&task.out.join(summary::FILE_NAME), &summary, &context.stop)
}

/// The deciles of the validation rows in a model's `predictions.csv`, for the same score as in `like`. A released shard
/// does not have them.
fn bands_in(model: &Path, like: &Evaluation<'_>) -> Option<Bands> {
    let (width, mut values) = (like.target.outputs(), Vec::new());
    let mut file = csv::Reader::from_path(model.join(predictions::FILE_NAME)).ok()?;
    let split = file.headers().ok()?.iter().position(|heading| heading == "split")?;
    for line in file.records() {
        let line = line.ok()?;
        if line.get(split) == Some("validation") {
            for cell in line.iter().take(split).skip(split.checked_sub(width)?) {
                values.push(cell.parse().ok()?);
            }
        }
    }
    let labels = vec![0.0; values.len() / width];
    Bands::of(Evaluation::new(like.target, values, labels).about(like.positive).ranking())
}
