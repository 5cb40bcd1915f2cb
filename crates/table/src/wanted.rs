//! Which of a file's columns are features.

use crate::Pick;
use base::error::Result;

use super::cell::{fold_name, quoted};
use super::fitted::Fitted;
use super::header::Header;
use super::reading::Reading;
use super::{Layout, Preprocessor};

/// A feature column.
pub(super) struct Wanted {
    /// In the file.
    pub(super) place: usize,
    pub(super) name: String,
    /// If training or the job fixes it.
    pub(super) reading: Option<Reading>,
}

pub(super) fn by_model(header: &Header, preprocessor: &Preprocessor) -> Result<Vec<Wanted>> {
    let mut wanted = Vec::new();
    let mut uses = vec![0; header.names.len()];
    for Fitted { name, reading, .. } in preprocessor.used() {
        let place = header.column(name)?;
        uses[place] += 1;
        wanted.push(Wanted { place, name: name.clone(), reading: Some(reading.clone()) });
    }
    // One column of the file cannot stand for two of the model whose names are alike.
    match wanted.iter().find(|column| uses[column.place] > 1 && header.names[column.place] != column.name) {
        Some(absent) => Err(header.no_such_column(&absent.name)),
        None => Ok(wanted),
    }
}

pub(super) fn by_job(header: &Header, layout: &Layout, reserved: &[usize]) -> Result<Vec<Wanted>> {
    let find = |names: &[String]| names.iter().map(|name| header.column(name)).collect::<Result<Vec<_>>>();
    let ignore = find(&layout.ignore)?;
    let categorical = find(&layout.categorical)?;
    let numeric = find(&layout.numeric)?;
    let mut wanted = Vec::new();
    for (place, name) in header.names.iter().enumerate() {
        if name.is_empty() || reserved.contains(&place) || ignore.iter().any(|&other| header.names[other] == *name) {
            continue;
        }
        let reading = match (categorical.contains(&place), numeric.contains(&place)) {
            (true, true) => {
                let message = format!("column {} is in both `categorical` and `numeric`. Choose one.", quoted(name));
                return Err(header.error(message));
            }
            (true, false) => Some(Reading::Text),
            (false, true) => Some(Reading::NUMBER),
            (false, false) => header.categorical[place].then_some(Reading::Text),
        };
        wanted.push(Wanted { place, name: name.clone(), reading });
    }
    wanted.sort_by_cached_key(|Wanted { name, .. }| (fold_name(name), name.clone()));
    match &layout.only {
        Some(picks) => only(header, wanted, picks),
        None => Ok(wanted),
    }
}

/// Those of `all` features that are among the `picks`.
fn only(header: &Header, mut all: Vec<Wanted>, picks: &[Pick]) -> Result<Vec<Wanted>> {
    let place = |pick: &Pick| {
        let found = match pick {
            Pick::Name(name) => Some(header.column(name)?).filter(|&place| all.iter().any(|it| it.place == place)),
            Pick::Number(number) => (*number as usize).checked_sub(1).and_then(|at| all.get(at)).map(|it| it.place),
        };
        found.ok_or_else(|| {
            header.error(match pick {
                Pick::Name(name) => {
                    format!("`use` lists {}, which is an id, the label or under `ignore`.", quoted(name))
                }
                Pick::Number(number) => {
                    format!("`use` lists column {number}, and the features are numbered from 1 to {}.", all.len())
                }
            })
        })
    };
    let places = picks.iter().map(place).collect::<Result<Vec<_>>>()?;
    all.retain(|column| places.contains(&column.place));
    Ok(all)
}
