//! Some rows of the columns that were asked for. A source reuses its batches, so its memory stays small.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use base::error::Result;

use super::Row;
use crate::cell::{append, trim};
use crate::number::MAX_MAGNITUDE;

/// A batch holds about so many cells, which stay in the processor's cache.
const CELLS: usize = 1 << 16;
const TEXT_BYTES: usize = 4 << 20;
/// A spreadsheet keeps 15 digits, so a whole number from this size may have lost some.
pub(crate) const INEXACT_FROM: f64 = 1e15;

/// A cell is text, or a number that its format stores as one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell<'a> {
    /// Trimmed. A number may have none.
    pub(crate) written: &'a str,
    /// Within `MAX_MAGNITUDE`, and never a negative zero.
    pub(crate) number: Option<f64>,
}

impl<'a> Cell<'a> {
    pub(crate) fn is_blank(self) -> bool {
        self.written.is_empty() && self.number.is_none()
    }

    /// As a CSV file would hold it.
    #[inline]
    pub(crate) fn text(self) -> Cow<'a, str> {
        match self.number {
            Some(number) if self.written.is_empty() => spelled(number).into(),
            _ => self.written.into(),
        }
    }
}

pub(super) fn spelled(number: f64) -> String {
    if number.is_finite() && number.abs() >= INEXACT_FROM {
        format!("{number:E}").replace('E', "E+")
    } else {
        number.to_string()
    }
}

/// One column of a batch. Threads fill neighbouring ones, so each has cache lines of its own.
#[derive(Clone, Debug, Default)]
#[repr(align(128))]
pub(super) struct Cells {
    /// Where each cell's text starts and ends: in `text`, or in the batch's own text if it was filled by rows.
    spans: Vec<[u32; 2]>,
    text: String,
    /// NaN for a cell that is not a number. Empty if the batch was filled by rows of text.
    numbers: Vec<f64>,
}

impl Cells {
    /// So many `rows` of one `text`.
    pub(super) fn repeating(text: &str, rows: usize) -> Self {
        Self { spans: vec![[0, text.len() as u32]; rows], text: text.into(), numbers: vec![f64::NAN; rows] }
    }

    #[inline]
    pub(super) fn push_blank(&mut self) {
        self.numbers.push(f64::NAN);
    }

    #[inline]
    pub(super) fn push_number(&mut self, number: f64) {
        if number.abs() > MAX_MAGNITUDE {
            return self.push_text(spelled(number));
        }
        self.numbers.push(number + 0.0);
    }

    /// Adds all the `numbers` at once, unless one is not below this `limit` in size. Says whether it did.
    #[inline]
    pub(super) fn extend_below(&mut self, limit: f64, numbers: impl Iterator<Item = f64>) -> bool {
        let first = self.numbers.len();
        self.numbers.extend(numbers.map(|number| number + 0.0));
        let are_below = self.numbers[first..].iter().fold(true, |all, number| all & (number.abs() < limit));
        self.numbers.truncate(if are_below { usize::MAX } else { first });
        are_below
    }

    /// Spreads the last so many numbers over the rows whose `levels` are not 0. The others are blank.
    pub(super) fn spread(&mut self, count: usize, levels: &[i16]) {
        let first = self.numbers.len() - count;
        let mut left = count;
        self.numbers.resize(first + levels.len(), 0.0);
        let numbers = &mut self.numbers[first..];
        for (row, &level) in levels.iter().enumerate().rev() {
            left -= usize::from(level != 0);
            numbers[row] = if level != 0 { numbers[left] } else { f64::NAN };
        }
    }

    /// A number whose digits matter if it is an id or a category.
    pub(super) fn push_written_number(&mut self, digits: &str) {
        self.push_text(digits);
        let number = digits.parse::<f64>().ok().filter(|number| number.abs() <= MAX_MAGNITUDE);
        *self.numbers.last_mut().expect("a cell was just added") = number.map_or(f64::NAN, |number| number + 0.0);
    }

    #[inline]
    pub(super) fn push_whole(&mut self, number: i64) {
        if (number as f64).abs() < INEXACT_FROM {
            self.numbers.push(number as f64);
        } else {
            self.push_written_number(&number.to_string());
        }
    }

