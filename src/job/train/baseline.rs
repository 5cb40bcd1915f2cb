//! The label holder's own model, which shows what the partners add, and scores the rows that they lack.
//! It is optional: a run ends well without it.

use std::path::Path;

use base::context::RunContext;
use base::error::{Error, Result};
use base::stop::Stop;

use super::fit::fit;
use super::labelled::{self, LabelledRows};
use crate::family::{Inputs, KnownRows, Prior, Protect, Setup, StoredShard, Supervision};
use crate::job::names::ALONE;
use crate::job::split::Parts;
use crate::job::{Job, shard_file};
use crate::objective::{Evaluation, Scores};
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::runtime::Session;
use crate::runtime::log::Log;

/// What the coordinator could predict for the test rows without its partners, and its scores in each fold, if that
/// model can be trained. The model is stored beside the run with this `digest`, if the job keeps it.
pub(super) async fn evaluate<'a>(
    job: &Job,
    rows: &'a LabelledRows,
    out: &Path,
    digest: &str,
    context: &RunContext,
) -> Option<(Evaluation<'a>, Vec<Scores>)> {
    // Without workers, the model that was trained is its own.
    job.participants.get(1)?;
    context.activity.begin("training the label holder's own model, for comparison");
    let all = async {
        let whole = setup(job, rows, rows.columns.own_inputs.clone(), &rows.own.parts);
        let mut folds = Vec::new();
        for parts in &rows.own.folds {
            let fold = setup(job, rows, rows.columns.own_fold_inputs(job, whole.loss, &parts.train), parts);
            folds.push(rows.evaluation(train(job, rows, &fold, parts, context).await?.0, &parts.test).scores());
        }
        Ok((train(job, rows, &whole, &rows.own.parts, context).await?, folds))
    };
    let ((predictions, shard), folds) = once_or_twice(out, &context.stop, all)
        .await
        .inspect_err(|error| {
            context.warn(format_args!("the model on its own columns failed, so nothing is compared: {error}"));
        })
        .ok()?;
    if job.keeps_own_model()
        && let Err(error) =
            shard_file::save(out, &rows.description(job, digest, ALONE, &shard), &shard.tensors, &context.stop)
    {
        context.warn(format_args!("the model on its own columns is not stored: {error}"));
    }
    Some((rows.evaluation(predictions, &rows.parts.test), folds))
}

/// What that model predicts for the joint model's training rows.
pub(super) async fn predict_training_rows(job: &Job, rows: &LabelledRows, context: &RunContext) -> Result<Vec<f64>> {
    context.activity.begin("training the label holder's own model");
    let parts = &Parts { test: rows.parts.train.clone(), ..rows.own.parts.clone() };
    Ok(train(job, rows, &setup(job, rows, rows.columns.own_inputs.clone(), parts), parts, context).await?.0)
}

/// Gives up on work that has twice ended its process, as running out of memory does. A file in `out` has a byte for
/// each attempt that is under way or was cut off.
async fn once_or_twice<T>(out: &Path, stop: &Stop, work: impl Future<Output = Result<T>>) -> Result<T> {
    let path = out.join("baseline.attempts");
    let attempts = path.metadata().map_or(0, |file| file.len() as usize);
    let _unfinished = stop.guard(&path);
    let result = if attempts < 2 {
        // Without the count, the work is only tried more often.
        let _ = std::fs::write(&path, ".".repeat(attempts + 1));
        work.await
    } else {
        Err(Error::failed("it ended the process twice, perhaps for lack of memory"))
    };
    let _ = std::fs::remove_file(&path);
    result
}

fn setup(job: &Job, rows: &LabelledRows, inputs: Inputs, parts: &Parts) -> Setup {
    let count = parts.train.len();
    Setup {
        inputs,
        training: parts.train[..].into(),
        rows: KnownRows::new(count, count),
        is_weighted: !rows.own.truth.row_weights.is_empty(),
        ..rows.setup(job, Protect::None)
    }
}

/// Gives its predictions for the test rows, and the model.
async fn train(
    job: &Job,
    rows: &LabelledRows,
    setup: &Setup,
    parts: &Parts,
    context: &RunContext,
) -> Result<(Vec<f64>, StoredShard)> {
    let (truth, target) = (&rows.own.truth, &rows.target);
    if rows.columns.preprocessor.width() == 0 || !job.keeps_own_model() && parts.test.is_empty() {
        let prior = truth.prior(&parts.train);
        return Ok((prior.repeat(parts.test.len()), Prior::shard(&prior, target)));
    }
    let mut log = Log::discarding();
    let mut session = Session::new(Channels::alone(context), &mut log);
    let class_weights =
        &labelled::weights_in_loss(labelled::class_weights(job, truth, &parts.train)?, rows.began_earlier);
    let supervision =
        Supervision { labels: truth, class_weights, kept: 1.0, ..rows.supervision(job, &parts.validation) };
    let mut learner = job.model.start_learner(&mut session.channels, setup, &supervision).await?;
    fit(&mut *learner, &mut Attack::new(truth, truth), &mut session, None).await?;
    let scores =
        if parts.test.is_empty() { Vec::new() } else { learner.score(&mut session.channels, &parts.test).await? };
    Ok((target.predictions(scores), learner.shard()))
}
