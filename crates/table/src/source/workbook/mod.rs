//! One sheet of an .xlsx workbook, read a row at a time.

mod archive;
mod cells;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base::context::RunContext;
use base::error::{Error, Result};
use calamine::{Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use self::cells::{Rows, Value};
use super::damage::contained;
use super::heading::{self, FIRST_ROWS};
use super::{Batch, Heading, MAX_ROW_BYTES, RowSource, Visit, unpacking};
use crate::Layout;
use crate::cell::{find_name, fold_name, listed, quoted};

type Workbook = Xlsx<BufReader<File>>;

pub(super) struct Sheet {
    path: PathBuf,
    file_bytes: u64,
    workbook: Mutex<Workbook>,
    table: Candidate,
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

fn rows_of<'a>(workbook: &'a mut Workbook, sheet: &str) -> std::result::Result<Rows<'a>, XlsxError> {
    contained(move || Xlsx::worksheet_cells_reader(workbook, sheet)).map(Rows::new)
}

impl Candidate {
    /// Nothing for an empty sheet.
    fn find(workbook: &mut Workbook, sheet: &str, id: Option<&str>) -> std::result::Result<Option<Self>, XlsxError> {
        let (mut reader, mut rows, mut bytes) = (rows_of(workbook, sheet)?, Vec::new(), 0);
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

fn choose(path: &Path, workbook: &mut Workbook, layout: &Layout, context: &RunContext) -> Result<Candidate> {
    let mut candidates = Vec::new();
    for sheet in sheets_to_try(path, workbook, layout.sheet.as_deref())? {
        let candidate = Candidate::find(workbook, &sheet, layout.id.first().map(String::as_str));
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

impl Sheet {
    pub(super) fn open(path: &Path, layout: &Layout, context: &RunContext) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::reading(path, error))?;
        let file_bytes = file.metadata().map_err(|error| Error::reading(path, error))?.len();
        let opened = contained(|| archive::check(&file).and_then(|()| Xlsx::new(BufReader::new(file))));
        let mut workbook = opened.map_err(|error| unreadable(path, error))?;
        let mut table = choose(path, &mut workbook, layout, context)?;
        table.heading.sheet = (workbook.sheets_metadata().len() > 1).then(|| table.sheet.clone());
        Ok(Self { path: path.into(), file_bytes, workbook: Mutex::new(workbook), table })
    }
}

impl RowSource for Sheet {
    fn heading(&self) -> &Heading {
        &self.table.heading
    }

    fn each_batch(&self, places: &[usize], visit: Visit) -> Result<()> {
        let failed = |error| unreadable(&self.path, error);
        let mut workbook = self.workbook.lock().expect("no pass has panicked");
        let mut rows = rows_of(&mut workbook, &self.table.sheet).map_err(failed)?;
        let (mut batch, mut batch_bytes, mut unpacked) = (Batch::new(places.len()), 0, 0);
        while let Some(row) = rows.next().map_err(failed)? {
            if row.line <= self.table.heading.line {
                continue;
            }
            // A blank cell takes no room in the file, and a text that repeats is stored once.
            unpacked += (row.text_bytes + places.len()) as u64;
            unpacking::check(unpacked, self.file_bytes).map_err(|error| failed(error.into()))?;
            batch.lines.push(row.line);
            batch.columns.iter_mut().zip(places).for_each(|(cells, &place)| Value::push(row.get(place), cells));
            batch_bytes += row.text_bytes;
            if batch.is_full() || batch_bytes > MAX_ROW_BYTES {
                visit(&batch)?;
                batch.clear();
                batch_bytes = 0;
            }
        }
        visit(&batch)
    }
}
