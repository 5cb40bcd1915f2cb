//! Finds a file's separator and its header, by trying each separator on the first rows.

use base::error::Result;

use super::reader::RowReader;
use super::text::TextFile;
use crate::source::heading::{self, FIRST_ROWS, Heading, NumberedRow, of_width};
use crate::source::{MAX_ROW_BYTES, Row, error_at};

/// The last wins a tie: commas are common inside cells, tabs are not.
const SEPARATORS: [u8; 4] = *b"|,;\t";

/// How one file lays out its table.
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) heading: Heading,
    /// There are rows below the header, and all are as wide as it.
    is_regular: bool,
}

/// How likely a dialect is. Earlier fields count for more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    names_id: bool,
    several_columns: bool,
    rows_as_wide: usize,
}

/// The rows that may be the header.
struct FirstRows {
    rows: Vec<NumberedRow>,
    /// The last line whose first cell is not in quotes.
    last_unquoted: u64,
}

impl Dialect {
    pub(super) fn detect(file: &TextFile, id: Option<&str>) -> Result<Self> {
        let mut candidates = Vec::new();
        let mut first_error = None;
        for separator in SEPARATORS {
            match first_rows(file, separator) {
                Ok(rows) => candidates.extend(candidate(rows, separator, id)),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        // R separates by spaces unless it is told otherwise. So do the words of any title, so this is a last resort.
        if !candidates.iter().any(|(rank, _)| rank.names_id || id.is_none() && rank.several_columns) {
            let is_table = |(rank, dialect): &(Rank, Dialect)| (rank.names_id || id.is_none()) && dialect.is_regular;
            candidates.extend(first_rows(file, b' ').ok().and_then(|rows| candidate(rows, b' ', id)).filter(is_table));
        }
        let best = candidates.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, dialect)| dialect);
        let advice = format!("It needs a header among its first {FIRST_ROWS} rows, and rows below that.");
        let empty = || error_at(&file.path, 1, format!("the file is empty, or begins with notes alone. {advice}"));
        best.ok_or_else(|| first_error.unwrap_or_else(empty))
    }
}

fn first_rows(file: &TextFile, separator: u8) -> Result<FirstRows> {
    let mut reader = RowReader::open(file, separator)?;
    let mut row = Row::default();
    let (mut rows, mut bytes, mut last_unquoted) = (Vec::new(), 0, 0);
    while rows.len() < FIRST_ROWS && bytes < MAX_ROW_BYTES {
        match reader.next(&mut row) {
            Ok(Some(line)) => {
                rows.push((line, row.clone()));
                last_unquoted = if reader.began_with_quote { last_unquoted } else { line };
            }
            Err(error) if rows.is_empty() => return Err(error),
            // A later error may come from the wrong separator. If not, reading the rows reports it.
            _ => break,
        }
        bytes += row.bytes();
    }
    Ok(FirstRows { rows, last_unquoted })
}

fn is_note(row: &Row) -> bool {
    row[0].starts_with("sep=") || row[0].starts_with("# ") && row.width() == 1
}

/// The dialect that one separator gives.
fn candidate(
    FirstRows { mut rows, last_unquoted }: FirstRows,
    separator: u8,
    id: Option<&str>,
) -> Option<(Rank, Dialect)> {
    let is_cut = rows.len() == FIRST_ROWS;
    rows.retain(|(_, row)| !is_note(row));
    let mut heading = heading::find(&rows, is_cut, id)?;
    let below = Vec::from_iter(rows.iter().filter(|(line, _)| *line > heading.line).map(|(_, row)| row));
    if have_row_names(&below, heading.names.width(), separator, last_unquoted <= heading.line) {
        heading.names = [""].into_iter().chain(heading.names.cells()).collect();
    }
    let width = heading.names.width();
    let rank =
        Rank { names_id: heading.names_id, several_columns: width > 1, rows_as_wide: of_width(&rows, width).count() };
    let is_regular = !below.is_empty() && below.iter().all(|row| row.width() == width);
    // A table of ids alone reads the same with any separator.
    let separator = if rank.several_columns { separator } else { b',' };
    Some((rank, Dialect { separator, heading, is_regular }))
}

/// R's `write.table` begins each row with its name, and gives that column no place in the header. A decimal comma
/// outside quotes also makes every row too wide, so with commas the names must be both quoted and whole numbers.
fn have_row_names(rows: &[&Row], header_width: usize, separator: u8, are_quoted: bool) -> bool {
    let are_numbers = rows.iter().all(|row| row[0].parse::<u64>().is_ok());
    let look_like_names = if separator == b',' { are_numbers && are_quoted } else { are_numbers || are_quoted };
    look_like_names
        && rows.iter().all(|row| row.width() == header_width + 1)
        && rows.iter().any(|row| row.is_filled(header_width))
}
