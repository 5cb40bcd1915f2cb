//! A worker's part in training, from its table to its shard.

use base::error::Result;
use base::node::NodeId;

use super::Train;
use super::columns::{self, Columns};
use super::inputs::{self, OwnTable};
use crate::family::{self, ModelShape, Setup};
use crate::job::explanation::{self, Explainable};
use crate::job::filing::{self, Filer, ReportContent, WorkerAccount};
use crate::job::shard_file::{self, Description};
use crate::job::{rows, split};
use crate::objective::CLASS_LIMIT;
use crate::protocol::session::Control;
use crate::runtime::checkpoint::Checkpoints;
use crate::runtime::{Finished, Session};

pub(super) async fn run(task: &Train<'_>, session: &mut Session<'_>, checkpoints: &mut Checkpoints<'_>) -> Result<()> {
    let (job, node) = (task.job, session.node());
    let filer = Filer::begin(job, node, task.report, session.context());
    let own = OwnTable::read(job, node, checkpoints, session.context())?;
    let fingerprint = own.as_ref().map_or([0; 32], |own| own.fingerprint);
    let aligned = match &own {
        Some(own) => Some(rows::align(job, own.table.ids(), session).await?),
        None => None,
    };
    let is_weighted = is_weighted(session).await?;
    let (shape, training) = receive_terms(session, aligned.as_ref().map(Vec::len)).await?;
    let columns = own
        .zip(aligned)
        .map(|(own, aligned)| Columns::prepare(job, own, aligned, &training, shape.outputs, session, checkpoints));
    let columns = columns.transpose()?;

    let setup = Setup { is_weighted, ..columns::setup(job, task.protect(), node, shape, columns.as_ref(), &training) };
    serve_folds(task, &setup, columns.as_ref(), session, checkpoints).await?;
    let mut party = job.model.family().start_party(&mut session.channels, &setup).await?;
    let control = session.serve_with_checkpoints(checkpoints, &mut *party).await?;
    task.supervisor.set_training(false);
    let scorer = family::scorer(party.shard()?).map_err(|_| family::bad_shard())?;
    let model =
        Explainable { scorer: &*scorer, setup: &setup, profile: None, table: columns.as_ref().map(|it| &it.sample) };
    let (digest, explained) = explanation::answer(job, &model, control, session).await?;

    let account = WorkerAccount {
        name: session.name().into(),
        digest: digest.hex(),
        kind: scorer.kind().into(),
        is_network: job.model.is_network(),
        protect: job.protect,
        rows: columns.as_ref().map(|columns| [columns.ids.len(), columns.aligned.len()]),
        training_rows: Some(training.len()),
        folds: job.folds.unwrap_or(0),
        traffic: session.channels.traffic,
        explained,
    };
    let (encoding, profile) = columns.map_or((None, None), |columns| (Some(columns.encoding), columns.profile));
    let (run, name) = (digest.hex(), session.name().into());
    let description =
        Description { run, party: name, shape, encoding: encoding.clone(), profile, target: None, reference: None };
    shard_file::save(&task.out, description, party.shard()?, &session.context().stop)?;
    filer.write(
        [&task.out, &task.out],
        ReportContent::Worker(&account),
        filing::worker_settings(job, node),
        encoding.as_ref(),
    )?;
    Finished::save(&task.out, session, checkpoints, fingerprint, Some(&Unreleased))?;
    session.leave(digest)?;
    session.await_release().await?;
    Finished::<Unreleased>::save(&task.out, session, checkpoints, fingerprint, None)
}

async fn is_weighted(session: &mut Session<'_>) -> Result<bool> {
    let (channels, why) = (&mut session.channels, rows::OPENING);
    if !channels.next_is::<Control>(NodeId::COORDINATOR, why).await? {
        return Ok(false);
    }
    match channels.receive(NodeId::COORDINATOR, why).await? {
        Control::Weighted => Ok(true),
        _ => Err(channels.unexpected(NodeId::COORDINATOR, "the job's terms")),
    }
}

/// Trains its part in each fold that is still to do. `whole` is for the model that is kept.
async fn serve_folds(
    task: &Train<'_>,
    whole: &Setup,
    columns: Option<&Columns>,
    session: &mut Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
) -> Result<()> {
    let Some(mut left) = task.job.folds else { return Ok(()) };
    session.list_checkpoints(checkpoints)?;
    let mut control = session.channels.receive(NodeId::COORDINATOR, "begin a fold").await?;
    while control == Control::Fold && left > 0 {
        let (_, training) = receive_terms(session, columns.map(|columns| columns.aligned.len())).await?;
        let setup = columns::fold_setup(task.job, whole, columns, &training);
        let mut party = task.job.model.family().start_party(&mut session.channels, &setup).await?;
        control = session.serve_with_checkpoints(checkpoints, &mut *party).await?;
        left -= 1;
    }
    if control == Control::FoldsDone {
        Ok(())
    } else {
        Err(session.channels.unexpected(NodeId::COORDINATOR, "the job's folds"))
    }
}

/// What is pending at a worker that has stored its shard: the coordinator may still need it.
#[derive(bincode::Encode, bincode::Decode)]
struct Unreleased;

/// Says whether this worker has finished, and the coordinator has released it.
pub(super) fn resume_alone(task: &Train<'_>, session: &mut Session<'_>) -> Result<bool> {
    if !session.log.has_ended() {
        return Ok(false);
    }
    let finished = Finished::<Unreleased>::find(&task.out, session);
    let checkpoints = &mut task.checkpoints(session);
    finished.iter().for_each(|finished| finished.restore(session, checkpoints));
    inputs::check_finished(task, session, checkpoints, finished.as_ref().map(|finished| finished.table))?;
    Ok(finished.is_some_and(|finished| finished.pending.is_none()))
}

/// The model's shape, and the training rows.
async fn receive_terms(session: &mut Session<'_>, aligned: Option<usize>) -> Result<(ModelShape, Vec<u32>)> {
    let terms = rows::receive_terms(session).await?;
    let shape = ModelShape { outputs: terms.outputs as usize, coordinator_has_features: terms.features };
    if !(1..=CLASS_LIMIT).contains(&shape.outputs) {
        return Err(session.channels.unexpected(NodeId::COORDINATOR, "a number of classes within the limit"));
    }
    let training = split::training_rows(&terms.training.0);
    let is_aligned = |last: &u32| aligned.is_none_or(|rows| (*last as usize) < rows);
    if !training.last().is_some_and(is_aligned) {
        return Err(session.channels.unexpected(NodeId::COORDINATOR, "training rows among the aligned ones"));
    }
    Ok((shape, training))
}
