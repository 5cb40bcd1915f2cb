//! What a file says of its table, and which of its first rows is the header, where titles may stand above that.

use super::Row;
use crate::Charset;
use crate::cell::fold_name;

/// The header is among this many first rows.
pub(crate) const FIRST_ROWS: usize = 100;

/// A row and its line.
pub(super) type NumberedRow = (u64, Row);

/// What a source knows before its rows are read.
#[derive(Clone, Default)]
pub(crate) struct Heading {
    /// The columns' names as they are written, in the source's order. A column without a name has a blank one.
    pub(crate) names: Row,
    pub(crate) line: u64,
    pub(crate) names_id: bool,
    /// The search for the header stopped after `FIRST_ROWS`, and the source may have more.
    pub(crate) is_cut: bool,
    /// Which of a workbook's sheets this is, if it has several.
    pub(crate) sheet: Option<String>,
    /// The character set of a text file, unless that is Unicode.
    pub(crate) charset: Option<Charset>,
    /// Whether the format suggests that the text `1.234` has a decimal point, as commas between cells do.
    pub(crate) favours_decimal_point: bool,
    /// A workbook stores a number apart from how it shows it.
    pub(crate) is_workbook: bool,
    /// The columns that the source itself declares to be categories.
    pub(crate) categorical: Vec<String>,
    /// About how many rows there are. Zero if that cannot be found quickly.
    pub(crate) expected_rows: usize,
    /// The files, if there may be several.
    pub(crate) parts: std::sync::Arc<[std::path::PathBuf]>,
}

/// The header among a source's first rows.
pub(super) fn find(rows: &[NumberedRow], is_cut: bool, id: Option<&str>) -> Option<Heading> {
    let usual_filled = usual_filled(rows);
    let named = id.and_then(|id| row_naming(id, rows, usual_filled));
    let (line, names) = named.or_else(|| likely_header(rows, usual_filled))?.clone();
    Some(Heading { names, line, names_id: named.is_some(), is_cut, ..Heading::default() })
}

pub(super) fn of_width(rows: &[NumberedRow], width: usize) -> impl Iterator<Item = &Row> {
    rows.iter().map(|(_, row)| row).filter(move |row| row.width() == width)
}

/// The most filled cells in a row of the commonest width.
fn usual_filled(rows: &[NumberedRow]) -> usize {
    let widths = rows.iter().map(|(_, row)| row.width());
    let commonest = widths.max_by_key(|&width| (of_width(rows, width).count(), width)).unwrap_or(0);
    of_width(rows, commonest).map(|row| row.filled().count()).max().unwrap_or(0)
}

fn mostly_filled(rows: &[NumberedRow], usual_filled: usize) -> impl Iterator<Item = &NumberedRow> {
    rows.iter().filter(move |(_, row)| row.filled().count() * 2 > usual_filled)
}

/// The first row that names the id column. A title may do so too, so mostly filled rows come first.
fn row_naming<'a>(id: &str, rows: &'a [NumberedRow], usual_filled: usize) -> Option<&'a NumberedRow> {
    let id = fold_name(id);
    mostly_filled(rows, usual_filled).chain(rows).find(|(_, row)| row.filled().any(|cell| fold_name(cell) == id))
}

fn likely_header(rows: &[NumberedRow], usual_filled: usize) -> Option<&NumberedRow> {
    // Titles and group names leave cells empty; a header leaves only a row index unnamed.
    let complete = |row: &Row| row.filled().count() + usize::from(row[0].is_empty()) >= usual_filled;
    let all_words = |row: &Row| row.filled().all(|cell| cell.parse::<f64>().is_err());
    // Above rows that have names, the header is one cell short.
    if let [first @ (_, header), (_, below), ..] = rows
        && header.filled().count() + 1 == below.width()
        && header.width() + 1 == below.width()
        && header.width() > 1
        && all_words(header)
        && !all_words(below)
    {
        return Some(first);
    }
    let worded = mostly_filled(rows, usual_filled).take(2).find(|(_, row)| complete(row) && all_words(row));
    worded.or_else(|| mostly_filled(rows, usual_filled).next())
}
