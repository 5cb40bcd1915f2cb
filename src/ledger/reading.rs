//! A ledger as someone reads it who only wants to check it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::error::Result;
use jiff::Timestamp;
use jiff::civil::Date;

use super::book::Book;
use super::chain::{Chain, damaged};
use super::day::{Day, DayEntry};
use super::entries::Counts;
use super::folder;

pub(crate) struct Reading {
    pub(crate) folder: PathBuf,
    pub(crate) book: Book,
    /// The main file's last hash. Whoever notes it can tell later that nothing before it has changed.
    pub(crate) hash: String,
    pub(crate) days: BTreeMap<Date, Counts>,
    /// The days that are over, and whose files have been moved away. Their counts stand.
    pub(crate) archived: Vec<Date>,
}

impl Reading {
    /// Checks every file of the ledger in a `folder`. `scored` is given each id that was, with its time.
    pub(crate) fn of(folder: &Path, mut scored: impl FnMut(&Book, Timestamp, &str)) -> Result<Self> {
        let mut main = Chain::open(&folder::main_file(folder), false)?;
        let mut book = Book::default();
        main.read_on(|entry| book.take_in(entry))?;
        let mut days = BTreeMap::new();
        let mut archived = Vec::new();
        for (&date, record) in &book.days {
            let path = folder::day_file(folder, date);
            let mut day = Day::default();
            match &record.ended {
                Some((counts, _)) if !path.exists() => {
                    archived.push(date);
                    day.own = *counts;
                }
                ended if record.has_file => {
                    let mut chain = Chain::open(&path, false)?;
                    chain.read_on(|entry: DayEntry| {
                        entry.scored.iter().for_each(|id| scored(&book, entry.at, id));
                        day.take_in(entry);
                    })?;
                    if ended.as_ref().is_some_and(|(_, hash)| *hash != chain.head.hex()) {
                        return Err(damaged(&path, "it is not the file that the day ended with"));
                    }
                }
                _ => {}
            }
            days.insert(date, day.own.plus(record.imported));
        }
        Ok(Self { folder: folder.into(), hash: main.head.hex(), book, days, archived })
    }
}
