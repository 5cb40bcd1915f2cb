//! A serving coordinator's terms, and its count of the ids that it sends to its workers.

use crate::protocol::serving::Status;
use std::sync::Mutex;

use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use base::sync::lock;
use jiff::civil::Date;

use super::current_terms;
use crate::job::terms::Attempt;
use crate::job::{Job, Site};
use crate::ledger::{DayEntry, Ledger, Work, date_of};

/// An entry covers further ids, one for so many of the day's so far. Entries are then few, and the count a little high.
const IDS_FOR_ONE_AHEAD: u64 = 64;

pub(crate) struct SentIds {
    attempt: Attempt,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The day that the terms were last asked about, with what they said.
    verdict: Option<(Date, Option<Error>)>,
    /// The ledgers have counted so many ids of that day that are not sent yet.
    ahead: u64,
    is_unsealed: bool,
    is_failing: bool,
}

impl SentIds {
    pub(crate) fn open(job: &Job, site: &Site, context: &RunContext) -> Result<Self> {
        let attempt = Attempt::new(job, NodeId::COORDINATOR, site, context)?;
        attempt.begin(Work::Serve, &job.serving_roster(), None)?;
        Ok(Self { attempt, state: Mutex::default() })
    }

    /// Takes up the terms in the job's file as it is now.
    pub(crate) fn reread_terms(&self, job: &Job) {
        current_terms::reread(&self.attempt.keeper, job);
        lock(&self.state).verdict = None;
    }

    /// Comes before so many `ids` are sent.
    pub(crate) fn admit(&self, ids: usize) -> Result<()> {
        let keeper = &self.attempt.keeper;
        let Some(today) = keeper.ledgers().first().map(|ledger| date_of(ledger.now())) else { return Ok(()) };
        let mut state = lock(&self.state);
        if state.verdict.as_ref().is_none_or(|(date, _)| *date != today) {
            let refusal = keeper.check(|_| Ok(())).err();
            *state = State { verdict: Some((today, refusal)), ahead: 0, ..*state };
        }
        if let Some((_, Some(refusal))) = &state.verdict {
            return Err(refusal.clone());
        }
        let ids = ids as u64;
        if ids > state.ahead {
            let count = |ledger: &mut Ledger| {
                ledger.count(|day, _| {
                    let mut entry = DayEntry::default();
                    entry.sent = ids + day.counts().sent / IDS_FOR_ONE_AHEAD;
                    (entry.clone(), entry.sent)
                })
            };
            let counted = keeper.ledgers().iter_mut().map(count).collect::<Result<Vec<_>>>()?;
            state.ahead += counted.into_iter().min().unwrap_or(ids);
            state.is_unsealed = true;
        }
        state.ahead -= ids;
        Ok(())
    }

    /// Where ids are hidden: holds the `ids` that a `worker` holds to its `repeats`. None is served unless its count is stored.
    pub(super) fn admit_hidden(&self, worker: NodeId, repeats: u64, ids: &[&str], statuses: &mut [Status]) {
        if ids.iter().all(|id| id.is_empty()) {
            return;
        }
        let counted = self.attempt.admit_hidden_ids(worker, repeats, ids, statuses);
        let mut state = lock(&self.state);
        state.is_unsealed = true;
        let was_failing = std::mem::replace(&mut state.is_failing, counted.is_err());
        if let Err(error) = counted {
            statuses.fill(Status::Unavailable);
            if !was_failing {
                self.attempt
                    .keeper
                    .context
                    .warn(format_args!("rows are `unavailable` until their count can be stored: {error}"));
            }
        }
    }

    /// Makes the counts so far outlast a power cut. Rows are served meanwhile.
    pub(crate) fn seal(&self) -> Result<()> {
        if !std::mem::take(&mut lock(&self.state).is_unsealed) {
            return Ok(());
        }
        let sealers = Vec::from_iter(self.attempt.keeper.ledgers().iter().map(Ledger::day_sealer));
        sealers.into_iter().try_for_each(|seal| seal())
    }
}
