//! A ledger that a node keeps as it works.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::error::{Error, Result};
use base::files::{self, Access};
use base::stop::Stop;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::book::{Book, date_of};
use super::chain::{self, Chain};
use super::day::{Day, DayEntry};
use super::entries::{Counts, Entry, Event, Holder};
use super::folder;

/// A machine without a disk hands each entry of the main file to this, and waits until it is safe.
pub(crate) type Mirror = Arc<dyn Fn(&Copied) -> io::Result<()> + Send + Sync>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Copied {
    pub(crate) holder: Holder,
    pub(crate) entry: Entry,
}

struct OpenDay {
    date: Date,
    chain: Chain,
    day: Day,
}

pub(crate) struct Ledger {
    folder: PathBuf,
    main: Chain,
    book: Book,
    today: Option<OpenDay>,
    pub(crate) mirror: Option<Mirror>,
    /// Tests set their own.
    pub(super) clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    stop: Stop,
}

impl OpenDay {
    fn open(folder: &Path, date: Date) -> Result<Self> {
        let mut open = Self { date, chain: Chain::open(&folder::day_file(folder, date), true)?, day: Day::default() };
        open.chain.lock(|entry| open.day.take_in(entry))?;
        Ok(open)
    }

    /// Any other process that comes to add to it then finds that the day is over.
    fn end(&mut self, now: Timestamp) -> Result<Event> {
        let mut locked = self.chain.lock(|entry| self.day.take_in(entry))?;
        locked.append(&[DayEntry { at: now, is_last: true, ..DayEntry::default() }])?;
        self.day.has_ended = true;
        locked.seal()?;
        Ok(Event::DayEnded { date: self.date, counts: self.day.own, hash: locked.head().hex() })
    }
}

impl Ledger {
    /// Opens that of a `holder` under the `root`, or begins it. It is checked before anything is added.
    pub(crate) fn open(root: &Path, holder: &Holder, stop: &Stop) -> Result<Self> {
        let folder = folder::find_or_make(root, holder, stop)?;
        let mut main = Chain::open(&folder::main_file(&folder), true)?;
        let mut book = Book::default();
        main.lock(|entry| book.take_in(entry))?;
        let today = book.open_day().map(|date| OpenDay::open(&folder, date)).transpose()?;
        Ok(Self { folder, main, book, today, mirror: None, clock: Arc::new(Timestamp::now), stop: stop.clone() })
    }

    /// The same for the peer of a `job` file, whose key may have changed.
    pub(crate) fn open_for_job(root: &Path, holder: &Holder, job: &Path, stop: &Stop) -> Result<Self> {
        folder::follow_key(root, holder, job)?;
        let mut ledger = Self::open(root, holder, stop)?;
        let changed =
            |book: &Book| (book.holder.key != holder.key).then(|| Event::KeyChanged { key: holder.key.clone() });
        ledger.record(|book, _| Ok(changed(book).into_iter().collect())).map(|()| ledger)
    }

    /// As it was when this process last looked.
    pub(crate) fn book(&self) -> &Book {
        &self.book
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The files that it needs to go on.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        [self.main.path()].into_iter().chain(self.today.as_ref().map(|today| today.chain.path()))
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.book.time((self.clock)()).max(self.today.as_ref().map_or(Timestamp::MIN, |today| today.day.latest))
    }

    /// Has `decide` look at all that any process has recorded, and records what it gives. That is on the disk on return.
    pub(crate) fn record(&mut self, decide: impl FnOnce(&Book, Timestamp) -> Result<Vec<Event>>) -> Result<()> {
        self.record_from(self.now(), decide)
    }

