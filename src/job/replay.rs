//! Holding a run's `summary.json`, `predictions.csv` and `contributions.csv` to those that its replay wrote.

use std::path::Path;

use base::error::{Error, Result};
use base::files;
use serde_json::{Map, Value};

use super::Purpose;
use super::predictions::{CONTRIBUTIONS, FILE_NAME as PREDICTIONS};
use super::summary::FILE_NAME as SUMMARY;

type Fields = Map<String, Value>;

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

/// Whether a run scored rows with no worker.
pub(crate) fn was_alone(run: &Path) -> bool {
    files::read_json::<Fields>(&run.join(SUMMARY)).is_ok_and(|summary| summary.contains_key("unavailable"))
}

/// The part of the ids that a run scored, unless it took all.
pub(crate) fn part_of(run: &Path) -> Option<table::Part> {
    files::read_json::<Fields>(&run.join(SUMMARY)).ok()?.get("part")?.as_str()?.parse().ok()
}

/// Whether a run's figures came from a tally. Its digest is the same either way, if it trained.
pub(crate) fn is_from_sums(run: &Path) -> bool {
    files::read_json::<Fields>(&run.join(SUMMARY)).is_ok_and(|summary| summary.contains_key("from_sums"))
}

/// Compares those of the files that `run` holds, and says what was found to be the same.
pub(crate) fn compare_results(run: &Path, replay: &Path) -> Result<Vec<String>> {
    let differs =
        |name, place| Error::failed(format!("{}{place} is not what the replay gives", run.join(name).display()));
    let mut same = Vec::new();
    if run.join(SUMMARY).exists() {
        let [stored, replayed] = [run, replay].map(|folder| files::read_json::<Fields>(&folder.join(SUMMARY)));
        let (stored, mut replayed) = (stored?, replayed?);
        let skipped = set_aside(&stored, &mut replayed);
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

/// Gives `replayed` the stored values of what a replay cannot check, and names those.
fn set_aside(stored: &Fields, replayed: &mut Fields) -> Vec<&'static str> {
    let mut skipped = Vec::new();

    // A replay seals nothing, and may match ids by another protocol, so it cannot tell what the run cost.
    if let Some((then, now)) = stored.get("traffic").zip(replayed.get_mut("traffic")) {
        now.clone_from(then);
        skipped.push("its traffic");
    }

    // The model on the coordinator's columns is optional, and may have failed on one machine only.
    let none = Value::Object(Fields::new());
    if stored.get("alone") == Some(&none) && replayed.get("alone") != Some(&none) {
        replayed.extend([("alone".into(), none), ("gain".into(), Value::Null)]);
        let statuses =
            replayed.get_mut("by_status").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut());
        statuses.for_each(|status| status["alone"] = Value::Object(Fields::new()));
        replayed.get_mut("folds").into_iter().for_each(|folds| folds["alone"] = Value::Null);
        skipped.push("the label holder's own model, which it lacks");
    }
    skipped
}

/// The line of the first row that differs.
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
            (true, true) if rows[0] == rows[1] => {}
            _ => return Ok(Some(line)),
        }
    }
}
