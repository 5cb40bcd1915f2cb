//! A job's `missing`: what stands for an empty cell.

use super::cell::{DOUBTFUL_WORDS, fold_category, is_among, trim};
use super::reading::Reading;
use super::rules::Rules;
use super::source::Cell;

pub(super) struct Markers<'a> {
    spellings: Vec<&'a str>,
    numbers: Vec<f64>,
    categories: Vec<String>,
    rules: Rules,
}

impl<'a> Markers<'a> {
    pub(super) fn new(missing: impl IntoIterator<Item = &'a String>, rules: Rules) -> Self {
        let spellings = Vec::from_iter(missing.into_iter().map(|marker| trim(marker)));
        let numbers = spellings.iter().filter_map(|marker| marker.parse().ok()).collect();
        let mut categories = vec![String::new(); spellings.len()];
        spellings.iter().zip(&mut categories).for_each(|(marker, category)| fold_category(marker, category));
        Self { spellings, numbers, categories, rules }
    }

    /// Empties a cell that is a marker as the job spells it. This comes first, so that a marker cannot sway a column's
    /// reading. Other spellings are found once that is known.
    #[inline(always)]
    pub(super) fn blank<'c>(&self, cell: Cell<'c>) -> Cell<'c> {
        let is_marker = match cell.number {
            Some(number) => self.numbers.contains(&number),
            None => is_among(cell.written, &self.spellings),
        };
        if is_marker { Cell::default() } else { cell }
    }

    /// The same for a stored number. A blank cell is NaN.
    pub(super) fn blank_numbers(&self, numbers: &mut [f64]) {
        for marker in &self.numbers {
            numbers.iter_mut().filter(|number| *number == marker).for_each(|number| *number = f64::NAN);
        }
    }

    /// What the markers are in a column of numbers or dates.
    pub(super) fn values(&self, reading: &Reading) -> Vec<f64> {
        // A date or a duration is held as a number of days, which a marker such as 9999 does not mean.
        let as_number = |marker: &str| marker.parse().ok().filter(|_| !reading.is_in_days());
        self.spellings.iter().filter_map(|marker| reading.value(marker).or(as_number(marker))).collect()
    }

    /// Writes the category that a cell stands for. A marker in any spelling is the empty one. A word that may or may not
    /// mean that is left for the model to decide on.
    pub(super) fn fold_category(&self, cell: &str, category: &mut String) {
        fold_category(cell, category);
        if is_among(cell, &DOUBTFUL_WORDS) && !self.rules.merges_doubtful_cells() {
            category.push_str(&cell.to_ascii_lowercase());
        } else if self.categories.contains(category) {
            category.clear();
        }
    }
}
