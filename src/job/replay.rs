//! Holding a run's `summary.json`, `predictions.csv` and `contributions.csv` to those that its replay wrote.

use std::path::Path;

use base::error::{Error, Result};
use base::files;
use cotangent_verify::Log;
use cotangent_verify::record::Record;
use serde_json::{Map, Value};

use super::Purpose;
use super::predictions::{CONTRIBUTIONS, FILE_NAME as PREDICTIONS};
use super::summary::FILE_NAME as SUMMARY;
use crate::privacy::Draw;
use crate::runtime::{COORDINATOR_NAME, finish};

type Fields = Map<String, Value>;

/// What version 0.1.0 did not write.
const LATER_FIELDS: [&str; 3] = ["kind", "protect", "traffic"];

/// A summary from before `evaluate` has no `deciles`, nor these fields and scores.
const ANALYSIS_FIELDS: [&str; 6] = ["deciles", "positive", "reweighted", "stability", "thresholds", "importance"];
const ANALYSIS_SCORES: [&str; 6] = ["ks", "gini", "average_precision", "brier", "mae", "r2"];

/// What a run that scored rows did beside that. Its logs do not say, since its workers need not know.
pub(crate) fn purpose_of(run: &Path) -> Purpose {
    let has_reasons = |heading: &csv::StringRecord| heading.iter().any(|name| name == "reason_1");
    if files::read_json::<Fields>(&run.join(SUMMARY)).is_ok_and(|summary| summary.contains_key("scores")) {
        Purpose::Evaluate
    } else if run.join(CONTRIBUTIONS).exists()
        || csv::Reader::from_path(run.join(PREDICTIONS)).is_ok_and(|mut file| file.headers().is_ok_and(has_reasons))
    {
        Purpose::Explain
    } else {
        Purpose::Score
    }
}

/// Compares those of the files that `run` holds, and says what was found to be the same.
pub(crate) fn compare_results(run: &Path, log: &Log, replay: &Path) -> Result<Vec<String>> {
    let differs =
        |name, place| Error::failed(format!("{}{place} is not what the replay gives", run.join(name).display()));
    let mut same = Vec::new();
    if run.join(SUMMARY).exists() {
        let [stored, replayed] = [run, replay].map(|folder| files::read_json::<Fields>(&folder.join(SUMMARY)));
        let (stored, mut replayed) = (stored?, replayed?);
        let skipped = set_aside(&stored, &mut replayed, may_be_of_first_release(run, log));
        if let Some(field) =
            stored.keys().chain(replayed.keys()).find(|&field| stored.get(field) != replayed.get(field))
        {
            return Err(differs(SUMMARY, format!(": {field:?}")));
        }
        same.push(if skipped.is_empty() {
            SUMMARY.into()
        } else {
            format!("{SUMMARY}, apart from {}", skipped.join(", "))
        });
    }
    for name in [PREDICTIONS, CONTRIBUTIONS].into_iter().filter(|name| run.join(name).exists()) {
        // Lines are those of the file or frame that the run read, which the replay's table need not share.
        let has_lines = name == PREDICTIONS && ends_in_lines(&run.join(name));
        if let Some(line) = first_different_row(&run.join(name), &replay.join(name), has_lines)? {
            return Err(differs(name, format!(":{line}: this row")));
        }
        same.push(if has_lines { format!("{name}, apart from its column `line`") } else { name.into() });
    }
    Ok(same)
}

fn ends_in_lines(predictions: &Path) -> bool {
    let is_last = |heading: &csv::StringRecord| heading.iter().next_back() == Some("line");
    csv::Reader::from_path(predictions).is_ok_and(|mut file| file.headers().is_ok_and(is_last))
}

/// Later versions leave signs of themselves beside the summary.
fn may_be_of_first_release(run: &Path, log: &Log) -> bool {
    let is_later = |record: &Record| matches!(record, Record::Protected(_)) || *record == Draw::record_of_second();
    log.start().task == "train" && !log.records().any(is_later) && !finish::path(run, COORDINATOR_NAME).exists()
}

