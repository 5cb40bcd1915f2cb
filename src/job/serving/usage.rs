//! A worker's count of what it serves, which enforces `quota` and `repeats`. docs/serving.md has the files' formats.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base::context::RunContext;
use base::error::{Error, Result};
use base::files::{self, Access};
use base::node::NodeId;
use base::secret;
use base::sync::lock;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::job::Job;
use crate::job::terms::Terms;
use crate::protocol::serving::Status;

const VERSION: u32 = 1;
const FIRST_LINE: &str = "cotangent-served/1\n";
/// A tag of an id, and how many times it was served.
const RECORD_BYTES: usize = 12;
/// The journal is written anew once it has so many records more than twice its ids.
const SPARE_RECORDS: usize = 1 << 20;

/// What a worker can bill from.
#[derive(Clone, Serialize, Deserialize)]
struct Totals {
    version: u32,
    /// By day in UTC.
    days: BTreeMap<String, Counts>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Counts {
    served: u64,
    /// Ids that it lacks, or whose rows it cannot read.
    unmatched: u64,
    refused: u64,
}

/// How often each id was served in one day.
struct Day {
    date: Date,
    /// Drawn each day. Ids are kept only as tags under it.
    key: [u8; 32],
    times: HashMap<u64, u32, foldhash::fast::RandomState>,
}

pub(crate) struct Usage {
    terms: Terms,
    day: Day,
    /// None after a write has failed, until it has been written anew.
    journal: Option<File>,
    records: usize,
    journal_path: PathBuf,
    totals: Totals,
    totals_path: PathBuf,
    is_saved: bool,
    context: RunContext,
    _lock: File,
}

fn record(tag: u64, times: u32) -> impl Iterator<Item = u8> {
    tag.to_le_bytes().into_iter().chain(times.to_le_bytes())
}

/// The lock lasts as long as the file is open.
fn take_lock(path: &Path, name: &str, context: &RunContext) -> Result<File> {
    let folder = files::folder_of(path);
    let file = files::create_folder(folder).and_then(|()| File::create(path));
    let file = file.map_err(|error| Error::writing(path, error))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            let problem =
                format!("another process is serving as {name} from this folder. Stop it, or choose another --out.");
            return Err(Error::input(problem).within(folder.display()));
        }
        Err(TryLockError::Error(error)) => {
            let path = path.display();
            context.warn(format_args!("cannot lock {path}: {error}. Run only one worker from this folder"));
        }
    }
    Ok(file)
}

impl Day {
    fn new(date: Date) -> Result<Self> {
        Ok(Self { date, key: secret::random_bytes()?, times: HashMap::default() })
    }

    /// A torn last record is dropped. It was never served.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (date, rest) = bytes.strip_prefix(FIRST_LINE.as_bytes())?.split_first_chunk::<10>()?;
        let (&key, records) = rest.split_first_chunk()?;
        let mut day = Self { date: str::from_utf8(date).ok()?.parse().ok()?, key, times: HashMap::default() };
        for record in records.as_chunks::<RECORD_BYTES>().0 {
            let times = day.times.entry(u64::from_le_bytes(*record.first_chunk()?)).or_default();
            *times = times.saturating_add(u32::from_le_bytes(*record.last_chunk()?));
        }
        Some(day)
    }

    fn tag(&self, id: &str) -> u64 {
        u64::from_le_bytes(*blake3::keyed_hash(&self.key, id.as_bytes()).as_bytes().first_chunk().expect("it has 32"))
    }
}

impl Usage {
    pub(crate) fn today() -> Date {
        jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
    }

    /// Goes on from the counts in the folder `out`, which no other process may use meanwhile.
    pub(crate) fn open(job: &Job, node: NodeId, out: &Path, context: &RunContext) -> Result<Self> {
        Self::open_named(out, job.name(node), *job.terms(node), context)
    }

