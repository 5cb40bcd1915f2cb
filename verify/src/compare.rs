//! Finds the first place where two runs, or two records, differ.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::fault::Fault;
use crate::log::Log;
use crate::run::Run;

/// Values in a message are cut to this many characters.
const SHOWN_CHARS: usize = 200;

pub(crate) fn runs(ours: &Run, theirs: &Run) -> Result<(), Fault> {
    logs(ours.coordinator(), theirs.coordinator())?;
    for log in &ours.logs()[1..] {
        logs(log, counterpart(log, theirs)?)?;
    }
    theirs.logs()[1..].iter().try_for_each(|log| counterpart(log, ours).map(drop))
}

fn counterpart<'a>(log: &Log, other: &'a Run) -> Result<&'a Log, Fault> {
    other.logs().iter().find(|theirs| theirs.path.file_name() == log.path.file_name()).ok_or_else(|| {
        let beside = other.coordinator().path.display();
        log.fault(log.first_line(), format!("the runs differ: this node has no log beside {beside}"))
    })
}

fn logs(ours: &Log, theirs: &Log) -> Result<(), Fault> {
    let unmatched = |long: &Log, line, short: &Log| {
        let end = short.place(short.last_line());
        long.fault(line, format!("the runs differ: the other log ends at {end}, without this record"))
    };
    let (mut left, mut right) = (ours.computation(), theirs.computation());
    loop {
        match (left.next(), right.next()) {
            (None, None) => return Ok(()),
            (Some(entry), None) => return Err(unmatched(ours, entry.line, theirs)),
            (None, Some(entry)) => return Err(unmatched(theirs, entry.line, ours)),
            (Some(here), Some(there)) => {
                if let Some(found) = Difference::between(&here.record, &there.record) {
                    let place = theirs.place(there.line);
                    return Err(ours.fault(here.line, format!("the runs differ: {found} at {place}")));
                }
            }
        }
    }
}

/// Displays as `PATH is X here and Y`; the caller says where the other value stands.
pub(crate) struct Difference {
    path: String,
    here: String,
    there: String,
}

impl Difference {
    pub(crate) fn between<T: Serialize>(here: &T, there: &T) -> Option<Self> {
        let value = |item| serde_json::to_value(item).expect("a record has only string keys");
        Self::find(Some(&value(here)), Some(&value(there)))
    }

    /// The JSON parser's depth limit bounds the recursion.
    fn find(here: Option<&Value>, there: Option<&Value>) -> Option<Self> {
        let within = |step: String, found: Self| Self { path: step + &found.path, ..found };
        match (here, there) {
            (Some(Value::Object(here)), Some(Value::Object(there))) => {
                // Records of two sorts differ in every field, and only the tag explains why.
                let keys: BTreeSet<_> = here.keys().chain(there.keys()).map(|key| (key != "record", key)).collect();
                keys.into_iter().find_map(|(_, key)| {
                    Self::find(here.get(key), there.get(key)).map(|found| within(format!(".{key}"), found))
                })
            }
            (Some(Value::Array(here)), Some(Value::Array(there))) => (0..here.len().max(there.len()))
                .find_map(|at| Self::find(here.get(at), there.get(at)).map(|found| within(format!("[{at}]"), found))),
            _ => {
                // By spelling, since `==` takes -0.0 for 0.0 and runs must agree to the bit.
                let [here, there] = [here, there].map(|value| value.map_or("absent".to_owned(), Value::to_string));
                (here != there).then_some(Self { path: String::new(), here, there })
            }
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [here, there] = [&self.here, &self.there].map(|text| match text.char_indices().nth(SHOWN_CHARS) {
            Some((cut, _)) => format!("{}...", &text[..cut]),
            None => text.clone(),
        });
        write!(f, "{} is {here} here and {there}", self.path.strip_prefix('.').unwrap_or(&self.path))
    }
}
