//! A party's table in memory, and which of a file's columns it takes.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::Result;

use super::cell::{fold_name, is_missing, quoted};
use super::column::{Column, too_large};
use super::header::Header;
use super::ids::Ids;
use super::markers::Markers;
use super::passes::{BadCells, Passes, Places, Surveyed};
use super::preprocessor::Fitted;
use super::source::{self, Cell, RowSource, error_at};
use super::survey::{Conventions, Reading, Survey};
use super::verbatim::Verbatim;
use super::{Layout, Preprocessor, codes, id_cells};
use crate::version::Version;

/// Rows are numbered in the order of their ids.
pub struct Table {
    pub(super) path: PathBuf,
    pub(super) ids: Ids,
    /// The feature columns, by name.
    pub(super) columns: Vec<Column>,
    /// Row-major, in the file's order. NaN is a missing number.
    pub(super) values: Vec<f64>,
    /// Where each row is in `values` and `lines`.
    pub(super) order: Vec<u32>,
    /// How many columns hold values but have no name.
    pub(super) unnamed: usize,
    pub(super) missing: Vec<String>,
    lines: Vec<u64>,
    pub(super) verbatim: Vec<Verbatim>,
    pub(super) conventions: Conventions,
    pub(super) version: Version,
    /// The rows to score that have a bad cell, by their place in `values`. They ascend.
    invalid: Vec<u32>,
}

/// A feature column.
pub(super) struct Wanted {
    /// In the file.
    pub(super) place: usize,
    pub(super) name: String,
    /// If training or the job fixes it.
    pub(super) reading: Option<Reading>,
}

fn wanted_by_model(header: &Header, encoding: &Preprocessor) -> Result<Vec<Wanted>> {
    let (mut wanted, mut uses) = (Vec::new(), vec![0; header.names.len()]);
    for Fitted { name, reading, .. } in encoding.used() {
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

fn wanted_by_job(header: &Header, layout: &Layout, reserved: &[usize]) -> Result<Vec<Wanted>> {
    let find = |names: &[String]| names.iter().map(|name| header.column(name)).collect::<Result<Vec<_>>>();
    let (ignore, categorical, numeric) = (find(&layout.ignore)?, find(&layout.categorical)?, find(&layout.numeric)?);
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
            (false, true) => Some(Reading::Number { decimal: None, unit: String::new() }),
            (false, false) => header.categorical[place].then_some(Reading::Text),
        };
        wanted.push(Wanted { place, name: name.clone(), reading });
    }
    wanted.sort_by_cached_key(|Wanted { name, .. }| (fold_name(name), name.clone()));
    Ok(wanted)
}

/// Decides how to read each wanted column.
fn columns(
    path: &Path,
    wanted: Vec<Wanted>,
    surveys: &[Survey],
    conventions: &Conventions,
    markers: &Markers,
    version: Version,
) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for (Wanted { name, reading: known, .. }, survey) in wanted.into_iter().zip(surveys) {
        let reading = conventions.reading(path, &name, survey, known.as_ref())?;
        if survey.infinite > 0 && matches!(reading, Reading::Number { .. }) && version == Version::Two {
            let (path, count, name) = (path.display(), survey.infinite, quoted(&name));
            tracing::warn!("warning: {path}: column {name} is infinite in {count} rows, which count as missing.");
        }
        if survey.bare_dashes > 0 && reading.is_money() {
            let (path, count, name) = (path.display(), survey.bare_dashes, quoted(&name));
            let treatment = if version == Version::One { "A job of version 2 would read it" } else { "It is read" };
            tracing::warn!(
                "warning: {path}: column {name} has a dash among amounts of money in {count} rows. {treatment} as 0, \
                 as accountants mean it. If it stands for no value, list it under `missing`."
            );
        }
        let mut column = Column::new(name, reading, markers, version);
        column.may_have_markers = known.is_none();
        columns.push(column);
    }
    Ok(columns)
}

impl Table {
    /// Frees the columns that were kept as text, once they have been read.
    pub fn forget_text(&mut self) {
        self.verbatim = Vec::new();
    }

    /// With `stored`, only its columns are read, and each as the kind that it was in training.
    pub fn read(path: &Path, layout: &Layout, stored: Option<&Preprocessor>, _context: &RunContext) -> Result<Self> {
        let source = source::open(path, layout)?;
        Self::from_source(path, &*source, layout, stored)
    }

    /// The columns of a model, without rows.
    pub fn empty(layout: &Layout, stored: &Preprocessor) -> Self {
        let column = |fitted: &Fitted| {
            let mut column =
                Column::new(fitted.name.clone(), fitted.reading.clone(), &Markers::new(&[]), layout.version);
            column.expect(fitted);
            column
        };
        Self {
            path: PathBuf::new(),
            ids: Ids(Default::default()),
            columns: stored.used().map(column).collect(),
            values: Vec::new(),
            order: Vec::new(),
            unnamed: 0,
            missing: Vec::new(),
            lines: Vec::new(),
            verbatim: Vec::new(),
            conventions: Conventions::new(layout, true, &[]),
            version: layout.version,
            invalid: Vec::new(),
        }
    }

