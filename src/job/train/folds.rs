//! Cross-validation at the coordinator. The folds are trained one after another, before the model that is kept.

use base::error::Result;
use base::node::NodeId;
use serde_json::json;

use super::Train;
use super::fit::fit;
use super::judging::{self, Fitted};
use super::labelled::LabelledRows;
use crate::job::terms::Agreement;
use crate::objective::{Evaluation, Scores};
use crate::privacy::Attack;
use crate::protocol::encoding::List;
use crate::protocol::session::Control;
use crate::runtime::checkpoint::Checkpoints;
use crate::runtime::{Session, Snapshot};

/// Gives each fold's scores. Checkpoints start with those of the folds that are done, which says where to resume.
pub(super) async fn run(
    task: &Train<'_>,
    rows: &LabelledRows,
    session: &mut Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
    agreement: &mut Agreement,
) -> Result<Vec<Scores>> {
    if rows.folds.is_empty() {
        return Ok(Vec::new());
    }
    let stored = session.find_earlier_models(checkpoints).await?.map(|bytes| serde_json::from_slice(&bytes));
    let mut done: Vec<Scores> = stored.transpose().map_err(|_| Snapshot::mismatch())?.unwrap_or_default();
    loop {
        checkpoints.earlier_models = Some(List(serde_json::to_vec(&done).expect("scores are plain data")));
        if done.len() >= rows.folds.len() {
            break;
        }
        tracing::info!("coordinator: fold {} of {}", done.len() + 1, rows.folds.len());
        done.push(train(task, rows, done.len(), session, checkpoints, agreement).await?);
    }
    tracing::info!("coordinator: the folds are done, and the model to keep is next");
    session.channels.broadcast(&Control::FoldsDone).map(|()| done)
}

/// The fold with this `number`.
async fn train(
    task: &Train<'_>,
    rows: &LabelledRows,
    number: usize,
    session: &mut Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
    agreement: &mut Agreement,
) -> Result<Scores> {
    let job = task.job;
    let parts = &rows.folds[number].parts();
    session.channels.broadcast(&Control::Fold)?;
    session.channels.broadcast(&rows.opening(&rows.folds[number]))?;
    let setup = rows.fold_setup(job, task.protect(NodeId::COORDINATOR), &parts.train);
    let setup = &judging::under_terms(setup, rows.folds.len() - number, agreement);
    let supervision = rows.supervision(job, &parts.validation);
    let mut learner = job.model.start_learner(&mut session.channels, setup, &supervision).await?;
    agreement.pin(session)?;
    let history = &fit(&mut *learner, &mut Attack::new(&rows.truth, &rows.labels), session, Some(checkpoints)).await?;

    let mut logged = json!({"rows": parts.counts()});
    let scores = if agreement.opens_scores {
        let predictions = rows.target.predictions(learner.score(&mut session.channels, &parts.test).await?);
        // As for the test rows, only a network's scores are logged, and those must not depend on true labels.
        if !job.model.family().can_protect() {
            let labels = rows.labels.select(&parts.test).unweighted();
            logged["test"] = json!(Evaluation::new(&rows.target, predictions.clone(), labels).scores().logged());
        }
        rows.evaluation(predictions, &parts.test).scores()
    } else {
        judging::at_coordinator(task, rows, Fitted { learner, setup, history, parts }, agreement, session)
            .await?
            .first
            .scores
    };
    session.mark()?;
    session.log.outcome("fold", &logged).map(|()| scores)
}