/// Gives `replayed` the stored values of what a replay cannot check, and names those.
fn set_aside(stored: &Fields, replayed: &mut Fields, may_be_old: bool) -> Vec<&'static str> {
    let mut skipped = Vec::new();
    // What an earlier version did not write cannot be wrong.
    if !stored.contains_key("deciles") {
        replayed.retain(|field, _| !ANALYSIS_FIELDS.contains(&field.as_str()));
        let scores = replayed.iter_mut().filter(|(field, _)| ["test", "validation", "alone"].contains(&field.as_str()));
        for scores in scores.filter_map(|(_, scores)| scores.as_object_mut()) {
            scores.retain(|name, _| !ANALYSIS_SCORES.contains(&name.as_str()));
        }
    }
    for (field, none) in [("invalid", Value::from(0)), ("warnings", Value::Array(Vec::new()))] {
        if !stored.contains_key(field) && replayed.get(field) == Some(&none) {
            replayed.remove(field);
        }
    }
    if may_be_old && !LATER_FIELDS.iter().any(|&field| stored.contains_key(field)) {
        replayed.retain(|field, _| !LATER_FIELDS.contains(&field.as_str()));
        // That version's summaries differ in how the leak's margin was estimated, and miss some exposed parties.
        if let (Some(then), Some(Value::Object(now))) = (stored.get("leak"), replayed.get_mut("leak")) {
            now.insert("margin".into(), then["margin"].clone());
        }
        if let (Some(Value::Array(then)), Some(Value::Array(now))) =
            (stored.get("exposed"), replayed.get_mut("exposed"))
        {
            now.retain(|party| then.contains(party));
        }
        skipped.push("the leak's margin and any exposed party that version 0.1.0 missed");
    }
    // A replay seals nothing, and may match ids by another protocol, so it cannot tell what the run cost.
    if let Some((then, now)) = stored.get("traffic").zip(replayed.get_mut("traffic")) {
        now.clone_from(then);
        skipped.push("its traffic");
    }
    // A run that an earlier version began, and this one finished without the workers, could not ask them.
    if stored.get("importance") == Some(&Value::Array(Vec::new())) {
        replayed.insert("importance".into(), Value::Array(Vec::new()));
        skipped.push("importance, which it lacks");
    }
    // The model on the coordinator's columns is optional, and may have failed on one machine only.
    let none = Value::Object(Fields::new());
    if stored.get("alone") == Some(&none) && replayed.get("alone") != Some(&none) {
        replayed.extend([("alone".into(), none), ("gain".into(), Value::Null)]);
        replayed.get_mut("folds").into_iter().for_each(|folds| folds["alone"] = Value::Null);
        skipped.push("the label holder's own model, which it lacks");
    }
    skipped
}

/// Version 0.1.0 put fewer apostrophes before the pieces of a class.
fn are_the_same(stored: &csv::ByteRecord, replayed: &csv::ByteRecord) -> bool {
    let plain = |cell: &[u8]| Vec::from_iter(cell.iter().copied().filter(|&byte| byte != b'\''));
    let is_class_respelled =
        |(then, now): (&[u8], &[u8])| then == now || then.len() < now.len() && plain(then) == plain(now);
    stored == replayed
        || stored.len() == replayed.len()
            && stored.get(0) == replayed.get(0)
            && stored.iter().zip(replayed).all(is_class_respelled)
}

/// The line of the first row that differs. Cells are compared, since versions differ in what they quote.
fn first_different_row(stored: &Path, replayed: &Path, has_lines: bool) -> Result<Option<u64>> {
    let open = |path: &Path| {
        let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_path(path);
        reader.map_err(|error| Error::reading(path, error))
    };
    let (mut readers, mut rows) = ([open(stored)?, open(replayed)?], [csv::ByteRecord::new(), csv::ByteRecord::new()]);
    loop {
        let line = readers[0].position().line();
        let mut read =
            |at: usize, path| readers[at].read_byte_record(&mut rows[at]).map_err(|error| Error::reading(path, error));
        let found = (read(0, stored)?, read(1, replayed)?);
        rows[0].truncate(rows[0].len().saturating_sub(has_lines.into()));
        match found {
            (false, false) => return Ok(None),
            (true, true) if are_the_same(&rows[0], &rows[1]) => {}
            _ => return Ok(Some(line)),
        }
    }
}
