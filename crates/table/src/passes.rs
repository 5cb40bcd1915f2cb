//! The passes over a table's rows. The first surveys every column and keeps its bare numbers, which are most cells.
//! The second reads the columns that hold anything else, once their readings are known.

use base::context::RunContext;
use base::error::{Error, Result};
use rayon::prelude::*;

use super::column::{Column, wrong_kind};
use super::header::Header;
use super::ids::Strings;
use super::markers::Markers;
use super::rules::Rules;
use super::source::{Batch, RowSource, error_at};
use super::survey::Survey;
use super::verbatim::Verbatim;
use super::{Layout, id_cells};

const MAX_ROWS: usize = 100_000_000;
const MAX_CELLS: usize = 4_000_000_000;
/// So many invalid rows are described.
const INVALID_SHOWN: usize = 5;
/// A thread is woken only for so many cells.
const LEAST_CELLS: usize = 1 << 13;

/// Where the columns of each use are in the file.
pub(super) struct Places {
    pub(super) features: Vec<usize>,
    pub(super) verbatim: Vec<usize>,
    pub(super) id: Vec<usize>,
    pub(super) other_ids: Vec<usize>,
}

/// What the first pass finds, in the file's order.
pub(super) struct Surveyed {
    pub(super) lines: Vec<u64>,
    pub(super) ids: Strings,
    pub(super) other_ids: Vec<Strings>,
    pub(super) verbatim: Vec<Verbatim>,
    /// Of the features, and then of the verbatim columns.
    pub(super) surveys: Vec<Survey>,
    /// Row-major: what the features' surveys gave.
    pub(super) values: Vec<f64>,
    /// How many columns hold values but have no name.
    pub(super) unnamed: usize,
}

pub(super) struct Passes<'a> {
    pub(super) source: &'a dyn RowSource,
    pub(super) header: &'a Header<'a>,
    pub(super) places: &'a Places,
    pub(super) markers: &'a Markers<'a>,
    pub(super) rules: Rules,
    pub(super) context: &'a RunContext,
}