    /// A source must keep a batch's text under 4 GiB.
    pub(super) fn push_text(&mut self, text: impl Display) {
        let start = self.text.len() as u32;
        write!(self.text, "{text}").expect("a string takes any text");
        self.end_text(start);
    }

    /// The same, but quicker.
    #[inline]
    pub(super) fn push_str(&mut self, text: &str) {
        let start = self.text.len() as u32;
        append(&mut self.text, text);
        self.end_text(start);
    }

    #[inline]
    fn end_text(&mut self, start: u32) {
        self.spans.resize(self.numbers.len(), [0, 0]);
        self.spans.push([start, self.text.len() as u32]);
        self.numbers.push(f64::NAN);
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.text.len()
    }
}

#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) lines: Vec<u64>,
    pub(super) columns: Vec<Cells>,
    /// Whole rows of text, since copying each of their cells would take longer than reading it.
    text: String,
}

impl Batch {
    pub(super) fn new(columns: usize) -> Self {
        Self { lines: Vec::new(), columns: vec![Cells::default(); columns], text: String::new() }
    }

    /// How many rows make it full: at most 4,096.
    pub(super) fn capacity(&self) -> usize {
        CELLS.div_ceil(self.columns.len().max(16))
    }

    pub(super) fn is_full(&self) -> bool {
        self.lines.len() >= self.capacity() || self.text.len() >= TEXT_BYTES
    }

    pub(super) fn clear(&mut self) {
        self.lines.clear();
        self.text.clear();
        for Cells { spans, text, numbers } in &mut self.columns {
            spans.clear();
            text.clear();
            numbers.clear();
        }
    }

    /// Adds the cells at these places in the row. Those past its end are blank.
    pub(super) fn push_row(&mut self, line: u64, row: &Row, places: &[usize]) {
        let first = self.text.len();
        self.lines.push(line);
        self.text.push_str(row.text());
        for (cells, &place) in self.columns.iter_mut().zip(places) {
            let span = if place < row.width() { row.span(place) } else { 0..0 };
            cells.spans.push([(first + span.start) as u32, (first + span.end) as u32]);
        }
    }

    /// `column` counts among those that were asked for.
    #[inline]
    pub(crate) fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        self.column(column)(row)
    }

    /// Each cell of a column, with its line.
    #[inline]
    pub(crate) fn cells(&self, column: usize) -> impl Iterator<Item = (u64, Cell<'_>)> {
        let cell = self.column(column);
        self.lines.iter().enumerate().map(move |(row, &line)| (line, cell(row)))
    }

    /// A column's cells, if each is a stored number or blank, which is NaN.
    pub(crate) fn numbers(&self, column: usize) -> Option<&[f64]> {
        let Cells { spans, numbers, .. } = &self.columns[column];
        spans.is_empty().then_some(numbers)
    }

    /// A column's cells, by row.
    #[inline]
    fn column<'a>(&'a self, column: usize) -> impl Fn(usize) -> Cell<'a> {
        let cells = &self.columns[column];
        let text = if cells.numbers.is_empty() { &self.text } else { &cells.text };
        let (spans, numbers, text) = (&cells.spans[..], &cells.numbers[..], &text[..]);
        #[inline(always)]
        move |row| Cell {
            written: spans.get(row).map_or("", |&[start, end]| trim(&text[start as usize..end as usize])),
            number: numbers.get(row).copied().filter(|number| !number.is_nan()),
        }
    }
}

pub(crate) type Visit<'a> = &'a mut (dyn FnMut(&mut Batch) -> Result<()> + Send);

/// Visits each batch while the next is being filled. `fill` is given an empty batch, and leaves it so at the end.
pub(super) fn read_ahead(
    columns: usize,
    mut fill: impl FnMut(&mut Batch) -> Result<()> + Send,
    visit: Visit,
) -> Result<()> {
    // Inside the pool, no thread has to be woken for each batch.
    rayon::scope(|_| {
        let (mut ready, mut next) = (Batch::new(columns), Batch::new(columns));
        fill(&mut ready)?;
        while !ready.lines.is_empty() {
            next.clear();
            let (filled, visited) = rayon::join(|| fill(&mut next), || visit(&mut ready));
            // A fault in this batch is reported before one in the next.
            visited.and(filled)?;
            std::mem::swap(&mut ready, &mut next);
        }
        Ok(())
    })
}
