//! A column that is kept as it is written, such as the label.

use super::cell::composed;
use super::digits;
use super::ids::Strings;
use super::rules::Rules;
use super::source::Cell;

pub(super) struct Verbatim {
    pub(super) name: String,
    /// Whether the source declares it to hold categories.
    pub(super) is_categorical: bool,
    texts: Strings,
    /// Whether the format stored a cell as a number. Its text then has a decimal point, whatever the job says.
    are_numbers: Vec<bool>,
    rules: Rules,
}

impl Verbatim {
    pub(super) fn new(name: &str, rules: Rules) -> Self {
        Self { name: name.into(), is_categorical: false, texts: Strings::default(), are_numbers: Vec::new(), rules }
    }

    pub(super) fn push(&mut self, cell: Cell) {
        let text = cell.text();
        // A class that is a word keeps its spelling.
        let is_number = |ascii: &String| !ascii.contains(char::is_alphabetic) && !self.rules.takes_cells_as_stored();
        self.texts.push(&digits::in_ascii(&text).filter(is_number).map_or_else(|| composed(&text), Into::into));
        self.are_numbers.push(cell.number.is_some());
    }

    /// `place` is a row's place in the file.
    pub(super) fn text(&self, place: usize) -> &str {
        self.texts.get(place)
    }

    pub(super) fn cell(&self, place: usize) -> Cell<'_> {
        let written = self.text(place);
        Cell { written, number: self.are_numbers[place].then(|| written.parse().ok()).flatten() }
    }
}
