//! The ids of a table whose job gives them a form, or gives it `other_ids`.

use std::collections::HashMap;

use base::context::RunContext;
use rayon::prelude::*;

use super::cell::{is_missing, quoted};
use super::ids::{Strings, misfit_key};
use super::lines::Lines;
use super::source::Files;
use super::{IdForm, Layout};

/// So many of the ids that do not fit are shown.
const SHOWN: usize = 3;

impl Layout {
    /// Whether a row's id is just what its cells say.
    pub(super) fn has_plain_ids(&self) -> bool {
        self.id_form == IdForm::Exact && self.other_ids.is_empty()
    }

    /// Whether a row with this `id` is kept.
    pub(super) fn keeps(&self, id: &str) -> bool {
        self.part.is_none_or(|part| part.has(self.id_form.apply(id).as_deref().unwrap_or(id)))
    }

    /// What the other id at this `place` is matched by, if its `cell` fits. An id that could be taken for one of another kind
    /// is marked with its rank among such ids, so an account's number never matches a customer's.
    pub(super) fn other_id(&self, place: usize, cell: &str) -> Option<String> {
        let form = self.other_ids[place].1;
        let rank = self.other_ids[..place].iter().filter(|(_, form)| !form.is_unmistakable()).count();
        form.apply(cell).map(|id| if form.is_unmistakable() { id } else { format!("\u{1}{rank}:{id}") })
    }
}

/// A table's id cells, in the file's order.
pub(super) struct Written<'a> {
    pub(super) files: &'a Files,
    pub(super) layout: &'a Layout,
    pub(super) lines: &'a Lines,
    pub(super) context: &'a RunContext,
}

impl Written<'_> {
    fn formed(&self, cells: &Strings, form: impl Fn(&str) -> Option<String> + Sync) -> Vec<Option<String>> {
        (0..self.lines.len()).into_par_iter().map(|row| form(cells.get(row))).collect()
    }

    /// Counts some `rows` of a `column`, and shows the first. `fault` completes "ids that ...".
    fn warn(&self, column: &str, cells: &Strings, rows: &[usize], fault: &str) {
        if rows.is_empty() {
            return;
        }
        let shown = rows
            .iter()
            .take(SHOWN)
            .map(|&row| format!("{} on {}", quoted(cells.get(row)), self.files.mention(self.lines.get(row))));
        self.context.warn(format_args!(
            "{}: column {} has {} ids that {fault}, such as {}. Their rows stay, but are not matched by this column",
            self.files.path.display(),
            quoted(column),
            rows.len(),
            Vec::from_iter(shown).join(", ")
        ));
    }

    /// Each row's key: its id in its form. An id that does not fit gets a key that matches nothing, and is no other row's.
    pub(super) fn keys(&self, cells: &Strings) -> Strings {
        let form = self.layout.id_form;
        let mut keys = Strings::default();
        let mut misfits = Vec::new();
        let mut repeats = HashMap::<&str, usize>::new();
        for (row, id) in self.formed(cells, |cell| form.apply(cell)).into_iter().enumerate() {
            keys.push(&id.unwrap_or_else(|| {
                misfits.push(row);
                let number = repeats.entry(cells.get(row)).and_modify(|count| *count += 1).or_default();
                misfit_key(cells.get(row), *number)
            }));
        }
        self.warn(&self.layout.id.join("|"), cells, &misfits, &format!("are not {}", form.description()));
        keys
    }

    /// By column of `other_ids`: what each row is matched by, or an empty text. An id that several rows have, such as a
    /// household's telephone, does not say which of them is meant. It is left only to a row that has it as its `keys`.
    pub(super) fn others(&self, columns: &[Strings], keys: &Strings) -> Vec<Strings> {
        const SEVERAL: usize = usize::MAX;
        let of_column = |(place, cells)| self.formed(cells, |cell| self.layout.other_id(place, cell));
        let formed = Vec::from_iter(columns.iter().enumerate().map(of_column));
        let mut owners = HashMap::<&str, usize, foldhash::fast::RandomState>::default();
        for (row, id) in formed.iter().flat_map(|ids| ids.iter().enumerate()) {
            let Some(id) = id else { continue };
            owners.entry(id).and_modify(|owner| *owner = if *owner == row { row } else { SEVERAL }).or_insert(row);
        }
        for row in (0..self.lines.len()).filter(|_| !columns.is_empty()) {
            owners.entry(keys.get(row)).and_modify(|owner| *owner = if *owner == row { row } else { SEVERAL });
        }

        let mut all: Vec<Strings> = Vec::new();
        for ((ids, cells), (name, form)) in formed.iter().zip(columns).zip(&self.layout.other_ids) {
            let mut kept = Strings::default();
            let [mut misfits, mut shared] = [Vec::new(), Vec::new()];
            for (row, id) in ids.iter().enumerate() {
                let is_known = |id: &str| keys.get(row) == id || all.iter().any(|earlier| earlier.get(row) == id);
                let id = id.as_deref().unwrap_or("");
                match owners.get(id) {
                    None => misfits.extend((!is_missing(cells.get(row))).then_some(row)),
                    Some(&SEVERAL) if !is_known(id) => shared.push(row),
                    Some(_) => {}
                }
                kept.push(if owners.get(id) == Some(&row) && !is_known(id) { id } else { "" });
            }
            self.warn(name, cells, &misfits, &format!("are not {}", form.description()));
            self.warn(name, cells, &shared, "another row has too");
            all.push(kept);
        }
        all
    }
}
