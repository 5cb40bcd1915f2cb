//! The coordinator's part in training. The joint model is stored first, and all that follows needs no worker.

use std::collections::BTreeMap;

use base::context::RunContext;
use base::error::Result;
use base::files;
use base::node::NodeId;
use serde_json::json;

use super::fit::fit;
use super::inputs::{self, OwnTable};
use super::labelled::LabelledRows;
use super::results::{self, Account, Trained};
use super::{Train, folds};
use crate::family::{self, Learner, Protect, REFERENCE_PREFIX, StoredShard};
use crate::job::explanation::Explainable;
use crate::job::filing::{self, Filer};
use crate::job::shard_file::{self, Reference};
use crate::job::split::Split;
use crate::objective::{Bands, Evaluation};
use crate::privacy::{Attack, Occasion};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::session::{Control, Terms};
use crate::runtime::checkpoint::Checkpoints;
use crate::runtime::{Finished, Session};

fn read_table<'a>(task: &Train<'a>, checkpoints: &mut Checkpoints<'_>, context: &RunContext) -> Result<OwnTable<'a>> {
    Ok(OwnTable::read(task.job, NodeId::COORDINATOR, checkpoints, context)?.expect("a checked job gives it a table"))
}

pub(super) async fn run(
    task: &Train<'_>,
    session: &mut Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
    occasion: Occasion,
) -> Result<()> {
    let filer = Filer::begin(task.job, NodeId::COORDINATOR, task.report, session.context());
    let own = read_table(task, checkpoints, session.context())?;
    let fingerprint = own.fingerprint;
    let rows = LabelledRows::prepare(task.job, own, None, occasion, session, checkpoints).await?;
    let trained = train(task, &rows, session, checkpoints).await?;
    Finished::save(&task.out, session, checkpoints, fingerprint, Some(&trained))?;
    session.release_workers();
    conclude(task, &rows, &trained, filer, fingerprint, session, checkpoints).await
}

/// Says whether the run is over, after writing the results of a joint model that was already stored.
pub(super) async fn resume_alone(task: &Train<'_>, session: &mut Session<'_>) -> Result<bool> {
    let finished = Finished::<Trained>::find(&task.out, session);
    if finished.is_none() && !session.log.has_ended() {
        return Ok(false);
    }
    let (occasion, checkpoints) = (task.begin(session)?, &mut task.checkpoints(session));
    finished.iter().for_each(|finished| finished.restore(session, checkpoints));
    match finished {
        Some(Finished { table: fingerprint, pending: Some(trained), .. }) if !session.log.has_ended() => {
            tracing::info!("coordinator: the joint model is stored, so it finishes without the workers");
            let filer = Filer::begin(task.job, NodeId::COORDINATOR, task.report, session.context());
            let own = read_table(task, checkpoints, session.context())?;
            own.check_unchanged(fingerprint)?;
            let aligned = Some(trained.aligned.0.clone());
            let rows = LabelledRows::prepare(task.job, own, aligned, occasion, session, checkpoints).await?;
            session.note_resumed(trained.steps()?)?;
            conclude(task, &rows, &trained, filer, fingerprint, session, checkpoints).await?;
        }
        _ => {
            inputs::check_finished(task, session, checkpoints, finished.map(|finished| finished.table))?;
            // Only the log's last record was lost.
            session.end()?;
        }
    }
    Ok(true)
}

/// What the workers are told of a model on this split of the rows.
pub(super) fn terms(rows: &LabelledRows, split: &Split) -> Terms {
    let (shape, training) = (rows.shape(), List(split.training_bits()));
    Terms { outputs: shape.outputs as u32, features: shape.coordinator_has_features, training, model: [0; 32] }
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
    session.channels.broadcast(&terms(rows, &rows.split))?;
    let folds = folds::run(task, rows, session, checkpoints).await?;
    let (setup, supervision) = (rows.setup(job, task.protect()), rows.supervision(job, &rows.parts.validation));
    let mut learner = job.model.family().start_learner(&mut session.channels, &setup, &supervision).await?;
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
    let shard = learner.shard();
    if !job.model.is_network() {
        session.log.outcome("model", &hashes(rows, &shard, &predictions))?;
    }
    let scorer = family::scorer(learner.shard()).map_err(|_| family::bad_shard())?;
    let model = Explainable { scorer: &*scorer, setup: &setup, profile: None, table: Some(&rows.columns.sample) };
    let importance = model.importance(job, &mut session.channels).await?;
    let traffic = session.channels.traffic;
    session.finish_workers().await?;

    let digest = session.log.digest().hex();
    let settings = filing::training_settings(job, &learner.settings());
    let reference =
        (!job.is_as_released() || rows.positive.is_some()).then(|| reference(rows, &predictions, settings.clone()));
    shard_file::save(&task.out, rows.description(&digest, session.name(), reference), shard, &session.context().stop)?;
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
    filer: Filer<'_>,
    fingerprint: [u8; 32],
    session: &mut Session<'_>,
    checkpoints: &Checkpoints<'_>,
) -> Result<()> {
    results::write(task, rows, trained, filer, session.context()).await?;
    session.end()?;
    Finished::<Trained>::save(&task.out, session, checkpoints, fingerprint, None)
}
