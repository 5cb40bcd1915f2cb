//! Columns that are mostly numbers, but hold codes, and so are read as text.

use std::collections::HashSet;

use base::error::Result;

use super::cell::is_missing;
use super::passes::Passes;
use super::reading::Reading;
use super::survey::{Codes, Survey};
use super::wanted::Wanted;

/// A column that holds codes, unless it has more than `most` different values.
struct Doubtful<'a> {
    column: &'a mut Wanted,
    codes: Codes,
    most: usize,
    seen: HashSet<String>,
}

/// Fixes the reading of those `wanted` columns that hold codes, unless the job or the model already has.
pub(super) fn settle(passes: &Passes, wanted: &mut [Wanted], surveys: &[Survey]) -> Result<()> {
    let mut doubtful = Vec::new();
    for (column, survey) in wanted.iter_mut().zip(surveys).filter(|(column, _)| column.reading.is_none()) {
        let Some(codes) = survey.codes() else { continue };
        match codes.most_values() {
            Some(most) => doubtful.push(Doubtful { column, codes, most, seen: HashSet::new() }),
            None => column.reading = Some(Reading::Text),
        }
    }
    if !doubtful.is_empty() {
        gather_values(passes, &mut doubtful)?;
    }
    for Doubtful { column, codes, most, seen } in doubtful {
        if seen.len() <= most {
            column.reading = Some(Reading::Text);
        } else if codes == Codes::Padded {
            let remark =
                "has leading zeros, as codes do, but is read as numbers. List it under `categorical` or `numeric`";
            passes.header.warn(&column.name, remark, passes.context);
        }
    }
    Ok(())
}

/// This takes a pass of its own, which most tables do not need.
fn gather_values(passes: &Passes, doubtful: &mut [Doubtful]) -> Result<()> {
    let places = Vec::from_iter(doubtful.iter().map(|doubtful| doubtful.column.place));
    passes.source.each_batch(&places, &mut |batch| {
        for (column, Doubtful { most, seen, .. }) in doubtful.iter_mut().enumerate() {
            for cell in batch.cells(column).map(|(_, cell)| passes.markers.blank(cell).text()) {
                if seen.len() > *most {
                    break;
                }
                if !is_missing(&cell) && !seen.contains(&*cell) {
                    seen.insert(cell.into());
                }
            }
        }
        Ok(())
    })
}
