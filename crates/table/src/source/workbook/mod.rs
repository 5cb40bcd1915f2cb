//! One sheet of an .xlsx workbook, read a row at a time.

mod archive;
mod cells;
mod merges;

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base::context::RunContext;
use base::error::{Error, Result};
use calamine::{Dimensions, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use self::cells::{Rows, Settings, SheetRow, Value};
use self::merges::Merges;
use super::damage::contained;
use super::file::{Cursor, OpenFile};
use super::heading::{self, FIRST_ROWS};
use super::repeats::RepeatedHeader;
use super::{Batch, Heading, MAX_ROW_BYTES, RowSource, Visit, error_at, unpacking};
use crate::Layout;
use crate::cell::{find_name, fold_name, listed, quoted};

type Workbook = Xlsx<BufReader<Cursor>>;

pub(super) struct Sheet {
    path: PathBuf,
    file_bytes: u64,
    workbook: Mutex<Workbook>,
    table: Candidate,
    settings: Settings,
    /// The merged cells below the header, from the first row down.
    merged: Vec<Dimensions>,
    repeats: RepeatedHeader,
}

/// The table that a sheet seems to hold.
struct Candidate {
    sheet: String,
    heading: Heading,
    /// It has several columns, and rows below them, unlike a cover or a page of notes.
    is_table: bool,
}

fn unreadable(path: &Path, error: XlsxError) -> Error {
    match error {
        XlsxError::Io(cause) if matches!(cause.kind(), io::ErrorKind::FileTooLarge | io::ErrorKind::Unsupported) => {
            Error::reading(path, format!("{cause}."))
        }
        cause => {
            let cause = quoted(&cause.to_string());
            Error::reading(path, format!("the workbook is damaged or cut short ({cause}). Save it again as .xlsx."))
        }
    }
}

fn rows_of<'a>(
    workbook: &'a mut Workbook,
    sheet: &str,
    settings: Settings,
) -> std::result::Result<Rows<'a>, XlsxError> {
    contained(move || Xlsx::worksheet_cells_reader(workbook, sheet)).map(|reader| Rows::new(reader, settings))
}

impl Candidate {
    /// Nothing for an empty sheet.
    fn find(
        workbook: &mut Workbook,
        sheet: &str,
        id: Option<&str>,
        settings: Settings,
    ) -> std::result::Result<Option<Self>, XlsxError> {
        let (mut reader, mut rows, mut bytes) = (rows_of(workbook, sheet, settings)?, Vec::new(), 0);
        while rows.len() < FIRST_ROWS && bytes < MAX_ROW_BYTES {
            let Some(row) = reader.next()? else { break };
            bytes += row.text_bytes;
            rows.push(row);
        }
        let width = rows.iter().map(|row| row.width()).max().unwrap_or(0);
        let rows = Vec::from_iter(rows.iter().map(|row| (row.line, row.as_text(width))));
        let Some(heading) = heading::find(&rows, rows.len() == FIRST_ROWS, id) else { return Ok(None) };
        let is_table = heading.names.filled().count() > 1 && rows.last().is_some_and(|(last, _)| *last > heading.line);
        Ok(Some(Self { sheet: sheet.into(), heading, is_table }))
    }
}