    /// The same, at a time no `earlier` than this.
    pub(crate) fn record_from(
        &mut self,
        earlier: Timestamp,
        decide: impl FnOnce(&Book, Timestamp) -> Result<Vec<Event>>,
    ) -> Result<()> {
        let mut locked = self.main.lock(|entry| self.book.take_in(entry))?;
        let at = self.book.time(earlier);
        let entries = Vec::from_iter(decide(&self.book, at)?.into_iter().map(|event| Entry { at, event }));
        if entries.is_empty() {
            return Ok(());
        }
        locked.append(&entries)?;
        entries.iter().for_each(|entry| self.book.take_in(entry.clone()));
        locked.seal()?;
        let Some(mirror) = &self.mirror else { return Ok(()) };
        let copy = |entry| mirror(&Copied { holder: self.book.holder.clone(), entry });
        entries
            .into_iter()
            .try_for_each(copy)
            .map_err(|error| Error::failed(format!("cannot send its ledger: {error}")))
    }

    /// Adds the `entries` that a copy of this ledger was given, unless it has those with this checksum.
    pub(crate) fn take_over(&mut self, entries: Vec<Entry>, sha256: &str) -> Result<()> {
        self.record(|book, _| {
            let imported = Event::Imported { sha256: sha256.into(), days: BTreeMap::new() };
            let events = entries.into_iter().map(|entry| entry.event).chain([imported]);
            Ok(events.filter(|_| !book.imports.contains(sha256)).collect())
        })
    }

    /// Ends any day that is over, and opens the file of the present one.
    fn turn_day(&mut self) -> Result<()> {
        let (folder, stop, now) = (self.folder.clone(), self.stop.clone(), self.now());
        let mut known = self.today.take();
        let mut open =
            |date: Date| known.take().filter(|it| it.date == date).map_or_else(|| OpenDay::open(&folder, date), Ok);
        let mut today = None;
        self.record_from(now, |book, now| {
            let mut events = Vec::new();
            let mut date = date_of(now);
            if let Some(mut latest) = book.open_day().map(&mut open).transpose()? {
                if latest.date >= date && !latest.day.has_ended {
                    today = Some(latest);
                    return Ok(events);
                }
                events.push(latest.end(now)?);
                // A process was killed as it ended this day, and the clock has since moved back.
                date = date.max(latest.date.tomorrow().unwrap_or(date));
            }
            files::write_atomic(
                &folder::day_file(&folder, date),
                Access::Private,
                &chain::new_file::<DayEntry>(&[]),
                &stop,
            )?;
            today = Some(open(date)?);
            events.push(Event::DayBegan { date });
            Ok(events)
        })?;
        self.today = today;
        Ok(())
    }

    /// Has `decide` look at the ids that any process has scored today, and records the entry that it gives. That outlasts
    /// this process on return, and a power cut once the day is [sealed](Self::day_sealer).
    pub(crate) fn count<T>(&mut self, decide: impl FnOnce(&Day, Timestamp) -> (DayEntry, T)) -> Result<T> {
        loop {
            let now = self.now();
            if let Some(OpenDay { date, chain, day }) = self.today.as_mut().filter(|today| today.date >= date_of(now)) {
                let mut locked = chain.lock(|entry| day.take_in(entry))?;
                if !day.has_ended {
                    day.imported = self.book.days.get(date).map(|record| record.imported).unwrap_or_default();
                    let (mut entry, decided) = decide(day, now);
                    if !entry.is_empty() {
                        entry.at = now;
                        locked.append(std::slice::from_ref(&entry))?;
                        day.take_in(entry);
                    }
                    return Ok(decided);
                }
            }
            self.turn_day()?;
        }
    }

    /// What makes today's entries so far outlast a power cut. It needs no hold on the ledger.
    pub(crate) fn day_sealer(&self) -> impl FnOnce() -> Result<()> + use<> {
        let sealer = self.today.as_ref().map(|today| today.chain.sealer());
        move || sealer.map_or(Ok(()), |seal| seal())
    }

    /// By day, as this process last saw them.
    pub(crate) fn days(&self) -> BTreeMap<Date, Counts> {
        let own = |date: &Date| self.today.as_ref().filter(|today| today.date == *date).map(|today| today.day.own);
        let days = self.book.days.iter().map(|(date, record)| {
            let own = record.ended.as_ref().map(|ended| ended.0).or_else(|| own(date));
            (*date, record.imported.plus(own.unwrap_or_default()))
        });
        days.collect()
    }
}