    fn open_named(out: &Path, name: &str, terms: Terms, context: &RunContext) -> Result<Self> {
        let [lock_path, journal_path, totals_path] =
            ["lock", "served", "usage.json"].map(|end| out.join(format!("{name}.{end}")));
        let _lock = take_lock(&lock_path, name, context)?;
        let unknown = |path: &Path| {
            let problem = "it is damaged, or from a later version. Restore it, or move it away to count from zero.";
            Error::input(problem).within(path.display())
        };
        let day = match std::fs::read(&journal_path) {
            Ok(bytes) => Day::parse(&bytes).ok_or_else(|| unknown(&journal_path))?,
            Err(error) if error.kind() == ErrorKind::NotFound => Day::new(Self::today())?,
            Err(error) => return Err(Error::reading_failed(&journal_path, error)),
        };
        let mut totals = Totals { version: VERSION, days: BTreeMap::new() };
        if totals_path.exists() {
            totals = Some(files::read_json::<Totals>(&totals_path)?)
                .filter(|it| it.version == VERSION)
                .ok_or_else(|| unknown(&totals_path))?;
        }
        // The totals may be a moment behind the journal.
        let counts = totals.days.entry(day.date.to_string()).or_default();
        counts.served = counts.served.max(day.times.values().map(|&times| u64::from(times)).sum());
        let mut usage = Self {
            terms,
            day,
            journal: None,
            records: 0,
            journal_path,
            totals,
            totals_path,
            is_saved: false,
            context: context.clone(),
            _lock,
        };
        usage.write_anew().map(|()| usage)
    }

    fn write_anew(&mut self) -> Result<()> {
        let (Day { date, key, times }, path) = (&self.day, &self.journal_path);
        let mut bytes = [format!("{FIRST_LINE}{date}").as_bytes(), key].concat();
        bytes.extend(times.iter().flat_map(|(&tag, &times)| record(tag, times)));
        self.journal = None;
        files::write_atomic(path, Access::Private, &bytes, &self.context.stop)?;
        self.journal = Some(File::options().append(true).open(path).map_err(|error| Error::writing(path, error))?);
        self.records = times.len();
        Ok(())
    }

    /// A clock that is set back begins no new day.
    fn begin_day(&mut self, date: Date) -> Result<()> {
        if date > self.day.date {
            self.day = Day::new(date)?;
            self.write_anew()?;
        }
        Ok(())
    }

    /// Counts the ids that could be served, and refuses those that may not be. None is served unless its count is
    /// stored.
    pub(crate) fn admit(&mut self, date: Date, ids: &[&str], lookups: &mut [Status]) {
        let is_working = self.journal.is_some();
        if let Err(error) = self.count(date, ids, lookups) {
            if is_working {
                self.context.warn(format_args!("no row is served until its count can be stored: {error}"));
            }
            self.journal = None;
            lookups.fill(Status::Unavailable);
        }
    }

    fn count(&mut self, date: Date, ids: &[&str], lookups: &mut [Status]) -> Result<()> {
        self.begin_day(date)?;
        let stored = self.totals.days.entry(self.day.date.to_string()).or_default();
        let (mut counts, mut tags) = (stored.clone(), Vec::new());
        let journal = self.journal.as_mut().ok_or_else(|| Error::failed("the journal is not open"))?;
        for (id, lookup) in ids.iter().zip(lookups).filter(|(id, _)| !id.is_empty()) {
            let tag = self.day.tag(id);
            // Past its quota, a worker does not say whether it holds an id.
            if !self.terms.may_serve(counts.served, self.day.times.get(&tag).copied().unwrap_or(0)) {
                *lookup = Status::OverQuota;
                counts.refused += 1;
            } else if *lookup == Status::Ok {
                *self.day.times.entry(tag).or_default() += 1;
                counts.served += 1;
                tags.push(tag);
            } else {
                counts.unmatched += 1;
            }
        }
        if let Err(error) = journal.write_all(&Vec::from_iter(tags.iter().flat_map(|&tag| record(tag, 1)))) {
            tags.into_iter().for_each(|tag| _ = self.day.times.entry(tag).and_modify(|times| *times -= 1));
            return Err(Error::writing(&self.journal_path, error));
        }
        (*stored, self.records, self.is_saved) = (counts, self.records + tags.len(), false);
        Ok(())
    }

