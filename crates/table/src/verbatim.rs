//! A column that is kept as it is written, such as the label.

use super::cell::composed;
use super::ids::Strings;
use super::source::Cell;

pub(super) struct Verbatim {
    pub(super) name: String,
    /// Whether the source declares it to hold categories.
    pub(super) is_categorical: bool,
    texts: Strings,
    /// Whether the format stored a cell as a number. Its text then has a decimal point, whatever the job says.
    are_numbers: Vec<bool>,
}

impl Verbatim {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), is_categorical: false, texts: Strings::default(), are_numbers: Vec::new() }
    }

    pub(super) fn push(&mut self, cell: Cell) {
        self.texts.push(&composed(&cell.text()));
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