impl Passes<'_> {
    fn check_size(&self, rows: usize, line: u64) -> Result<()> {
        if rows > MAX_ROWS || rows * (self.places.features.len() + self.places.verbatim.len()) > MAX_CELLS {
            let message =
                format!("the table is over the limit of {MAX_ROWS} rows or {MAX_CELLS} values. Use a sample.");
            return Err(error_at(self.header.path, line, message));
        }
        Ok(())
    }

    fn reserve(&self, values: &mut Vec<f64>, rows: usize) -> Result<()> {
        let columns = self.places.features.len();
        let problem = format!("{rows} rows of {columns} columns do not fit in memory. Use a sample.");
        values.try_reserve(rows * columns - values.len()).map_err(|_| Error::reading(self.header.path, problem))
    }

    /// Room for all values. A table that seems too large is counted first, so that it is refused before it fills
    /// memory.
    fn room_for_values(&self) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        let expected = self.source.heading().expected_rows;
        if self.check_size(expected, 0).and_then(|()| self.reserve(&mut values, expected)).is_err() {
            let mut rows = 0;
            self.source.each_batch(&[], &mut |batch| {
                batch.lines.iter().try_for_each(|&line| {
                    rows += 1;
                    self.check_size(rows, line)
                })
            })?;
            self.reserve(&mut values, rows)?;
        }
        Ok(values)
    }

    pub(super) fn first(&self, layout: &Layout) -> Result<Surveyed> {
        let (Places { features, verbatim, id, other_ids }, markers) = (self.places, self.markers);
        let unnamed = (0..self.header.names.len()).filter(|&place| self.header.names[place].is_empty());
        let places = Vec::from_iter([features, verbatim, id, other_ids].into_iter().flatten().copied().chain(unnamed));
        let first_id = features.len() + verbatim.len();
        let id_columns = Vec::from_iter((first_id..).zip(layout.id.iter().map(String::as_str)));
        let other_columns =
            Vec::from_iter((first_id + id.len()..).zip(layout.other_ids.iter().map(|(name, _)| &name[..])));
        let mut empty_so_far = Vec::from_iter(first_id + id.len() + other_ids.len()..places.len());
        let mut found = Surveyed {
            lines: Vec::new(),
            ids: Strings::default(),
            other_ids: vec![Strings::default(); other_ids.len()],
            verbatim: layout.verbatim.iter().map(|name| Verbatim::new(name, self.rules)).collect(),
            surveys: (0..first_id).map(|_| Survey::new(self.rules)).collect(),
            values: self.room_for_values()?,
            unnamed: 0,
        };
        let (mut by_column, mut id) = (vec![Vec::new(); first_id], String::new());
        self.source.each_batch(&places, &mut |batch| {
            for (row, &line) in batch.lines.iter().enumerate() {
                self.check_size(found.lines.len() + 1, line)?;
                let others = other_columns.chunks(1).zip(&mut found.other_ids);
                for (columns, ids) in [(&id_columns[..], &mut found.ids)].into_iter().chain(others) {
                    id_cells::read(batch, row, columns, !layout.has_plain_ids(), &mut id)
                        .map_err(|message| error_at(self.header.path, line, message))?;
                    ids.push(&id);
                }
                found.lines.push(line);
            }
            for (column, kept) in (features.len()..).zip(&mut found.verbatim) {
                batch.cells(column).for_each(|(_, cell)| kept.push(cell));
            }
            let is_filled = |column: &mut usize| batch.cells(*column).any(|(_, cell)| !cell.is_blank());
            found.unnamed += empty_so_far.extract_if(.., is_filled).count();

            let work = found.surveys.par_iter_mut().zip(&mut by_column).enumerate();
            work.with_min_len(least_columns(batch)).for_each(|(column, (survey, values))| {
                // Neighbours in memory are in use on other threads, so the counting is done in a copy.
                let mut own = std::mem::take(survey);
                values.resize(batch.lines.len(), 0.0);
                for (value, (line, cell)) in values.iter_mut().zip(batch.cells(column)) {
                    *value = own.add(line, markers.blank(cell));
                }
                *survey = own;
            });
            self.reserve(&mut found.values, found.lines.len())?;
            append_rows(&by_column[..features.len()], &mut found.values);
            Ok(())
        })?;
        if found.lines.is_empty() {
            return Err(self.header.error("there are no rows below the header. Export the table again."));
        }
        Ok(found)
    }

    /// Puts right the values of those columns that their surveys could not read. A bad cell is refused in
    /// training. In scoring, the result lists the rows that have one, in order.
    pub(super) fn second(&self, columns: &mut [Column], found: &mut Surveyed, is_scoring: bool) -> Result<Vec<u32>> {
        let (width, markers, mut unread) = (columns.len(), self.markers, Vec::new());
        for (at, (column, survey)) in columns.iter_mut().zip(&found.surveys).enumerate() {
            if survey.gave_values_of(&column.reading) {
                column.blank_markers(found.values.iter_mut().skip(at).step_by(width));
            } else {
                unread.push(Reread { at, column, values: Vec::new(), bad_rows: Vec::new() });
            }
        }
        let (mut invalid, mut done) = (Vec::new(), 0);
        if unread.is_empty() {
            return Ok(invalid);
        }
        let changed =
            || Error::failed("it changed while it was being read. Try again.").within(self.header.path.display());
        let places = Vec::from_iter(unread.iter().map(|reread| self.places.features[reread.at]));
        self.source.each_batch(&places, &mut |batch| {
            if !found.lines[done..].starts_with(&batch.lines) {
                return Err(changed());
            }
            let work = unread.par_iter_mut().enumerate().with_min_len(least_columns(batch));
            work.for_each(|(place, reread)| reread.read(batch, place, markers));
            for (row, values) in found.values[done * width..].chunks_mut(width).take(batch.lines.len()).enumerate() {
                unread.iter().for_each(|reread| values[reread.at] = reread.values[row]);
            }
            for (row, place) in first_bad_cells(&unread) {
                let cell = batch.cell(row, place).text();
                let problem = || {
                    error_at(self.header.path, batch.lines[row], wrong_kind(unread[place].column, &cell, is_scoring))
                };
                if !is_scoring {
                    return Err(problem());
                }
                invalid.push((done + row) as u32);
                if invalid.len() <= INVALID_SHOWN {
                    self.context.warn(problem());
                }
            }
            done += batch.lines.len();
            Ok(())
        })?;
        if done == found.lines.len() { Ok(invalid) } else { Err(changed()) }
    }
}

/// Adds columns of one length as rows. A few rows at a time stay in the nearest cache while they are written.
fn append_rows(columns: &[Vec<f64>], values: &mut Vec<f64>) {
    const ROWS_AT_ONCE: usize = 32;
    let (rows, width) = (columns.first().map_or(0, Vec::len), columns.len());
    for first in (0..rows).step_by(ROWS_AT_ONCE) {
        let (start, count) = (values.len(), ROWS_AT_ONCE.min(rows - first));
        values.resize(start + count * width, 0.0);
        for (at, column) in columns.iter().enumerate() {
            values[start..].chunks_exact_mut(width).zip(&column[first..]).for_each(|(row, &value)| row[at] = value);
        }
    }
}

fn least_columns(batch: &Batch) -> usize {
    LEAST_CELLS.div_ceil(batch.lines.len().max(1))
}

/// A column in the second pass, with what it read from the last batch.
struct Reread<'a> {
    /// Its place among the features.
    at: usize,
    column: &'a mut Column,
    values: Vec<f64>,
    bad_rows: Vec<usize>,
}

impl Reread<'_> {
    fn read(&mut self, batch: &Batch, place: usize, markers: &Markers) {
        let mut category = String::new();
        self.values.resize(batch.lines.len(), 0.0);
        self.bad_rows.clear();
        for (row, (value, (_, cell))) in self.values.iter_mut().zip(batch.cells(place)).enumerate() {
            *value = self.column.value(cell, markers, &mut category).unwrap_or_else(|| {
                self.bad_rows.push(row);
                f64::NAN
            });
        }
    }
}

/// For each row of the batch that has bad cells, the place of the first.
fn first_bad_cells(columns: &[Reread]) -> Vec<(usize, usize)> {
    let mut cells = Vec::new();
    for (place, column) in columns.iter().enumerate() {
        cells.extend(column.bad_rows.iter().map(|&row| (row, place)));
    }
    cells.sort_unstable();
    cells.dedup_by_key(|(row, _)| *row);
    cells
}
