//! Where a table's rows come from. A source knows its format, and nothing of what a cell means.

mod batch;
mod csv;
mod damage;
mod file;
mod files;
mod format;
mod gzip;
mod heading;
mod listing;
mod moments;
mod parquet;
mod parts;
mod repeats;
mod row;
#[cfg(test)]
mod tests;
mod unpacking;
mod workbook;

use std::path::Path;

use base::error::{Error, Result};

use self::batch::Visit;
pub(super) use self::batch::{Batch, Cell, INEXACT_FROM};
pub(super) use self::files::Files;
use self::files::error_at;
pub use self::format::{is_text, is_workbook};
pub(super) use self::heading::{FIRST_ROWS, Heading};
pub use self::listing::Listing;
pub(super) use self::parts::open;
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

pub(super) fn changed(path: &Path) -> Error {
    Error::failed("it changed while it was being read. Try again.").within(path.display())
}
