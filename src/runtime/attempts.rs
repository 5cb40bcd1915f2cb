//! A node that keeps its log in a folder, and so can take its run up again.
//!
//! When a peer comes back as a new process, every node drops its links and starts a new attempt, just as if it had been
//! restarted with `--resume`. There is no second way to recover.

use std::path::Path;

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use link::Recovery;
use link::memory::Nobody;
use link::transport::Transport;

use super::{Session, Task, run};
use crate::protocol::channels::Channels;
use crate::runtime::log::{Log, LogPosition};

/// What a node makes of the files in its folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Afresh,
    Resume,
    /// Like `Resume`, when the coordinator is known to need this node no more.
    Alone,
}

/// Runs one node until its run ends. `connect` opens its links afresh for each attempt.
pub(crate) async fn run_in_folder<T: Transport>(
    task: &impl Task,
    node: NodeId,
    out: &Path,
    mut start: Start,
    context: &RunContext,
    mut connect: impl FnMut(Recovery) -> Result<T>,
) -> Result<()> {
    let roster = task.roster();
    let name = roster.node(node).name;
    loop {
        let mut log = match start {
            Start::Afresh => Log::create(out, &name)?,
            Start::Resume | Start::Alone => {
                Log::reopen(out, &name, &roster.start(node, [].into()), |stored| task.current_identity(stored))?
            }
        };
        roster.protect.iter().try_for_each(|level| log.check_protect(level))?;
        if log.has_ended() {
            tracing::info!("{name}: its part in this run had already finished");
        }
        if start == Start::Alone && !log.has_ended() {
            let problem =
                "the coordinator has finished, but this party's finished log is not here. Put its files back.";
            return Err(Error::input(problem).within(out.display()));
        }
        if log.is_continued() && resume_alone(task, node, &mut log, context).await? || start == Start::Alone {
            return Ok(());
        }
        // The coordinator ends last. A worker that has ended may still be needed, if it was never released.
        let recovery = match start {
            _ if log.has_ended() => Recovery::Finished,
            Start::Afresh if task.can_resume() => Recovery::Fresh,
            Start::Afresh => Recovery::Impossible,
            Start::Resume | Start::Alone => Recovery::Resuming,
        };
        if recovery == Recovery::Finished {
            tracing::info!("{name}: staying for up to `patience`, in case the coordinator still needs it");
        }
        match run(task, node, &mut connect(recovery)?, &mut log, context).await {
            Err(error) if error.cause() == Cause::NewAttempt => {
                tracing::warn!("{name}: {error}; going back to a checkpoint")
            }
            // A coordinator that has failed will need this worker again, but one that is gone may well have finished.
            Err(error) if !error.is_bad_input() && !error.is_relayed() && log.has_ended() => {
                context.warn(format_args!(
                    "its shard is stored, but it was never released ({error}). If the coordinator has \
                     not finished, start both again with --resume."
                ));
                return Ok(());
            }
            result => return result,
        }
        start = Start::Resume;
    }
}

async fn resume_alone(task: &impl Task, node: NodeId, log: &mut Log, context: &RunContext) -> Result<bool> {
    let (mut nobody, workers) = (Nobody, task.roster().worker_names());
    let is_complete =
        task.resume_alone(&mut Session::new(Channels::new(&mut nobody, node, &workers, context), log)).await?;
    log.skip_to(LogPosition::default());
    Ok(is_complete)
}