/// The sheet that the job names, or else all that a reader of the workbook sees.
fn sheets_to_try(path: &Path, workbook: &Workbook, wanted: Option<&str>) -> Result<Vec<String>> {
    let sheets = || workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let Some(wanted) = wanted else {
        return Ok(sheets()
            .filter(|sheet| sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect());
    };
    let names = || sheets().map(|sheet| sheet.name.as_str());
    let place = find_name(names().map(|name| (name, fold_name(name))), wanted);
    let found = place.and_then(|place| names().nth(place)).ok_or_else(|| {
        let problem = format!("there is no sheet {}; found {}. Correct `sheet`.", quoted(wanted), listed(names()));
        Error::input(problem).within(path.display())
    })?;
    Ok(vec![found.into()])
}

fn choose(
    path: &Path,
    workbook: &mut Workbook,
    layout: &Layout,
    settings: Settings,
    context: &RunContext,
) -> Result<Candidate> {
    let mut candidates = Vec::new();
    for sheet in sheets_to_try(path, workbook, layout.sheet.as_deref())? {
        let candidate = Candidate::find(workbook, &sheet, layout.id.first().map(String::as_str), settings);
        candidates.extend(candidate.map_err(|error| unreadable(path, error))?);
    }
    let rank = |candidate: &Candidate| (candidate.heading.names_id, candidate.is_table);
    let empty = || Error::reading(path, "the sheet is empty. It needs a header, and rows below that.");
    let best = candidates.iter().map(rank).max().ok_or_else(empty)?;
    candidates.retain(|candidate| rank(candidate) == best);
    if candidates.len() > 1 {
        let sheets = listed(candidates.iter().map(|candidate| candidate.sheet.as_str()));
        let path = path.display();
        context.warn(format_args!(
            "{path}: of the sheets {sheets}, the first is read. Set `sheet` for this party to choose."
        ));
    }
    Ok(candidates.swap_remove(0))
}

/// As a spreadsheet names it: `C7`.
fn cell_name(column: usize, line: u64) -> String {
    let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    places.fold(line.to_string(), |name, place| format!("{}{name}", char::from(b'A' + (place % 26) as u8)))
}

impl Sheet {
    pub(super) fn open(file: &OpenFile, layout: &Layout, context: &RunContext) -> Result<Self> {
        let path = &*file.path;
        let failed = |error| unreadable(path, error);
        let awaits_calculation =
            contained(|| archive::check(file).and_then(|()| archive::awaits_calculation(file))).map_err(failed)?;
        let settings = Settings { awaits_calculation, rules: layout.rules };
        let mut workbook = contained(|| Xlsx::new(BufReader::new(file.read_from(0)))).map_err(failed)?;
        let mut table = choose(path, &mut workbook, layout, settings, context)?;
        table.heading.sheet = (workbook.sheets_metadata().len() > 1).then(|| table.sheet.clone());
        table.heading.is_workbook = true;

        let mut merged = contained(|| workbook.merge_cells_by_sheet_name(&table.sheet)).map_err(failed)?;
        merged.retain(|region| u64::from(region.start.0) >= table.heading.line);
        merged.sort_by_key(|region| region.start);
        if layout.rules.takes_cells_as_stored() && !std::mem::take(&mut merged).is_empty() {
            context.warn(format_args!(
                "{}: this model takes a merged cell for empty in all its places but the first. Fill them in, or train \
                 a model afresh, which reads them all.",
                path.display()
            ));
        }
        let repeats = RepeatedHeader::new(path, &table.heading, context);
        Ok(Self {
            path: path.into(),
            file_bytes: file.bytes,
            workbook: Mutex::new(workbook),
            table,
            settings,
            merged,
            repeats,
        })
    }

    fn is_header(&self, row: &SheetRow) -> Result<bool> {
        let may_repeat = row.first_text().is_some_and(|first| self.repeats.may_start_with(first));
        Ok(row.line <= self.table.heading.line || may_repeat && self.repeats.is(row.line, &row.as_text(row.width()))?)
    }

    fn uncalculated(&self, column: usize, line: u64) -> Error {
        let (cell, name) = (cell_name(column, line), quoted(&self.table.heading.names[column]));
        let problem = format!(
            "cell {cell}, in column {name}, has a formula that was never calculated. Open the workbook in a \
             spreadsheet, have it calculate, and save it; or write values in place of formulas."
        );
        error_at(&self.path, line, problem)
    }
}

impl RowSource for Sheet {
    fn heading(&self) -> &Heading {
        &self.table.heading
    }

    fn each_batch(&self, places: &[usize], visit: Visit) -> Result<()> {
        let failed = |error| unreadable(&self.path, error);
        let mut workbook = self.workbook.lock().expect("no pass has panicked");
        let mut rows = rows_of(&mut workbook, &self.table.sheet, self.settings).map_err(failed)?;
        let (mut batch, mut batch_bytes, mut unpacked) = (Batch::new(places.len()), 0, 0);
        let mut merges = Merges::new(&self.merged);
        while let Some(row) = rows.next().map_err(failed)? {
            if self.is_header(&row)? {
                continue;
            }
            merges.reach(&row);
            let mut row_bytes = 0;
            for (cells, &place) in batch.columns.iter_mut().zip(places) {
                let value = row.get(place).or_else(|| merges.get(place));
                if matches!(value, Some(Value::Uncalculated)) && self.table.heading.names.is_filled(place) {
                    return Err(self.uncalculated(place, row.line));
                }
                // A blank cell takes no room in the file, and a text that repeats is stored once.
                row_bytes += value.map_or(0, Value::text_bytes);
                unpacking::check(unpacked + row_bytes as u64, self.file_bytes).map_err(|error| failed(error.into()))?;
                Value::push(value, cells);
            }
            unpacked += (row_bytes.max(row.text_bytes) + places.len()) as u64;
            batch.lines.push(row.line);
            batch_bytes += row_bytes;
            if batch.is_full() || batch_bytes > MAX_ROW_BYTES {
                visit(&mut batch)?;
                batch.clear();
                batch_bytes = 0;
            }
        }
        visit(&mut batch)
    }
}
