//! A serving worker's terms: it holds each batch to them, and counts it in its ledger before anything of it is sent.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Mutex;

use base::cause::{Cause, Term};
use base::context::RunContext;
use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use base::sync::lock;
use jiff::civil::Date;

use super::current_terms;
use crate::job::terms::{Attempt, ScoredModel, admit_buckets, admit_ids};
use crate::job::{Job, Site};
use crate::ledger::{Billing, DayEntry, Work, date_of};
use crate::protocol::serving::Status;

/// What a batch names for each row. A blank row has an empty name.
#[derive(Clone, Copy)]
pub(super) enum Asked<'a> {
    Ids(&'a [&'a str]),
    /// Each with the number of its rows.
    Buckets(&'a [(String, usize)]),
}

impl Asked<'_> {
    fn is_blank(self) -> bool {
        match self {
            Self::Ids(ids) => ids.iter().all(|id| id.is_empty()),
            Self::Buckets(buckets) => buckets.iter().all(|(name, _)| name.is_empty()),
        }
    }
}

pub(crate) struct Usage {
    attempt: Attempt,
    billing: Billing,
    /// What has been decided on this day, under the present terms: by model, the term that refuses it.
    date: Date,
    verdicts: BTreeMap<String, Option<Term>>,
    /// The terms whose refusal of ids has been recorded since.
    told: Vec<Term>,
    /// A batch that is refused whole opens nothing, so its count can wait. A flood then cannot fill the disk.
    unwritten_refusals: u64,
    is_saved: bool,
    is_failing: bool,
    _lock: File,
}

/// The lock lasts as long as the file is open.
fn take_lock(path: &Path, name: &str) -> Result<File> {
    let folder = files::folder_of(path);
    let file = files::create_folder(folder).and_then(|()| File::create(path));
    let file = file.map_err(|error| Error::writing(path, error))?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        let problem =
            format!("another process is serving as {name} from this folder. Stop it, or choose another --out.");
        return Err(Error::input(problem).within(folder.display()));
    }
    Ok(file)
}

impl Usage {
    /// Its totals go to the folder `out`, which no other process may use meanwhile.
    pub(crate) fn open(job: &Job, node: NodeId, site: &Site, out: &Path, context: &RunContext) -> Result<Self> {
        let name = job.name(node);
        let _lock = take_lock(&out.join(format!("{name}.lock")), name)?;
        let attempt = Attempt::new(job, node, site, context)?;
        let billing = Billing::open(out, name, &mut attempt.keeper.ledgers()[0], &context.stop)?;
        attempt.keeper.warn_of_keys(job, node);
        attempt.begin(Work::Serve, &job.serving_roster(), None)?;
        Ok(Self {
            attempt,
            billing,
            date: Date::MIN,
            verdicts: BTreeMap::new(),
            told: Vec::new(),
            unwritten_refusals: 0,
            is_saved: true,
            is_failing: false,
            _lock,
        })
    }

    /// Takes up the terms in the job's file as it is now.
    pub(crate) fn reread_terms(&mut self, job: &Job) {
        current_terms::reread(&self.attempt.keeper, job);
        self.date = Date::MIN;
    }

    pub(super) fn shows_columns(&self) -> bool {
        self.attempt.keeper.terms().explain
    }

    pub(super) fn most_repeats(&self) -> u64 {
        self.attempt.keeper.terms().most_repeats()
    }

    pub(super) fn admit_model(&self, model: &ScoredModel<'_>) -> Result<()> {
        self.attempt.keeper.admit_model(model)
    }

    /// Counts what is `asked` and could be served with a `model` from so many `rows`, and refuses those that may not be. None is
    /// served unless its count is stored. Gives the term that refused any.
    pub(super) fn admit(
        &mut self,
        model: &ScoredModel<'_>,
        rows: usize,
        asked: Asked<'_>,
        lookups: &mut [Status],
    ) -> Option<Term> {
        if asked.is_blank() {
            return None;
        }
        let counted = self.count(model, rows, asked, lookups);
        let was_failing = std::mem::replace(&mut self.is_failing, counted.is_err());
        self.is_saved = false;
        counted.unwrap_or_else(|error| {
            if !was_failing {
                self.attempt
                    .keeper
                    .context
                    .warn(format_args!("no row is served until its count can be stored: {error}"));
            }
            lookups.fill(Status::Unavailable);
            None
        })
    }

    /// The term that refuses a model today, if one does.
    fn verdict_on(&mut self, model: &ScoredModel<'_>) -> Result<Option<Term>> {
        let keeper = &self.attempt.keeper;
        let today = date_of(keeper.ledgers()[0].now());
        if std::mem::replace(&mut self.date, today) != today {
            self.verdicts.clear();
            self.told.clear();
        }
        if let Some(&verdict) = self.verdicts.get(model.digest) {
            return Ok(verdict);
        }
        let verdict = keeper.admit_model(model).map(|()| None).or_else(|error| {
            let Cause::Terms(term) = error.cause() else { return Err(error) };
            keeper.context.warn(format_args!("no row is served: {error}"));
            Ok(Some(term))
        })?;
        Ok(*self.verdicts.entry(model.digest.into()).or_insert(verdict))
    }

    fn count(
        &mut self,
        model: &ScoredModel<'_>,
        rows: usize,
        asked: Asked<'_>,
        lookups: &mut [Status],
    ) -> Result<Option<Term>> {
        if let Some(term) = self.verdict_on(model)? {
            lookups.fill(Status::OverQuota);
            self.unwritten_refusals += lookups.len() as u64;
            return Ok(Some(term));
        }
        let keeper = &self.attempt.keeper;
        let terms = keeper.terms();
        let refusing = keeper.ledgers()[0].count(|day, _| {
            let (mut entry, refusing) = match asked {
                Asked::Ids(ids) => admit_ids(&terms, day, ids, lookups),
                Asked::Buckets(buckets) => admit_buckets(&terms, day, buckets, lookups),
            };
            self.unwritten_refusals += std::mem::take(&mut entry.refused);
            (entry, refusing)
        })?;
        if let Some(term) = refusing.filter(|term| !self.told.contains(term)) {
            self.told.push(term);
            let past_quota =
                terms.check_quota(terms.quota.unwrap_or(0), 1, rows as u64).err().filter(|_| term == Term::Quota);
            let refusal = past_quota.unwrap_or_else(|| terms.past_repeats(1));
            keeper.context.warn(format_args!("some rows are not served: {}", refusal.message));
            keeper.record(&keeper.event_of(&refusal))?;
        }
        Ok(refusing)
    }

    /// Brings the totals up to date, and makes the day's entries outlast a power cut. Rows are served meanwhile.
    pub(crate) fn save(shared: &Mutex<Self>) -> Result<()> {
        let mut usage = lock(shared);
        if usage.is_saved {
            return Ok(());
        }
        let (seal, days) = {
            let ledger = &mut usage.attempt.keeper.ledgers()[0];
            let mut entry = DayEntry::default();
            entry.refused = usage.unwritten_refusals;
            ledger.count(|_, _| (entry, ()))?;
            (ledger.day_sealer(), ledger.days())
        };
        (usage.unwritten_refusals, usage.is_saved) = (0, true);
        let (billing, stop) = (usage.billing.clone(), usage.attempt.keeper.context.stop.clone());
        drop(usage);
        seal().and_then(|()| billing.write(days, &stop)).inspect_err(|_| lock(shared).is_saved = false)
    }
}
