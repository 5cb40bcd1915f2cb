//! A serving worker's `NAME.usage.json`, which it can bill from, and taking over the counts of the release that had no ledger.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use base::files;
use base::stop::Stop;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::book::date_of;
use super::day::{DayEntry, Tags};
use super::entries::{Counts, Event};
use super::keeping::Ledger;

const VERSION: u32 = 1;
/// That of `NAME.served`. A date and a key follow, and then a tag of an id and a count in each record.
const FIRST_LINE: &[u8] = b"cotangent-served/1\n";
const RECORD_BYTES: usize = 12;
const ENTRY_TAGS: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
struct Totals {
    version: u32,
    /// If it is not, the ledger lacks these counts.
    #[serde(default)]
    from_ledger: bool,
    days: BTreeMap<Date, Counts>,
}

/// A worker's `NAME.usage.json`.
#[derive(Clone)]
pub(crate) struct Billing {
    path: PathBuf,
    /// What it held at the start. A day never gets less, even if the worker has since been given another ledger.
    before: BTreeMap<Date, Counts>,
}

/// A torn last record is dropped. It was never served.
fn parse_served(bytes: &[u8]) -> Option<(Date, Tags)> {
    let (date, rest) = bytes.strip_prefix(FIRST_LINE)?.split_first_chunk::<10>()?;
    let (&key, records) = rest.split_first_chunk()?;
    let record = |record: &[u8; RECORD_BYTES]| {
        Some((u64::from_le_bytes(*record.first_chunk()?), u32::from_le_bytes(*record.last_chunk()?)))
    };
    let times = records.as_chunks().0.iter().map(record).collect::<Option<_>>()?;
    Some((str::from_utf8(date).ok()?.parse().ok()?, Tags { key, times }))
}

fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| Error::reading_failed(path, error)),
    }
}

fn unknown(path: &Path) -> Error {
    let problem = "it is damaged, or from a later version. Restore it, or move it away to go on without it.";
    Error::input(problem).within(path.display())
}

/// A crash between these steps counts the day's repeats twice, and loses nothing.
fn import(
    ledger: &mut Ledger,
    sha256: String,
    mut days: BTreeMap<Date, Counts>,
    served: Option<(Date, Tags)>,
) -> Result<()> {
    if let Some((date, Tags { key, times })) = served {
        // The totals may be a moment behind the list.
        let counts = days.entry(date).or_default();
        counts.served = counts.served.max(times.iter().map(|&(_, times)| u64::from(times)).sum());
        let start = jiff::tz::Offset::UTC.to_timestamp(date.into()).unwrap_or(Timestamp::MIN);
        if date >= date_of(ledger.now()) {
            ledger.record_from(start, |_, _| {
                Ok(vec![Event::Imported { sha256: String::new(), days: BTreeMap::new() }])
            })?;
            for times in times.chunks(ENTRY_TAGS) {
                let tags = Some(Tags { key, times: times.into() });
                ledger.count(|_, _| (DayEntry { tags, ..DayEntry::default() }, ()))?;
            }
            ledger.day_sealer()()?;
        }
    }
    ledger.record(|_, _| Ok(vec![Event::Imported { sha256, days }]))
}

impl Billing {
    /// Of the worker `name` in the folder `out`. Any counts there that the `ledger` lacks are moved into it.
    pub(crate) fn open(out: &Path, name: &str, ledger: &mut Ledger, stop: &Stop) -> Result<Self> {
        let [served_path, path] = ["served", "usage.json"].map(|end| out.join(format!("{name}.{end}")));
        let [served_bytes, totals_bytes] = [read_if_there(&served_path)?, read_if_there(&path)?];
        let served = served_bytes.as_deref().map(|bytes| parse_served(bytes).ok_or_else(|| unknown(&served_path)));
        let served = served.transpose()?;
        let totals = |bytes| serde_json::from_slice(bytes).ok().filter(|it: &Totals| it.version == VERSION);
        let totals = totals_bytes.as_deref().map(|bytes| totals(bytes).ok_or_else(|| unknown(&path))).transpose()?;

        let is_earlier = totals.as_ref().map_or(served.is_some(), |totals| !totals.from_ledger);
        let billing = Self { path, before: totals.map(|totals| totals.days).unwrap_or_default() };
        let sha256 = files::sha256(&[served_bytes, totals_bytes].map(Option::unwrap_or_default).concat());
        if is_earlier && !ledger.book().imports.contains(&sha256) {
            import(ledger, sha256, billing.before.clone(), served)?;
        }
        billing.write(ledger.days(), stop)?;
        let _ = std::fs::remove_file(served_path);
        Ok(billing)
    }

    /// `days` are the ledger's.
    pub(crate) fn write(&self, mut days: BTreeMap<Date, Counts>, stop: &Stop) -> Result<()> {
        for (&date, &before) in &self.before {
            days.entry(date).and_modify(|now| now.served = now.served.max(before.served)).or_insert(before);
        }
        files::write_json(&self.path, &Totals { version: VERSION, from_ledger: true, days }, stop)
    }
}