    /// `path` only names the table in messages.
    fn from_source(
        path: &Path,
        source: &dyn RowSource,
        layout: &Layout,
        stored: Option<&Preprocessor>,
    ) -> Result<Self> {
        let header = Header::new(path, source)?;
        let reserved = layout.id.iter().chain(&layout.verbatim).map(|name| header.column(name));
        let reserved = reserved.collect::<Result<Vec<_>>>()?;
        let (id, verbatim) = reserved.split_at(layout.id.len());
        let mut wanted = match stored {
            Some(encoding) => wanted_by_model(&header, encoding)?,
            None => wanted_by_job(&header, layout, &reserved)?,
        };
        let features = wanted.iter().map(|column| column.place).collect();
        let places = Places { features, verbatim: verbatim.into(), id: id.into() };
        header.check_unique(places.features.iter().chain(verbatim).chain(id).copied())?;

        let missing = [&layout.missing[..], stored.map_or(&[], |encoding| &encoding.missing)].concat();
        let markers = Markers::new(&missing);
        let passes = Passes { source, header: &header, places: &places, markers: &markers };
        let mut found = passes.first(&layout.id, &layout.verbatim)?;
        codes::settle(path, source, &mut wanted, &found.surveys, &markers, layout.version)?;
        let conventions = Conventions::new(layout, source.favours_decimal_point(), &found.surveys);
        let mut columns = columns(path, wanted, &found.surveys, &conventions, &markers, layout.version)?;
        for (column, fitted) in columns.iter_mut().zip(stored.into_iter().flat_map(Preprocessor::used)) {
            column.expect(fitted);
        }
        let bad_cells = match (stored, layout.version) {
            (None, _) => BadCells::RefuseInTraining,
            (Some(_), Version::One) => BadCells::RefuseInScoring,
            (Some(_), Version::Two) => BadCells::Mark,
        };
        let invalid = passes.second(&mut columns, &mut found, bad_cells)?;

        let Surveyed { lines, ids, mut verbatim, values, unnamed, .. } = found;
        for (column, &place) in verbatim.iter_mut().zip(&places.verbatim) {
            column.is_categorical = header.categorical[place];
        }
        let (order, ids) = id_cells::sorted(path, &ids, &lines, layout.version)?;
        Ok(Self {
            path: path.into(),
            ids,
            columns,
            values,
            order,
            unnamed,
            missing,
            lines,
            verbatim,
            conventions,
            version: layout.version,
            invalid,
        })
    }

    /// That of the job which read it.
    pub fn version(&self) -> Version {
        self.version
    }

    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// By row: whether it has a cell that the model cannot read. Such a cell counts as missing.
    pub fn invalid(&self) -> Vec<bool> {
        self.order.iter().map(|place| self.invalid.binary_search(place).is_ok()).collect()
    }

    /// The file and line of a row, as in `bank.csv:214`.
    pub fn place(&self, row: usize) -> String {
        format!("{}:{}", self.path.display(), self.line(row))
    }

    /// A cell of one of the layout's verbatim columns.
    pub fn text(&self, verbatim_column: &str, row: usize) -> &str {
        self.verbatim(verbatim_column).text(self.order[row] as usize)
    }

    /// Whether the file itself says that a verbatim column holds categories.
    pub fn is_categorical(&self, verbatim_column: &str) -> bool {
        self.verbatim(verbatim_column).is_categorical
    }

    fn verbatim(&self, name: &str) -> &Verbatim {
        self.verbatim.iter().find(|column| column.name == name).expect("the layout lists this column as verbatim")
    }

    /// Each row's line, and its cell in a verbatim column.
    pub(super) fn cells(&self, verbatim_column: &str) -> impl Iterator<Item = (u64, Cell<'_>)> {
        let column = self.verbatim(verbatim_column);
        (0..self.ids.len()).map(|row| (self.line(row), column.cell(self.order[row] as usize)))
    }

    /// A verbatim column in which every row must have a number.
    pub fn numbers(&self, verbatim_column: &str) -> Result<Vec<f64>> {
        let cells = || self.cells(verbatim_column);
        let mut survey = Survey::default();
        cells().for_each(|(line, cell)| _ = survey.add(line, cell));
        let number = Reading::Number { decimal: None, unit: String::new() };
        let reading = self.conventions.reading(&self.path, verbatim_column, &survey, Some(&number))?;
        let name = quoted(verbatim_column);
        let value = |(line, cell): (u64, Cell)| match reading.cell_value(cell, self.version) {
            Some(value) if !value.is_nan() => Ok(value),
            Some(_) if is_missing(cell.written) => {
                Err(error_at(&self.path, line, format!("column {name} has no value. Fill it in, or remove the row.")))
            }
            _ => {
                let cell = cell.written;
                let message =
                    format!("{} in column {name} is not a number. Correct it, or remove the row.", quoted(cell));
                Err(error_at(&self.path, line, too_large(cell, verbatim_column).unwrap_or(message)))
            }
        };
        cells().map(value).collect()
    }

    /// By row: its line in the file.
    pub fn lines(&self) -> Vec<u64> {
        (0..self.ids.len()).map(|row| self.line(row)).collect()
    }

    fn line(&self, row: usize) -> u64 {
        self.lines[self.order[row] as usize]
    }

    pub(super) fn row(&self, row: u32) -> &[f64] {
        &self.values[self.order[row as usize] as usize * self.columns.len()..][..self.columns.len()]
    }
}
