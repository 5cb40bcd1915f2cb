//! Matching a served batch: the workers are sent its ids, and say what they found along with their first answer.

use base::cause::Cause;
use base::error::Result;
use base::node::NodeId;

use crate::job::Job;
use crate::job::scoring::Matching;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::serving::{Ask, RunHash, Status};

pub(super) struct Lookup<'s, 'a> {
    pub(super) job: &'s Job,
    pub(super) model: RunHash,
    pub(super) ids: Vec<&'s str>,
    pub(super) channels: &'s mut Channels<'a>,
}

impl Lookup<'_, '_> {
    /// A worker without a table is sent no id.
    fn ids_for(&self, worker: NodeId) -> &[&str] {
        if self.job.participants[worker].has_table { &self.ids } else { &[] }
    }

    async fn receive_found(&mut self, worker: NodeId) -> Result<Vec<Status>> {
        loop {
            if let Some(term) = self.channels.notices(worker).take_new_refusal() {
                let name = self.job.name(worker);
                self.channels.context.warn(format_args!("{name} refuses rows: {}", Cause::Terms(term).describe(&[])));
            }
            match self.channels.notices(worker).found.take() {
                Some(found) if found.len() == self.ids_for(worker).len() => return Ok(found),
                Some(_) => return Err(self.channels.unexpected(worker, "word of each id")),
                None => self.channels.await_notice(worker, "look the ids up").await?,
            }
        }
    }
}

impl<'a> Matching<'a> for Lookup<'_, 'a> {
    fn channels(&mut self) -> &mut Channels<'a> {
        self.channels
    }

    /// A worker that lacks a row scores a blank one in its place, so no answer is waited for.
    async fn open(&mut self) -> Result<Vec<u32>> {
        for worker in self.channels.peers() {
            let ids = self.ids_for(worker).iter().map(|id| Bulk(id.as_bytes().to_vec())).collect();
            self.channels.send(worker, &Ask { model: self.model, ids })?;
        }
        Ok(Vec::from_iter(0..self.ids.len() as u32))
    }

    async fn close(&mut self) -> Result<Vec<Status>> {
        let mut statuses = vec![Status::Ok; self.ids.len()];
        for worker in self.channels.peers() {
            let found = self.receive_found(worker).await?;
            statuses.iter_mut().zip(found).for_each(|(all, own)| *all = own.max(*all));
        }
        Ok(statuses)
    }
}
