//! The cells of one column that are not bare numbers, while they are few. A column of categories or dates repeats them, so each is
//! looked at once, and the table need not be read again.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::source::Cell;
use super::survey::Survey;

/// A column's share of these is the most spellings that it keeps, each of at most so many bytes.
const IN_TABLE: usize = 1 << 20;
const IN_COLUMN: usize = 1 << 15;
const SPELLING_BYTES: usize = 100;

#[derive(Default)]
pub(super) struct Spellings {
    /// From 1, since 0 is the blank cell's.
    numbers: HashMap<Box<str>, u32, RandomState>,
    /// By number from 1: how often it came after its first time.
    repeats: Vec<usize>,
    most: usize,
    /// Some cell had no room here.
    has_overflowed: bool,
}

/// What stands for a spelling among the values until its column's reading is known: a NaN with its number inside.
fn stand_in(number: u32) -> f64 {
    f64::from_bits(f64::NAN.to_bits() | u64::from(number))
}

/// The number of the spelling that a `value` stands for, if it does.
#[inline]
pub(super) fn number_in(value: f64) -> Option<usize> {
    value.is_nan().then_some(value.to_bits() as u32 as usize)
}

impl Spellings {
    /// For one of so many `columns`.
    pub(super) fn new(columns: usize) -> Self {
        Self { most: IN_COLUMN.min(IN_TABLE / columns), ..Self::default() }
    }

    /// Has the `survey` count a cell that is no plain number, now or when this is [finished](Self::finish). Gives its value, or what
    /// stands in for that.
    pub(super) fn add(&mut self, survey: &mut Survey, line: u64, cell: &str) -> f64 {
        if cell.is_empty() {
            return f64::NAN;
        }
        if !self.has_overflowed
            && let Some(&number) = self.numbers.get(cell)
        {
            self.repeats[number as usize - 1] += 1;
            return stand_in(number);
        }
        let value = survey.add_other(line, cell);
        self.has_overflowed |= !value.is_nan() || self.repeats.len() == self.most || cell.len() > SPELLING_BYTES;
        if self.has_overflowed {
            return value;
        }
        self.repeats.push(0);
        self.numbers.insert(cell.into(), self.repeats.len() as u32);
        stand_in(self.repeats.len() as u32)
    }

    pub(super) fn finish(&self, survey: &mut Survey) {
        self.cells()
            .into_iter()
            .skip(1)
            .zip(&self.repeats)
            .for_each(|(cell, &times)| survey.repeat(cell.written, times));
    }

    /// Whether any of the column's values is a stand-in.
    pub(super) fn are_used(&self) -> bool {
        !self.repeats.is_empty()
    }

    /// Whether all of them are, but for blank cells.
    pub(super) fn are_all(&self, survey: &Survey) -> bool {
        !self.has_overflowed && !survey.has_bare_numbers()
    }

    /// By number.
    pub(super) fn cells(&self) -> Vec<Cell<'_>> {
        let mut cells = vec![Cell::default(); 1 + self.repeats.len()];
        self.numbers.iter().for_each(|(written, &number)| cells[number as usize].written = written);
        cells
    }
}
