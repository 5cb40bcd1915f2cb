//! The coordinator's part in training. The joint model is stored first, and all that follows needs no worker.

use std::collections::BTreeMap;

use base::error::Result;
use base::files;
use base::node::NodeId;
use serde_json::json;

use super::fit::fit;
use super::inputs::{self, OwnTable};
use super::labelled::LabelledRows;
use super::results::{self, Account, Trained};
use super::{Train, columns, folds};
use crate::family::{Learner, Protect, REFERENCE_PREFIX, StoredShard};
use crate::job::description::{Description, Reference};
use crate::job::filing::{self, ReportDraft};
use crate::job::shard_file;
use crate::objective::{Bands, Evaluation};
use crate::privacy::{Attack, NoisePlan};
use crate::protocol::channels::Channels;
use crate::protocol::session::Control;
use crate::runtime::checkpoint::Checkpoints;
use crate::runtime::{Finished, Session};

pub(super) async fn run(
    task: &Train<'_>,
    session: &mut Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
    noise_plan: NoisePlan,
) -> Result<()> {
    let report = ReportDraft::begin(task.job, NodeId::COORDINATOR, task.report, session.context());
    let own = OwnTable::of_coordinator(task.job, checkpoints, session)?;
    let fingerprint = own.fingerprint;
    let rows = LabelledRows::prepare(task.job, own, None, noise_plan, session, checkpoints).await?;
    let trained = train(task, &rows, session, checkpoints).await?;
    Finished::save(&task.out, session, checkpoints, fingerprint, Some(&trained))?;
    session.release_workers();
    conclude(task, &rows, &trained, report, fingerprint, session, checkpoints).await
}

/// Says whether the run is over, after writing the results of a joint model that was already stored.
pub(super) async fn resume_alone(task: &Train<'_>, session: &mut Session<'_>) -> Result<bool> {
    let finished = Finished::<Trained>::find(&task.out, session);
    if finished.is_none() && !session.log.has_ended() {
        return Ok(false);
    }
    let (noise_plan, checkpoints) = (task.begin(session)?, &mut task.checkpoints(session));
    finished.iter().for_each(|finished| finished.restore(session, checkpoints));
    match finished {
        Some(Finished { table: fingerprint, pending: Some(trained), .. }) if !session.log.has_ended() => {
            tracing::info!("coordinator: the joint model is stored, so it finishes without the workers");
            let report = ReportDraft::begin(task.job, NodeId::COORDINATOR, task.report, session.context());
            let own = OwnTable::of_coordinator(task.job, checkpoints, session)?;
            own.check_unchanged(fingerprint)?;
            let aligned = Some(trained.aligned.0.clone());
            let rows = LabelledRows::prepare(task.job, own, aligned, noise_plan, session, checkpoints).await?;
            session.note_resumed(trained.steps()?)?;
            conclude(task, &rows, &trained, report, fingerprint, session, checkpoints).await?;
        }
        _ => {
            inputs::check_finished(task, session, checkpoints, finished.map(|finished| finished.table))?;
            // Only the log's last record was lost.
            session.end()?;
        }
    }
    Ok(true)
}

