//! Running one node of any task: its session, its log, its checkpoints, and how its end reaches the others.

mod attempts;
pub(crate) mod checkpoint;
pub(crate) mod finish;
pub(crate) mod log;
mod recovery;
mod roster;
mod session;
mod settings;
mod snapshot;

use std::future::poll_fn;

pub(crate) use attempts::{Start, run_in_folder};
use base::cause::Cause;
use base::context::RunContext;
use base::error::Result;
use base::node::NodeId;
use cotangent_verify::record::Record;
pub(crate) use finish::Finished;
use link::memory;
use link::transport::Transport;
pub(crate) use recovery::Resumable;
pub(crate) use roster::{COORDINATOR_NAME, NOWHERE, Roster};
pub(crate) use session::{Responder, Session};
pub(crate) use snapshot::{Snapshot, SnapshotWriter};

use self::log::Log;
use crate::protocol::channels::Channels;

/// What the nodes do in a run.
pub(crate) trait Task {
    fn roster(&self) -> Roster;

    /// Whether it writes checkpoints.
    fn can_resume(&self) -> bool {
        false
    }

    /// Today's form of an identity that a release before 0.3.0 has logged.
    fn current_identity(&self, stored: serde_json::Value) -> serde_json::Value {
        stored
    }

    /// Does what a resumed node can do before it meets its peers, and says whether that completes its part.
    async fn resume_alone(&self, session: &mut Session<'_>) -> Result<bool> {
        Ok(session.log.has_ended())
    }

    /// Does the part of the session's node. It writes the log from its `start` record on.
    async fn run(&self, session: &mut Session<'_>) -> Result<()>;
}

/// Runs one node to its end. If it fails, its log and its peers are told the cause, and nothing else.
pub(crate) async fn run(
    task: &impl Task,
    node: NodeId,
    transport: &mut dyn Transport,
    log: &mut Log,
    context: &RunContext,
) -> Result<()> {
    let result = run_and_log(task, node, transport, log, context).await;
    let failure = result.as_ref().err().map(|error| error.failure(node));
    // A new attempt has no goodbye: the others learn of it when they find this node's next one.
    if failure.is_none_or(|failure| failure.cause != Cause::NewAttempt) {
        poll_fn(|context| transport.poll_close(context, failure)).await;
    }
    result
}

async fn run_and_log(
    task: &impl Task,
    node: NodeId,
    transport: &mut dyn Transport,
    log: &mut Log,
    context: &RunContext,
) -> Result<()> {
    let workers = task.roster().worker_names();
    let result = task.run(&mut Session::new(Channels::new(transport, node, &workers, context), log)).await;
    result.inspect_err(|error| {
        if error.cause() != Cause::NewAttempt && !log.has_ended() {
            // The first error is the one to report, even if the log is what failed.
            let _ = log.write(&Record::Failed { cause: error.failure(node).describe(node, &workers) });
        }
    })
}

/// Runs a task on the links of an `outer` one, with a log of its own in a `folder`.
pub(crate) async fn run_inside(task: &impl Task, folder: &std::path::Path, outer: &mut Session<'_>) -> Result<()> {
    let (node, context) = (outer.node(), outer.context().clone());
    let mut log = Log::create(folder, outer.name())?;
    run_and_log(task, node, outer.channels.lend_transport()?, &mut log, &context).await
}

/// Runs every node on this thread, with no socket. `arrival` seeds the order in which packets arrive.
pub(crate) fn run_in_memory(task: &impl Task, arrival: u64, mut logs: Vec<Log>, context: &RunContext) -> Result<()> {
    let mut logs = logs.iter_mut();
    memory::run(task.roster().workers.len(), arrival, |node, mut transport| {
        let log = logs.next().expect("each node has a log");
        let context = context.for_node(&task.roster().node(node).name);
        Box::pin(async move { run(task, node, &mut transport, log, &context).await })
    })
    .map(drop)
}
