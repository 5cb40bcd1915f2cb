//! Columns that are mostly numbers, but hold codes. Version 2 reads them as text, and version 1 only warns.

use std::collections::HashSet;
use std::path::Path;

use base::error::Result;

use super::cell::{is_missing, quoted};
use super::markers::Markers;
use super::read::Wanted;
use super::source::RowSource;
use super::survey::{Codes, Reading, Survey};
use crate::version::Version;

/// Fixes the reading of those `wanted` columns that hold codes, unless the job or the model already has.
pub(super) fn settle(
    path: &Path,
    source: &dyn RowSource,
    wanted: &mut [Wanted],
    surveys: &[Survey],
    markers: &Markers,
    version: Version,
) -> Result<()> {
    let warn = |name: &str, text: &str| tracing::warn!("warning: {}: column {} {text}.", path.display(), quoted(name));
    let mut doubtful = Vec::new();
    for (column, survey) in wanted.iter_mut().zip(surveys).filter(|(column, _)| column.reading.is_none()) {
        if version == Version::One && !survey.mostly_numbers(version) && survey.mostly_numbers(Version::Two) {
            warn(&column.name, "is read as categories. A job of version 2 would read it as numbers");
        }
        doubtful.extend(survey.codes().map(|codes| (column, codes)));
    }
    let are_few = have_few_values(
        source,
        markers,
        &Vec::from_iter(doubtful.iter().map(|(column, codes)| (column.place, *codes))),
    )?;
    for ((Wanted { name, reading, .. }, codes), is_few) in doubtful.into_iter().zip(are_few) {
        let sign = codes.sign();
        match (version, is_few) {
            (Version::Two, true) => *reading = Some(Reading::Text),
            (Version::One, true) => warn(name, &format!("{sign}. A job of version 2 would read it as categories")),
            (_, false) if codes == Codes::Padded => {
                warn(name, &format!("{sign}, but is read as numbers. List it under `categorical` or `numeric`"));
            }
            (_, false) => {}
        }
    }
    Ok(())
}

/// It takes a pass of its own, which most tables do not need.
fn have_few_values(source: &dyn RowSource, markers: &Markers, columns: &[(usize, Codes)]) -> Result<Vec<bool>> {
    let mut seen = vec![HashSet::<String>::new(); columns.len()];
    if columns.iter().any(|(_, codes)| codes.most_values().is_some()) {
        source.each_batch(&Vec::from_iter(columns.iter().map(|column| column.0)), &mut |batch| {
            for (column, (seen, (_, codes))) in seen.iter_mut().zip(columns).enumerate() {
                for cell in batch.cells(column).map(|(_, cell)| markers.blank(cell).text()) {
                    if codes.most_values().is_none_or(|most| seen.len() > most) {
                        break;
                    }
                    if !is_missing(&cell) && !seen.contains(&*cell) {
                        seen.insert(cell.into());
                    }
                }
            }
            Ok(())
        })?;
    }
    Ok(seen
        .iter()
        .zip(columns)
        .map(|(seen, (_, codes))| codes.most_values().is_none_or(|most| seen.len() <= most))
        .collect())
}
