//! A worker's part in scoring a table.

use base::cause::Cause;
use base::error::{Error, Result};

use super::{Predict, matching};
use crate::job::filing::{ReportDraft, WorkerAccount};
use crate::job::scoring::ModelPart;
use crate::job::{explanation, rows};
use crate::runtime::Session;

pub(super) async fn run(task: &Predict<'_>, session: &mut Session<'_>) -> Result<()> {
    let (job, node) = (task.job, session.node());
    let part = ModelPart::open(job, node, &task.model, session.context())?;
    let report = ReportDraft::begin(job, node, task.report, session.context());
    let (mut table, mut counts) = (None, None);
    if let Some((file, new)) = job.table(node).zip(part.read_rows(job, session.context())?) {
        let matched = matching::at_worker(job, &file.path, &part.shard, &new, session).await?;
        table = Some(new.batch.values.select(&matched));
        counts = Some([new.ids.len(), matched.len()]);
    }
    let model = part.apply(table)?;
    if rows::receive_opening(session).await?.model != part.shard.run_hash() {
        let problem = format!("{}. Use the shards of one run.", Cause::ShardOfOtherRun.describe(&[]));
        return Err(Error::new(Cause::ShardOfOtherRun, problem).within(part.shard.path.display()));
    }
    let control = session.serve_part(&mut *model.scorer.responder(&model.setup)?).await?;
    let (digest, explained) = explanation::answer(job, &model, control, session).await?;
    let account = WorkerAccount { rows: counts, ..WorkerAccount::new(job, &*model.scorer, digest, explained, session) };
    report.write_for_worker(
        [&task.out, &task.model],
        &account,
        part.shard.reading.as_ref().map(|it| &*it.preprocessor),
    )?;
    session.leave(digest)
}
