//! Where a table's rows come from. A source knows its format, and nothing of what a cell means.

mod batch;
mod csv;
mod damage;
mod format;
mod gzip;
mod heading;
mod moments;
mod parquet;
mod row;
#[cfg(test)]
mod tests;
mod unpacking;
mod workbook;

use std::fmt::Display;
use std::path::Path;

use base::error::{Error, Result};

use self::batch::Visit;
pub(super) use self::batch::{Batch, Cell, INEXACT_FROM};
pub(super) use self::format::open;
pub use self::format::{is_text, is_workbook};
pub(super) use self::row::Row;
use super::Charset;

const MAX_ROW_BYTES: usize = 16 << 20;

/// A table as rows of cells, so that one set of rules reads the cells of every format.
///
/// A line is the number by which a message points at a row. A format without lines counts its rows.
pub(super) trait RowSource: Sync {
    /// The columns' names as they are written, in the source's order. A column without a name has a blank one.
    fn names(&self) -> &Row;

    fn header_line(&self) -> u64;

    /// How many first rows were searched for the header, if the source has more.
    fn rows_searched(&self) -> Option<usize> {
        None
    }

    /// Which of a workbook's sheets this is, if it has several.
    fn sheet(&self) -> Option<&str> {
        None
    }

    /// The character set of a text file, unless that is Unicode.
    fn charset(&self) -> Option<Charset> {
        None
    }

    /// Whether the format suggests that the text `1.234` has a decimal point, as commas between cells do.
    fn favours_decimal_point(&self) -> bool;

    /// The columns that the source itself declares to be categories.
    fn categorical(&self) -> Vec<String> {
        Vec::new()
    }

    /// About how many rows there are, found quickly. Zero if that is not known.
    fn expected_rows(&self) -> usize;

    /// Visits all rows, from the first on every call. A batch has the columns at these places, in this order.
    fn each_batch(&self, places: &[usize], visit: Visit) -> Result<()>;
}

/// Bad input at a line of a table.
pub(super) fn error_at(path: &Path, line: u64, message: impl Display) -> Error {
    Error::input(format!("{}:{line}: {message}", path.display()))
}
