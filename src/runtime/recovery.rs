//! The conversation about checkpoints: calling for one, and agreeing on the one to resume from.

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use cotangent_verify::record::Record;

use super::checkpoint::{Checkpoints, Position};
use super::{Responder, Session, Snapshot, SnapshotWriter};
use crate::protocol::encoding::List;
use crate::protocol::session::Control;

/// A node's part of a model in training, as far as checkpoints know it.
pub(crate) trait Resumable {
    /// Appends its state. This is called between segments only.
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()>;

    /// Takes back what [`snapshot`](Self::snapshot) appended, in the same order.
    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()>;

    /// The steps that it has been trained for.
    fn steps(&self) -> u64;
}

impl Session<'_> {
    /// `progress` is the training loop's own state. A worker has none.
    fn save(
        &mut self,
        checkpoints: &mut Checkpoints<'_>,
        model: &(impl Resumable + ?Sized),
        progress: Vec<u8>,
    ) -> Result<()> {
        let links = self.channels.peers().map(|peer| self.channels.account(peer).position()).collect();
        checkpoints.save(
            self.log,
            Position { segments: self.segments, links },
            &self.channels.context.stop,
            |snapshot| {
                model.snapshot(snapshot)?;
                snapshot.put(&List(progress));
                Ok(())
            },
        )
    }

    /// Goes to the checkpoint after `segments` segments, and returns the training loop's state there. Zero is the
    /// start.
    fn go_to(
        &mut self,
        checkpoints: &mut Checkpoints<'_>,
        model: &mut (impl Resumable + ?Sized),
        segments: u32,
    ) -> Result<Option<Vec<u8>>> {
        let mut progress = None;
        if let Some((position, mut snapshot)) = checkpoints.load(self.log, segments)? {
            if position.links.0.len() != self.channels.peers().len() {
                return Err(Snapshot::mismatch());
            }
            for (peer, link) in self.channels.peers().zip(position.links.0) {
                self.channels.account(peer).resume(link);
            }
            self.segments = segments;
            model.restore(&mut snapshot)?;
            progress = Some(snapshot.take::<List<u8>>()?.0);
        }
        if self.log.is_continued() {
            self.note_resumed(model.steps())?;
        }
        checkpoints.supervisor.set_training(true);
        self.context().activity.begin("training");
        Ok(progress)
    }

    /// Logs that the run goes on from here, after so many steps.
    pub(crate) fn note_resumed(&mut self, step: u64) -> Result<()> {
        self.log.take_over()?;
        self.log.write(&Record::Resumed { segments: self.segments, step })
    }

    /// At the coordinator: the segment count of the newest checkpoint that all nodes hold, or zero.
    async fn newest_shared(&mut self, checkpoints: &Checkpoints<'_>) -> Result<u32> {
        let mut shared = checkpoints.held().to_vec();
        for worker in self.channels.peers() {
            let Control::Holding(held) = self.channels.receive(worker, "list its checkpoints").await? else {
                return Err(self.channels.unexpected(worker, "a list of checkpoints"));
            };
            shared.retain(|segments| held.contains(segments));
        }
        Ok(shared.into_iter().max().unwrap_or(0))
    }

    /// At the coordinator of a run that trains several models in turn: the results of those that are done, if it
    /// resumes.
    pub(crate) async fn find_earlier_models(&mut self, checkpoints: &Checkpoints<'_>) -> Result<Option<Vec<u8>>> {
        match self.newest_shared(checkpoints).await? {
            0 => Ok(None),
            segments => Ok(Some(checkpoints.read_after(segments)?.1.take::<List<u8>>()?.0)),
        }
    }

    /// A worker's side of that.
    pub(crate) fn list_checkpoints(&mut self, checkpoints: &Checkpoints<'_>) -> Result<()> {
        self.channels.send(NodeId::COORDINATOR, &Control::Holding(checkpoints.held()))
    }

    /// At the coordinator, takes every node, with its model just begun, to the newest checkpoint that all hold. Returns
    /// the training loop's state there, or none at the start.
    pub(crate) async fn resume<P: serde::de::DeserializeOwned>(
        &mut self,
        checkpoints: &mut Checkpoints<'_>,
        model: &mut dyn Resumable,
    ) -> Result<Option<P>> {
        let segments = self.newest_shared(checkpoints).await?;
        if std::mem::replace(&mut checkpoints.has_resumed, true) {
            return Ok(None);
        }
        self.channels.broadcast(&Control::Resume { segments })?;
        let progress = self.go_to(checkpoints, model, segments)?;
        if self.log.is_continued() {
            tracing::info!("coordinator: resuming from step {}", model.steps());
        }
        progress.map(|json| serde_json::from_slice(&json).map_err(|_| Snapshot::mismatch())).transpose()
    }

    /// At the coordinator and just after a mark, has every node write a checkpoint if one is due. Fails there if any
    /// node was told to stop.
    pub(crate) async fn checkpoint(
        &mut self,
        checkpoints: &mut Checkpoints<'_>,
        model: &dyn Resumable,
        progress: &impl serde::Serialize,
    ) -> Result<()> {
        let supervisor = checkpoints.supervisor;
        let mut stopper = supervisor.wants_stop().then_some(NodeId::COORDINATOR);
        if !supervisor.is_checkpoint_due() && stopper.is_none() {
            return Ok(());
        }
        self.channels.broadcast(&Control::Checkpoint)?;
        self.channels.flush()?;
        self.save(checkpoints, model, serde_json::to_vec(progress).expect("the state is plain data"))?;
        for worker in self.channels.peers() {
            let Control::Saved { stop } = self.channels.receive(worker, "write its checkpoint").await? else {
                return Err(self.channels.unexpected(worker, "word of its checkpoint"));
            };
            stopper = stopper.or(stop.then_some(worker));
        }
        supervisor.checkpointed();
        self.log.checkpoint(self.segments)?;
        let Some(node) = stopper else { return Ok(()) };
        let cause = Cause::Stopped { node, step: model.steps() };
        Err(Error::new(cause, cause.describe(self.channels.worker_names())))
    }

    /// At a worker, like [`serve_part`](Self::serve_part), but it also writes checkpoints and resumes from them.
    pub(crate) async fn serve_with_checkpoints(
        &mut self,
        checkpoints: &mut Checkpoints<'_>,
        model: &mut (impl Responder + Resumable + ?Sized),
    ) -> Result<Control> {
        let coordinator = NodeId::COORDINATOR;
        self.list_checkpoints(checkpoints)?;
        let activity = self.context().activity.clone();
        loop {
            match self.serve_until_control(model, |model| activity.at_step(model.steps())).await? {
                Control::Resume { segments } => drop(self.go_to(checkpoints, model, segments)?),
                Control::Checkpoint => {
                    self.save(checkpoints, model, Vec::new())?;
                    self.channels.send(coordinator, &Control::Saved { stop: checkpoints.supervisor.wants_stop() })?;
                }
                other => return Ok(other),
            }
        }
    }
}