    /// Brings the totals up to date, and makes the journal durable. Rows are served meanwhile, unless it is written
    /// anew.
    pub(crate) fn save(shared: &Mutex<Self>) -> Result<()> {
        let mut usage = lock(shared);
        if usage.journal.is_none() || usage.records > 2 * usage.day.times.len() + SPARE_RECORDS {
            usage.write_anew()?;
        }
        if std::mem::replace(&mut usage.is_saved, true) {
            return Ok(());
        }
        let (totals, journal) = (usage.totals.clone(), usage.journal.as_ref().map(File::try_clone));
        let (totals_path, journal_path) = (usage.totals_path.clone(), usage.journal_path.clone());
        let stop = usage.context.stop.clone();
        drop(usage);
        let synced = journal.into_iter().try_for_each(|journal| journal?.sync_data());
        let saved = synced
            .map_err(|error| Error::writing(&journal_path, error))
            .and_then(|()| files::write_json(&totals_path, &totals, &stop));
        saved.inspect_err(|_| lock(shared).is_saved = false)
    }
}

#[cfg(test)]
mod tests {
    use Status::{Ok as Served, OverQuota, Unavailable};

    use super::*;

    fn open(folder: &Path, name: &str, quota: u64, repeats: u32) -> Usage {
        let terms = Terms { quota, repeats, ..Terms::usual(crate::family::Protect::Both) };
        Usage::open_named(folder, name, terms, &RunContext::default()).unwrap()
    }

    fn admit(usage: &mut Usage, date: Date, ids: &[&str]) -> Vec<Status> {
        let mut lookups = vec![Served; ids.len()];
        usage.admit(date, ids, &mut lookups);
        lookups
    }

    #[test]
    fn a_new_day_counts_from_zero_and_an_old_one_does_not() {
        let (folder, today) = (tempfile::tempdir().unwrap(), Usage::today());
        let (tomorrow, usage) = (today.tomorrow().unwrap(), &mut open(folder.path(), "w", 3, 2));
        assert_eq!(admit(usage, today, &["a", "a", "a", "b", "c"]), [Served, Served, OverQuota, Served, OverQuota]);
        assert_eq!(admit(usage, tomorrow, &["a", "a"]), [Served; 2]);
        assert_eq!(admit(usage, today, &["a", "b", "c"]), [OverQuota, Served, OverQuota]);
        assert_eq!(Vec::from_iter(usage.totals.days.values().map(|counts| counts.served)), [3, 3]);
    }

    #[test]
    fn nothing_is_served_or_billed_while_the_disk_is_full() {
        let (folder, today) = (tempfile::tempdir().unwrap(), Usage::today());
        let usage = Mutex::new(open(folder.path(), "w", 1, 1));
        lock(&usage).journal = Some(File::options().write(true).open("/dev/full").unwrap());
        assert_eq!(admit(&mut lock(&usage), today, &["a"]), [Unavailable]);
        Usage::save(&usage).unwrap();
        assert_eq!(admit(&mut lock(&usage), today, &["a", "b"]), [Served, OverQuota]);
    }

    #[test]
    fn stored_counts_of_version_1_still_bind() {
        let (folder, stored) =
            (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/stored/usage"));
        for name in ["shop.served", "shop.usage.json"] {
            std::fs::copy(stored.join(name), folder.path().join(name)).unwrap();
        }
        let usage = &mut open(folder.path(), "shop", 4, 2);
        let date = usage.day.date;
        assert_eq!(admit(usage, date, &["L001", "L002", "L003"]), [OverQuota, Served, OverQuota]);
    }
}
