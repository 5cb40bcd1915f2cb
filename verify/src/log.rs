//! One node's log, read and checked against its chain.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::chain::{Chain, PREFIX};
use crate::fault::Fault;
use crate::lines::Lines;
use crate::record::{Record, Start};

/// One node's records. Their chain is intact, and the first is a [`Start`].
#[derive(Clone, Debug)]
pub struct Log {
    pub(crate) path: PathBuf,
    pub(crate) entries: Vec<Entry>,
}

/// A record, and the line of the file that holds it.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) line: u64,
    pub(crate) record: Record,
}

impl Log {
    /// Gives `None` for a file without any record.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, Fault> {
        let unreadable = |error| format!("cannot read this log: {error}");
        let mut lines = File::open(path).and_then(Lines::new).map_err(|error| Fault::about(path, unreadable(error)))?;
        let mut chain = Chain::default();
        let mut entries = Vec::new();
        while let Some(text) =
            lines.next_record().map_err(|error| Fault::at(path, lines.number(), unreadable(error)))?
        {
            let line = lines.number();
            let record = parse(&text, entries.len() + 1, &mut chain).map_err(|what| Fault::at(path, line, what))?;
            entries.push(Entry { line, record });
        }
        let log = Self { path: path.to_owned(), entries };
        match log.entries.first() {
            None => Ok(None),
            Some(Entry { record: Record::Start(_), .. }) => Ok(Some(log)),
            Some(first) => {
                Err(log.failure().unwrap_or_else(|| log.fault(first.line, "the first record is not `start`")))
            }
        }
    }

    /// Who wrote the log, and for which run.
    pub fn start(&self) -> &Start {
        match &self.entries[0].record {
            Record::Start(start) => start,
            _ => unreachable!("`read` admits only logs that begin with `start`"),
        }
    }

    /// Every record, of all three kinds, in order.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.entries.iter().map(|entry| &entry.record)
    }

    pub(crate) fn computation(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.record.is_computation())
    }

    /// The node's own word that it gave up, and did not resume.
    pub(crate) fn failure(&self) -> Option<Fault> {
        let attempt = self.entries.rsplit(|entry| matches!(entry.record, Record::Resumed { .. })).next()?;
        attempt.iter().rev().find_map(|entry| match &entry.record {
            Record::Failed { cause } => Some(self.fault(entry.line, format!("the run failed: {cause}"))),
            _ => None,
        })
    }

    pub(crate) fn first_line(&self) -> u64 {
        self.entries[0].line
    }

    pub(crate) fn last_line(&self) -> u64 {
        self.entries[self.entries.len() - 1].line
    }

    pub(crate) fn place(&self, line: u64) -> String {
        format!("{}:{line}", self.path.display())
    }

    pub(crate) fn fault(&self, line: u64, message: impl Into<String>) -> Fault {
        Fault::at(&self.path, line, message)
    }
}

fn parse(line: &[u8], expected: usize, chain: &mut Chain) -> Result<Record, String> {
    let damaged = || format!("record {expected} is cut short or damaged. Copy the log from its node again.");
    let mut fields = line.splitn(4, |&byte| byte == b' ').map(|field| str::from_utf8(field).ok());
    let mut field = || fields.next().flatten().ok_or_else(damaged);
    let prefix = field()?;
    if prefix != PREFIX {
        return Err(format!(
            "the log format is {prefix:.24}, and this program reads {PREFIX}. If the log is newer, update cotangent."
        ));
    }
    let (number, hash, json) = (field()?, field()?, field()?);
    if number != expected.to_string() {
        let cause = match number.parse::<usize>() {
            Ok(number) if number < expected => "doubled or out of order",
            Ok(number) if number > expected => "lost or out of order",
            _ => return Err(damaged()),
        };
        return Err(format!("found record {number} where {expected} belongs: a record is {cause}"));
    }
    if chain.extend(json) != hash {
        return Err(format!(
            "record {expected} does not match its hash: it was changed or cut short, or comes from another log"
        ));
    }
    serde_json::from_str(json).map_err(|error| format!("record {expected} is not one that this program knows: {error}"))
}
