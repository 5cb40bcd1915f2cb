//! A sheet's rows, and what their cells stand for.

use std::io::{self, BufReader};

use calamine::{DataRef, ExcelDateTime, XlsxCellReader, XlsxError};
use jiff::civil::DateTime;

use crate::cell::trim;
use crate::source::batch::{Cells, spelled};
use crate::source::damage::contained;
use crate::source::file::Cursor;
use crate::source::{MAX_ROW_BYTES, Row, moments};
use crate::{Rules, duration};

/// Excel's own limit.
const MAX_COLUMNS: usize = 16_384;

#[derive(Clone)]
pub(super) enum Value {
    Number(f64),
    Text(String),
    /// A formula whose result was never stored.
    Uncalculated,
}

/// What a sheet's cells depend on, beside themselves.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// See [`super::archive::awaits_calculation`].
    pub(super) awaits_calculation: bool,
    pub(super) rules: Rules,
}

impl Value {
    /// Nothing for a blank cell. A formula gives the result that was saved with it.
    fn of(data: &DataRef, is_formula: bool, settings: Settings) -> Option<Self> {
        let may_be_stand_in = is_formula && settings.awaits_calculation;
        let text = match data {
            DataRef::Empty if is_formula => return Some(Self::Uncalculated),
            DataRef::Float(0.0) if may_be_stand_in => return Some(Self::Uncalculated),
            DataRef::DateTime(serial) if may_be_stand_in && serial.as_f64() == 0.0 => return Some(Self::Uncalculated),
            DataRef::DateTime(serial) if serial.is_duration() && !settings.rules.takes_cells_as_stored() => {
                duration::text_of_days(serial.as_f64())
            }
            DataRef::Empty => return None,
            DataRef::Float(number) => return Some(Self::Number(*number)),
            DataRef::Int(number) => return Some(Self::Number(*number as f64)),
            DataRef::DateTime(serial) => return Some(moment(serial).map_or(Self::Number(serial.as_f64()), Self::Text)),
            DataRef::SharedString(text) => text.to_string(),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
            DataRef::Bool(truth) => truth.to_string(),
            DataRef::Error(error) => error.to_string(),
        };
        (!trim(&text).is_empty()).then_some(Self::Text(text))
    }

    pub(super) fn push(value: Option<&Self>, cells: &mut Cells) {
        match value {
            Some(Self::Number(number)) => cells.push_number(*number),
            Some(Self::Text(text)) => cells.push_text(text),
            None | Some(Self::Uncalculated) => cells.push_blank(),
        }
    }

    pub(super) fn text_bytes(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }
}

/// A number in a date's format, unless it is a duration or no date has it.
fn moment(serial: &ExcelDateTime) -> Option<String> {
    const PAST_THE_YEAR_9999: f64 = 2_958_466.0;
    if serial.is_duration() || !(0.0..PAST_THE_YEAR_9999).contains(&serial.as_f64()) {
        return None;
    }
    let (year, month, day, hour, minute, second, millisecond) = serial.to_ymd_hms_milli();
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(u8::cast_signed);
    let moment =
        DateTime::new(year as i16, month, day, hour, minute, second, i32::from(millisecond) * 1_000_000).ok()?;
    Some(if serial.as_f64() < 1.0 { moment.time().to_string() } else { moments::date_and_time(moment) })
}

/// A row that is not blank.
pub(super) struct SheetRow {
    /// As the spreadsheet numbers it.
    pub(super) line: u64,
    /// The filled cells, with their columns, which ascend.
    cells: Vec<(usize, Value)>,
    pub(super) text_bytes: usize,
}

impl SheetRow {
    pub(super) fn width(&self) -> usize {
        self.cells.last().map_or(0, |(column, _)| column + 1)
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.len()
    }

    /// Its first filled cell, if that is text.
    pub(super) fn first_text(&self) -> Option<&str> {
        if let Some((_, Value::Text(text))) = self.cells.first() { Some(text) } else { None }
    }

    pub(super) fn get(&self, column: usize) -> Option<&Value> {
        self.cells.binary_search_by_key(&column, |(column, _)| *column).ok().map(|at| &self.cells[at].1)
    }

    pub(super) fn as_text(&self, width: usize) -> Row {
        let text = |column| match self.get(column) {
            Some(Value::Number(number)) => spelled(*number),
            Some(Value::Text(text)) => text.clone(),
            None | Some(Value::Uncalculated) => String::new(),
        };
        (0..width).map(text).collect()
    }

    fn push(&mut self, column: usize, value: Value) -> Result<(), XlsxError> {
        self.text_bytes += value.text_bytes();
        if self.text_bytes > MAX_ROW_BYTES {
            let problem =
                format!("row {} is over the limit of {} MiB. Shorten its cells", self.line, MAX_ROW_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem).into());
        }
        if !(self.width()..MAX_COLUMNS).contains(&column) {
            return Err(XlsxError::Unexpected("a cell is out of place"));
        }
        self.cells.push((column, value));
        Ok(())
    }
}

pub(super) struct Rows<'a> {
    reader: XlsxCellReader<'a, BufReader<Cursor>>,
    /// The row of the last cell that was read, which may have more.
    open: Option<SheetRow>,
    ended: bool,
    settings: Settings,
}

impl<'a> Rows<'a> {
    pub(super) fn new(reader: XlsxCellReader<'a, BufReader<Cursor>>, settings: Settings) -> Self {
        Self { reader, open: None, ended: false, settings }
    }

    pub(super) fn next(&mut self) -> Result<Option<SheetRow>, XlsxError> {
        while !self.ended {
            let Some(cell) = contained(|| self.reader.next_cell_with_formula_metadata())? else { break };
            let Some(value) = Value::of(&cell.value, cell.formula.is_some(), self.settings) else { continue };
            let (row, column) = cell.pos;
            let line = u64::from(row) + 1;
            let finished = self.open.take_if(|open| open.line != line);
            if finished.as_ref().is_some_and(|finished| finished.line > line) {
                return Err(XlsxError::Unexpected("its rows are out of order"));
            }
            let open = self.open.get_or_insert(SheetRow { line, cells: Vec::new(), text_bytes: 0 });
            open.push(column as usize, value)?;
            if finished.is_some() {
                return Ok(finished);
            }
        }
        self.ended = true;
        Ok(self.open.take())
    }
}