/// Trains the joint model, until every party has stored its shard.
async fn train(
    task: &Train<'_>,
    rows: &LabelledRows,
    session: &mut Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
) -> Result<Trained> {
    let job = task.job;
    if rows.is_weighted() {
        session.channels.broadcast(&Control::Weighted)?;
    }
    session.channels.broadcast(&rows.opening(&rows.split))?;
    let folds = folds::run(task, rows, session, checkpoints).await?;
    let (setup, supervision) =
        (rows.setup(job, task.protect(NodeId::COORDINATOR)), rows.supervision(job, &rows.parts.validation));
    let mut learner = job.model.start_learner(&mut session.channels, &setup, &supervision).await?;
    let mut attack = Attack::new(&rows.truth, &rows.labels);
    let history = fit(&mut *learner, &mut attack, session, Some(checkpoints)).await?;
    task.supervisor.set_training(false);

    session.context().activity.begin("scoring");
    let predictions = predict(task, rows, &mut *learner, &mut session.channels).await?;
    session.mark()?;
    // Workers learn the run's digest, so the logged scores must not depend on true labels either.
    let test = Evaluation::of(&rows.target, &predictions, &rows.labels.values, &rows.parts.test);
    session.log.outcome(
        "test",
        &json!({"rows": rows.parts.counts(), "steps": history.step, "test": test.scores().logged()}),
    )?;
    let mut shard = learner.shard();
    // Only a family that can protect has messages which the digest leaves out.
    if job.model.family().can_protect() {
        session.log.outcome("model", &hashes(rows, &shard, &predictions))?;
    }
    let model = columns::apply_to_sample(learner.shard(), setup, Some(&rows.columns))?;
    let importance = model.importance(job, &mut session.channels).await?;
    let traffic = session.channels.traffic;
    session.finish_workers().await?;

    let digest = session.log.digest().hex();
    let settings = filing::training_settings(job, &learner.settings());
    let reference = Some(reference(rows, &predictions, settings.clone()));
    let description = Description { reference, ..rows.description(&digest, session.name(), &shard) };
    rows.seen().store(&mut shard.tensors);
    shard_file::save(&task.out, &description, &shard.tensors, &session.context().stop)?;
    let leak = attack
        .conclude(session.channels.worker_names(), rows.kept(job))
        .filter(|_| task.reported_protect == Protect::None);
    let [exposed, label_readers] = [learner.exposed(task.reported_protect), learner.label_readers()]
        .map(|nodes| nodes.into_iter().map(|node| job.name(node).to_owned()).collect());
    Ok(Trained::new(
        rows.columns.aligned.clone(),
        predictions,
        &Account { digest, history, leak, exposed, label_readers, traffic, folds, importance, settings },
    ))
}

fn reference(rows: &LabelledRows, predictions: &[f64], settings: BTreeMap<String, String>) -> Reference {
    let validation =
        Evaluation::of(&rows.target, predictions, &rows.truth.values, &rows.parts.validation).about(rows.positive);
    let (positive, bands) = (validation.positive, Bands::of(validation.ranking()));
    Reference { positive, bands, is_reweighted: rows.is_reweighted, settings }
}

/// The predictions for every aligned row. Those of rows that are not scored are NaN.
async fn predict(
    task: &Train<'_>,
    rows: &LabelledRows,
    learner: &mut dyn Learner,
    channels: &mut Channels<'_>,
) -> Result<Vec<f64>> {
    let scored = (0..).zip(&rows.split.0).filter(|&(_, &part)| task.scores(part)).map(|(row, _)| row);
    let (scored, outputs) = (Vec::from_iter(scored), rows.target.outputs());
    let predictions = rows.target.predictions(learner.score(channels, &scored).await?);
    let mut all = vec![f64::NAN; rows.split.0.len() * outputs];
    for (&row, values) in scored.iter().zip(predictions.chunks_exact(outputs)) {
        all[row as usize * outputs..][..outputs].copy_from_slice(values);
    }
    Ok(all)
}

/// Protected messages are no part of a digest, so it takes in what the coordinator learns at every level instead: its
/// own shard, and the predictions for the rows that were held out.
fn hashes(rows: &LabelledRows, shard: &StoredShard, predictions: &[f64]) -> serde_json::Value {
    let mut bytes = shard.architecture.get().as_bytes().to_vec();
    let learned = shard.tensors.iter().filter(|(name, _)| !name.starts_with(REFERENCE_PREFIX));
    learned.for_each(|(_, tensor)| bytes.extend_from_slice(tensor.bytes()));
    let of_part = |part: &[u32]| {
        let values = Evaluation::of(&rows.target, predictions, &rows.labels.values, part).predictions;
        files::sha256(&Vec::from_iter(values.into_iter().flat_map(f64::to_le_bytes)))
    };
    json!({"shard": files::sha256(&bytes), "validation": of_part(&rows.parts.validation), "test": of_part(&rows.parts.test)})
}

async fn conclude(
    task: &Train<'_>,
    rows: &LabelledRows,
    trained: &Trained,
    report: ReportDraft<'_>,
    fingerprint: [u8; 32],
    session: &mut Session<'_>,
    checkpoints: &Checkpoints<'_>,
) -> Result<()> {
    results::write(task, rows, trained, report, session.context()).await?;
    session.end()?;
    Finished::<Trained>::save(&task.out, session, checkpoints, fingerprint, None)
}
