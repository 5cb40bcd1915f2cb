//! The one place where a term's verdict becomes an entry in the ledgers, and an error.

use std::sync::{Mutex, MutexGuard};

use base::cause::{Cause, Term};
use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use base::sync::lock;
use jiff::Timestamp;

use super::keys::Terms;
use super::limits::{Refusal, Verdict};
use super::site::{Site, Stance};
use crate::job::Job;
use crate::ledger::{Book, Event, Ledger, Refused, date_of};

/// A node's terms and its ledgers.
pub(in crate::job) struct Keeper {
    pub(in crate::job) name: String,
    pub(in crate::job) context: RunContext,
    pub(super) site: Site,
    terms: Mutex<Terms>,
    /// By peer, or none.
    ledgers: Mutex<Vec<Ledger>>,
    /// What two sites would have refused, once for each term.
    notes: Mutex<Vec<Refusal>>,
}

impl Keeper {
    pub(in crate::job) fn open(job: &Job, node: NodeId, site: &Site, context: &RunContext) -> Result<Self> {
        Ok(Self {
            name: job.name(node).into(),
            context: context.clone(),
            site: site.clone(),
            terms: Mutex::new(*job.terms(node)),
            ledgers: Mutex::new(site.ledgers(job, node, &context.stop)?),
            notes: Mutex::default(),
        })
    }

    pub(in crate::job) fn terms(&self) -> Terms {
        *lock(&self.terms)
    }

    /// The level stays, since the links were made for it.
    pub(in crate::job) fn change_terms(&self, new: Terms) {
        let mut terms = lock(&self.terms);
        if terms.written() != new.written() {
            tracing::info!("{}: has taken up its changed terms", self.name);
        }
        *terms = Terms { protect: terms.protect, ..new };
    }

    pub(in crate::job) fn binds(&self) -> bool {
        self.site.binds()
    }

    pub(in crate::job) fn ledgers(&self) -> MutexGuard<'_, Vec<Ledger>> {
        lock(&self.ledgers)
    }

    /// Tells a worker's user if nothing proves who is at the other end of its tunnels.
    pub(in crate::job) fn warn_of_keys(&self, job: &Job, node: NodeId) {
        if self.binds()
            && job.links.keys.is_empty()
            && job.crew().has_followers()
            && job.crew().workers() & node.bit() != 0
        {
            self.context.warn(
                "the job has no keys, so a coordinator that changed this program could pose as another worker, and read a \
                 follower's table. Give every party a `key`",
            );
        }
    }

    /// What each ledger says, or an empty one if there is none.
    pub(super) fn look_at_all<T>(&self, look: impl Fn(&Book, Timestamp) -> T) -> Vec<T> {
        match &self.ledgers()[..] {
            [] => vec![look(&Book::default(), Timestamp::now())],
            ledgers => ledgers.iter().map(|ledger| look(ledger.book(), ledger.now())).collect(),
        }
    }

    /// What the first says.
    pub(super) fn look<T>(&self, look: impl FnOnce(&Book, Timestamp) -> T) -> T {
        match self.ledgers().first() {
            Some(ledger) => look(ledger.book(), ledger.now()),
            None => look(&Book::default(), Timestamp::now()),
        }
    }

    pub(super) fn notes(&self) -> Vec<String> {
        lock(&self.notes).iter().map(|refusal| refusal.message.clone()).collect()
    }

    fn note(&self, refusal: Refusal) {
        let mut notes = lock(&self.notes);
        if self.site.stance == Stance::Together && notes.iter().all(|noted| noted.term != refusal.term) {
            tracing::info!("{}: between two sites, its terms would not allow this: {}", self.name, refusal.message);
            notes.push(refusal);
        }
    }

    pub(in crate::job) fn event_of(&self, Refusal { term, message }: &Refusal) -> Event {
        Event::Refused(Refused { by: self.name.clone(), term: Some(term.key().into()), reason: message.clone() })
    }

    /// For each peer, `decide` gives its verdict on what the ledger holds, and what is to be recorded if the work goes on.
    /// No other process comes between the two. No work goes on past `until`.
    pub(in crate::job) fn admit(
        &self,
        decide: impl Fn(&Terms, &Book, Timestamp) -> (Verdict, Vec<Event>),
    ) -> Result<()> {
        let terms = self.terms();
        let mut refused = None;
        let mut judge = |book: &Book, now: Timestamp| {
            let (verdict, events) = decide(&terms, book, now);
            match terms.check_date(date_of(now)).and(verdict) {
                // A floor on the overlap also catches wrong ids, so one that is written holds everywhere.
                Err(refusal) if self.binds() || refusal.term == Term::MinOverlap && terms.min_overlap.is_some() => {
                    return Ok(vec![self.event_of(refused.insert(refusal))]);
                }
                Err(refusal) => self.note(refusal),
                Ok(()) => {}
            }
            Ok(events)
        };
        match &mut self.ledgers()[..] {
            [] => drop(judge(&Book::default(), Timestamp::now())?),
            ledgers => ledgers.iter_mut().try_for_each(|ledger| ledger.record(&mut judge))?,
        }
        refused.map_or(Ok(()), |Refusal { term, message }| Err(Error::new(Cause::Terms(term), message)))
    }

    /// For a verdict that no ledger changes.
    pub(in crate::job) fn check(&self, verdict: impl Fn(&Terms) -> Verdict) -> Result<()> {
        self.admit(|terms, _, _| (verdict(terms), Vec::new()))
    }

    /// For what has happened already.
    pub(in crate::job) fn record(&self, event: &Event) -> Result<()> {
        self.ledgers().iter_mut().try_for_each(|ledger| ledger.record(|_, _| Ok(vec![event.clone()])))
    }
}
