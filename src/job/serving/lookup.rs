//! Matching a served batch. A worker is sent its ids or their buckets, and says what it found along with its first answer.

use base::cause::Cause;
use base::error::Result;
use base::node::NodeId;
use mpc::psi;
use table::Workers;

use super::SentIds;
use crate::align::{Bucket, Lookups, Route};
use crate::family::KeptSession;
use crate::job::Job;
use crate::job::scoring::{Found, Matching};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::serving::{Ask, Finding, RunHash, Status};

/// A served id is hidden among about so many of a worker's, unless the job says otherwise.
const USUAL_CROWD: usize = 256;

/// What the coordinator keeps from one batch to the next, for as long as its links last.
#[derive(Default)]
pub(crate) struct LinkState {
    pub(crate) session: KeptSession,
    /// By worker.
    lookups: Vec<Lookups>,
    /// The followers that have a tunnel to the lead.
    met: Workers,
}

pub(super) struct Lookup<'s, 'a> {
    pub(super) job: &'s Job,
    pub(super) model: RunHash,
    pub(super) is_hidden: bool,
    /// By row. Where ids are hidden, a row has at most one.
    pub(super) ids: Vec<&'s [String]>,
    pub(super) sent: &'s SentIds,
    pub(super) links: &'s mut LinkState,
    pub(super) channels: &'s mut Channels<'a>,
}

impl Job {
    /// The bits that name a served id's bucket, at a worker that states so many `ids`.
    pub(crate) fn bucket_bits(&self, ids: u32) -> u8 {
        Bucket::bits_for(ids as usize, self.crowd.unwrap_or(USUAL_CROWD))
    }
}

impl Lookup<'_, '_> {
    /// A worker without a table is asked about no row.
    fn rows_for(&self, worker: NodeId) -> usize {
        if self.job.participants[worker].has_table { self.ids.len() } else { 0 }
    }

    async fn ask_for_buckets(&mut self, worker: NodeId) -> Result<Ask> {
        let hashes = Vec::from_iter(self.ids.iter().map(|ids| ids.first().map(|id| psi::hash(id))));
        let bits = self.job.bucket_bits(self.channels.notices(worker).held(self.model).map_or(0, |held| held.ids));
        let buckets = hashes.iter().map(|hash| hash.map(|hash| Bucket::number_of(hash, bits))).collect();
        let hashes = Vec::from_iter(hashes.into_iter().map(Option::unwrap_or_default));
        let queries = self.links.lookups[worker.index() - 1].ask(self.channels, worker, &hashes).await?;
        Ok(Ask::Buckets { model: self.model, bits, buckets, queries: Bulk(queries) })
    }

    async fn receive_finding(&mut self, worker: NodeId) -> Result<Finding> {
        loop {
            if let Some(term) = self.channels.notices(worker).take_new_refusal() {
                let name = self.job.name(worker);
                self.channels.context.warn(format_args!("{name} refuses rows: {}", Cause::Terms(term).describe(&[])));
            }
            match self.channels.notices(worker).found.take() {
                Some(finding) if finding.rows.0.len() == self.rows_for(worker) => return Ok(finding),
                Some(_) => return Err(self.channels.unexpected(worker, "word of each id")),
                None => self.channels.await_notice(worker, "look the ids up").await?,
            }
        }
    }

    /// Where ids are hidden, only the coordinator learns which rows a `worker` holds. These are at some `places`.
    fn settle(&self, worker: NodeId, finding: &mut Finding, places: impl Iterator<Item = usize>) {
        let mut held = vec![""; self.ids.len()];
        places.for_each(|place| held[place] = self.ids[place].first().map_or("", |id| id));
        for (status, id) in finding.rows.0.iter_mut().zip(&mut held) {
            match status {
                Status::Ok if id.is_empty() => *status = Status::Unmatched,
                Status::Ok => {}
                _ => *id = "",
            }
        }
        self.sent.admit_hidden(worker, finding.repeats, &held, &mut finding.rows.0);
    }
}

impl<'a> Matching<'a> for Lookup<'_, 'a> {
    fn channels(&mut self) -> &mut Channels<'a> {
        self.channels
    }

    /// A worker that lacks a row scores a blank one in its place, so no answer is waited for.
    async fn begin(&mut self) -> Result<Vec<u32>> {
        self.links.lookups.resize_with(self.channels.peers().len(), Lookups::default);
        let new = self.channels.crew.followers & !self.channels.away & !self.links.met;
        if new != 0 {
            self.channels.tell(new | self.channels.crew.lead.bit(), &Ask::Tunnels(new))?;
            self.channels.open_tunnels(new).await?;
            self.links.met |= new;
        }
        for worker in self.channels.present() {
            let ask = if self.is_hidden && self.rows_for(worker) > 0 {
                self.ask_for_buckets(worker).await?
            } else {
                let bytes = |ids: &&[String]| ids.iter().map(|id| Bulk(id.as_bytes().to_vec())).collect();
                Ask::Ids { model: self.model, rows: self.ids[..self.rows_for(worker)].iter().map(bytes).collect() }
            };
            self.channels.send(worker, &ask)?;
        }
        Ok(Vec::from_iter(0..self.ids.len() as u32))
    }

    async fn finish(&mut self) -> Result<Found> {
        let mut found = Found::all(self.ids.len());
        let mut openers = Vec::new();
        let mut with_invalid = Vec::new();
        for worker in self.channels.peers() {
            if self.channels.is_away(worker) {
                (0..self.rows_for(worker)).for_each(|row| found.note(row, worker, Status::Unavailable));
                openers.push(None);
                continue;
            }
            let mut finding = self.receive_finding(worker).await?;
            let opener = self.links.lookups[worker.index() - 1].find(self.channels, worker).await?;
            if let Some(opener) = &opener {
                self.settle(worker, &mut finding, opener.places());
                with_invalid.extend(finding.has_invalid.then_some(worker));
            }
            finding.rows.0.into_iter().enumerate().for_each(|(row, status)| found.note(row, worker, status));
            openers.push(opener);
        }
        if self.is_hidden {
            found.route = Route::opening(openers);
        }
        for worker in with_invalid {
            found.receive_invalid(self.channels, worker, &Vec::from_iter(0..self.ids.len() as u32)).await?;
        }
        Ok(found)
    }
}
