//! Cross-validation at the coordinator. The folds are trained one after another, before the model that is kept.

use base::error::Result;
use base::node::NodeId;
use serde_json::json;

use super::fit::fit;
use super::labelled::LabelledRows;
use super::{Train, columns};
use crate::job::split::Split;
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
) -> Result<Vec<Scores>> {
    if rows.folds.is_empty() {
        return Ok(Vec::new());
    }
    let stored = session.find_earlier_models(checkpoints).await?.map(|bytes| serde_json::from_slice(&bytes));
    let mut done: Vec<Scores> = stored.transpose().map_err(|_| Snapshot::mismatch())?.unwrap_or_default();
    loop {
        checkpoints.earlier_models = Some(List(serde_json::to_vec(&done).expect("scores are plain data")));
        let Some(fold) = rows.folds.get(done.len()) else { break };
        tracing::info!("coordinator: fold {} of {}", done.len() + 1, rows.folds.len());
        done.push(train(task, rows, fold, session, checkpoints).await?);
    }
    tracing::info!("coordinator: the folds are done, and the model to keep is next");
    session.channels.broadcast(&Control::FoldsDone).map(|()| done)
}

async fn train(
    task: &Train<'_>,
    rows: &LabelledRows,
    fold: &Split,
    session: &mut Session<'_>,
    checkpoints: &mut Checkpoints<'_>,
) -> Result<Scores> {
    let (job, parts) = (task.job, fold.parts());
    session.channels.broadcast(&Control::Fold)?;
    session.channels.broadcast(&rows.opening(fold))?;
    let setup = columns::fold_setup(
        job,
        &rows.setup(job, task.protect(NodeId::COORDINATOR)),
        Some(&rows.columns),
        &parts.train,
    );
    let supervision = rows.supervision(job, &parts.validation);
    let mut learner = job.model.start_learner(&mut session.channels, &setup, &supervision).await?;
    fit(&mut *learner, &mut Attack::new(&rows.truth, &rows.labels), session, Some(checkpoints)).await?;
    let predictions = rows.target.predictions(learner.score(&mut session.channels, &parts.test).await?);
    session.mark()?;
    // As for the test rows, what is logged must not depend on true labels.
    let labels = parts.test.iter().map(|&row| rows.labels.values[row as usize]).collect();
    let logged = Evaluation::new(&rows.target, predictions, labels);
    session.log.outcome("fold", &json!({"rows": parts.counts(), "test": logged.scores().logged()}))?;
    Ok(rows.evaluation(logged.predictions, &parts.test).scores())
}
