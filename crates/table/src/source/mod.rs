//! Where a table's rows come from. A source knows its format, and nothing of what a cell means.

mod batch;
mod csv;
mod damage;
mod file;
mod format;
mod gzip;
mod heading;
mod moments;
mod parquet;
mod repeats;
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
pub(super) use self::heading::{FIRST_ROWS, Heading};
pub(super) use self::row::Row;

const MAX_ROW_BYTES: usize = 16 << 20;

/// A table as rows of cells, so that one set of rules reads the cells of every format.
///
/// A line is the number by which a message points at a row. A format without lines counts its rows.
pub(super) trait RowSource: Sync {
    fn heading(&self) -> &Heading;

    /// Visits all rows, from the first on every call. A batch has the columns at these places, in this order.
    fn each_batch(&self, places: &[usize], visit: Visit) -> Result<()>;
}

/// Bad input at a line of a table.
pub(super) fn error_at(path: &Path, line: u64, message: impl Display) -> Error {
    Error::input(format!("{}:{line}: {message}", path.display()))
}
