//! A worker's part in scoring a table.

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use table::Prepared;

use super::Predict;
use super::matching::{self, ToMatch};
use crate::family::{self, Judging};
use crate::job::explanation::AppliedModel;
use crate::job::filing::{ReportDraft, WorkerAccount};
use crate::job::scoring::ModelPart;
use crate::job::terms::Agreement;
use crate::job::{explanation, rows};
use crate::protocol::encoding::List;
use crate::protocol::session::Control;
use crate::runtime::Session;

/// A worker's rows that are scored.
struct Admitted {
    table: Prepared,
    /// The rows of its table, and those that every party holds.
    counts: [usize; 2],
    /// What they spent of its terms, as a sentence.
    spent: Option<String>,
}

pub(super) async fn run(task: &Predict<'_>, agreement: &mut Agreement, session: &mut Session<'_>) -> Result<()> {
    let (job, node) = (task.job, session.node());
    let part = &ModelPart::open(job, node, &task.model, session.context())?;
    let report = ReportDraft::begin(job, node, task.report, session.context());
    let new = part.read_rows(job, session.context())?;
    let need = task.begin(agreement, session).await?;
    let admitted = match job.table(node).zip(new.as_ref()) {
        Some((file, new)) => {
            Some(admit(ToMatch { job, path: &file.path, part, new, need, attempt: &agreement.attempt }, session).await?)
        }
        None => check_opening(part, session).await.map(|()| None)?,
    };
    drop(new);
    let (counts, spent) = admitted.as_ref().map(|it| (it.counts, it.spent.clone())).unzip();
    let mut model = part.apply(admitted.map(|it| it.table))?;
    let control = if agreement.opens_scores {
        session.serve_part(&mut *model.scorer.responder(&model.setup)?).await?
    } else {
        tally(&mut model, agreement, session).await?
    };
    let (digest, explained) = explanation::answer(job, &model, control, session).await?;
    let account = WorkerAccount { rows: counts, ..WorkerAccount::new(job, &model, digest, explained, session) };
    let terms = spent.flatten().into_iter().chain(agreement.attempt.finish(&digest.hex())?).collect();
    let preprocessor = part.shard.reading.as_ref().map(|it| &*it.preprocessor);
    report.with_terms(terms).write_for_worker([&task.out, &task.model], &account, preprocessor)?;
    session.leave(digest)
}

async fn check_opening(part: &ModelPart, session: &mut Session<'_>) -> Result<()> {
    if rows::receive_opening(session).await?.model == part.shard.run_hash() {
        return Ok(());
    }
    let problem = format!("{}. Use the shards of one run.", Cause::ShardOfOtherRun.describe(&[]));
    Err(Error::new(Cause::ShardOfOtherRun, problem).within(part.shard.path.display()))
}

/// Matches the rows, and counts them before anything of them is sent. What it tells the coordinator of them names no column.
async fn admit(own: ToMatch<'_>, session: &mut Session<'_>) -> Result<Admitted> {
    let ToMatch { part, new, need, attempt, .. } = own;
    if need.gives_scores() {
        attempt.keeper.admit_model(&part.for_terms())?;
    }
    let (mut matched, has_warning) = matching::match_and_compare(own, session).await?;
    check_opening(part, session).await?;
    let invalid =
        (0..).zip(&matched).filter(|&(_, &row)| new.batch.invalid[row as usize]).map(|(place, _)| place).collect();
    let ids = || Vec::from_iter(matched.iter().map(|&row| new.ids.get(row as usize)));
    let (refused, spent) = if need.gives_scores() { attempt.admit_matched(&ids())? } else { Default::default() };
    refused.iter().for_each(|&place| matched[place as usize] = Prepared::ABSENT);
    session.channels.send(NodeId::COORDINATOR, &Control::Checked { has_warning, invalid, refused: List(refused) })?;
    Ok(Admitted { table: new.batch.values.select(&matched), counts: [new.ids.len(), matched.len()], spent })
}

/// Gives the control message that follows the tally.
async fn tally(model: &mut AppliedModel, agreement: &Agreement, session: &mut Session<'_>) -> Result<Control> {
    model.setup.judging = Judging::Tally { has_second_part: false };
    let Control::Tally { .. } = session.next_control().await? else {
        return Err(session.channels.unexpected(NodeId::COORDINATOR, "a tally"));
    };
    agreement.budget.begin_model(1, model.setup.tally_shape().numbers());
    agreement.budget.open_tally()?;
    family::tally(&*model.scorer, &mut session.channels, &model.setup, None).await?;
    session.next_control().await
}
