//! The cells of one row, as text.

use std::ops::{Index, Range};

use crate::cell::trim;

/// The cells lie in one string, which a source reuses from row to row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    text: String,
    ends: Vec<usize>,
    /// How many bytes lie between one cell and the next.
    gap: usize,
}

impl Row {
    /// Replaces the cells. `ends` says where each of them ends in `text`.
    pub(super) fn set(&mut self, text: &str, ends: &[usize], gap: usize) {
        self.gap = gap;
        text.clone_into(&mut self.text);
        ends.clone_into(&mut self.ends);
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Where a cell is in the text.
    #[inline]
    pub(super) fn span(&self, column: usize) -> Range<usize> {
        column.checked_sub(1).map_or(0, |before| self.ends[before] + self.gap)..self.ends[column]
    }

    /// Whether it holds the character that stands for bytes which are not text.
    pub(super) fn is_garbled(&self) -> bool {
        !self.text.is_ascii() && self.text.contains(char::REPLACEMENT_CHARACTER)
    }

    /// How many cells there are.
    pub(crate) fn width(&self) -> usize {
        self.ends.len()
    }

    /// The row's length, counting one separator for each cell.
    pub(super) fn bytes(&self) -> usize {
        self.text.len() + self.gap + (1 - self.gap) * self.width()
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|column| &self[column])
    }

    /// The cells that are not blank, trimmed.
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().map(trim).filter(|cell| !cell.is_empty())
    }

    /// Whether the row reaches this column, and its cell there is not blank.
    pub(crate) fn is_filled(&self, column: usize) -> bool {
        column < self.width() && !trim(&self[column]).is_empty()
    }
}

impl Index<usize> for Row {
    type Output = str;

    #[inline]
    fn index(&self, column: usize) -> &str {
        &self.text[self.span(column)]
    }
}

impl<T: AsRef<str>> FromIterator<T> for Row {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        let mut row = Self::default();
        for cell in cells {
            row.text.push_str(cell.as_ref());
            row.ends.push(row.text.len());
        }
        row
    }
}
