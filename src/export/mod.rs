//! A whole model as one JSON file, for validators who are given every shard. See docs/export.md.

mod format;
mod sums;
mod xgboost;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use base::error::{Error, Result};
use base::files::{self, Access};
use base::stop::Stop;
use serde_json::Value;

use self::format::VERSION_KEY;
pub(crate) use self::sums::PointScale;
use crate::family::plain::PlainPart;
use crate::job::WholeModel;

/// Gives what the reader of the file must know beside it.
pub(crate) fn write(folder: &Path, path: &Path, scale: PointScale, stop: &Stop) -> Result<Vec<String>> {
    check_replaceable(path)?;
    let model = WholeModel::open(folder)?;
    let (document, mut notes) = match model.parties.first() {
        Some((_, shard)) if matches!(shard.part, PlainPart::Trees(_)) => {
            xgboost::check_precision(&model).map_err(|error| error.within(folder.display()))?;
            (xgboost::document(&model).map(|document| document.to_string()), xgboost::notes(&model))
        }
        _ => (sums::document(&model, scale).map(|document| format!("{document:#}")), Vec::new()),
    };
    let damaged =
        || Error::input("its shards do not fit together. Copy them from the run again.").within(folder.display());
    files::write_atomic(path, Access::Private, (document.ok_or_else(damaged)? + "\n").as_bytes(), stop)?;
    let of_absences = "For a row that a partner lacks, give its columns as missing, and 1 in its column `coordinator.missing_from_`. Other rows have 0 there.";
    notes.extend(model.has_absences.then(|| of_absences.into()));
    Ok(notes)
}

/// Only an earlier export is replaced.
fn check_replaceable(path: &Path) -> Result<()> {
    let has_version =
        |file: Value| !file[VERSION_KEY].is_null() || !file["learner"]["attributes"][VERSION_KEY].is_null();
    // Read as a stream, a large file of another kind is given up at its first bytes.
    let is_export =
        || File::open(path).is_ok_and(|file| serde_json::from_reader(BufReader::new(file)).is_ok_and(has_version));
    if path.metadata().is_ok_and(|file| !file.is_file() || file.len() > 0 && !is_export()) {
        return Err(Error::input("it exists, and is not an export. Choose another name.").within(path.display()));
    }
    Ok(())
}
