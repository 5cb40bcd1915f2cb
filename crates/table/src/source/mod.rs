//! Where a table's rows come from. A source knows its format, and nothing of what a cell means.

mod batch;
mod csv;
mod damage;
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
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use base::error::{Error, Result};

pub(super) use self::batch::{Batch, Cell, INEXACT_FROM};
use self::csv::Csv;
use self::parquet::Parquet;
pub(super) use self::row::Row;
use self::workbook::Sheet;
use super::Layout;
use crate::version::Version;

const MAX_ROW_BYTES: usize = 16 << 20;

pub(super) type Visit<'a> = &'a mut (dyn FnMut(&Batch) -> Result<()> + Send);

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

    /// Whether the format suggests that the text `1.234` has a decimal point, as commas between cells do.
    fn favours_decimal_point(&self) -> bool;

    /// The columns that the source itself declares to be categories.
    fn categorical(&self) -> Vec<String> {
        Vec::new()
    }

    /// About how many rows there are, found quickly. Zero if that is not known.
    fn expected_rows(&self) -> Result<usize>;

    /// Visits all rows, from the first on every call. A batch has the columns at these places, in this order.
    fn each_batch(&self, places: &[usize], visit: Visit) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    PackedText,
    Parquet,
    Workbook,
}

const PLAIN: OpenBytes = |path| Ok(Box::new(File::open(path)?));
const PACKED: OpenBytes = |path| Ok(Box::new(gzip::Unpacked::new(File::open(path)?)));

impl Format {
    /// A file's first bytes say what it is, whatever its name.
    fn of(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file. Save the table as one file."));
        }
        match Self::starting(&first_bytes(PLAIN(path)?)?)? {
            Self::PackedText if Self::starting(&first_bytes(PACKED(path)?)?)? != Self::Text => {
                Err(io::Error::other("gzip holds a workbook, an archive or Parquet here, not text. Unpack it."))
            }
            format => Ok(format),
        }
    }

    fn starting(start: &[u8]) -> io::Result<Self> {
        let refusal = match start {
            [0x1f, 0x8b, ..] => return Ok(Self::PackedText),
            [b'P', b'A', b'R', b'1', 0x15, ..] => return Ok(Self::Parquet),
            [b'P', b'K', 3, 4, ..] => return Ok(Self::Workbook),
            [b'P', b'A', b'R', b'E', _, _, _, 0] => "it is encrypted Parquet. Save it without encryption.",
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                "it is an .xls workbook, or one with a password. Save it as .xlsx without a password, or as CSV."
            }
            [0, 0, ..] => "it is not text. Save the table as CSV, Parquet or .xlsx.",
            _ => return Ok(Self::Text),
        };
        Err(io::Error::other(refusal))
    }

    /// Looks for a setting that belongs to another format.
    fn check_settings(self, path: &Path, layout: &Layout) -> Result<()> {
        let (key, needed) = match self {
            Self::Parquet | Self::Workbook if layout.charset.is_some() => ("encoding", "a text file"),
            Self::Text | Self::PackedText | Self::Parquet if layout.sheet.is_some() => ("sheet", "a workbook"),
            _ => return Ok(()),
        };
        let problem = Error::input(format!("`{key}` has no effect, since this is not {needed}. Remove it."));
        match layout.version {
            Version::One => tracing::warn!("warning: {}", problem.within(path.display())),
            Version::Two => return Err(problem.within(path.display())),
        }
        Ok(())
    }
}

pub fn is_workbook(path: &Path) -> bool {
    Format::of(path).is_ok_and(|format| format == Format::Workbook)
}

pub fn is_text(path: &Path) -> bool {
    Format::of(path).is_ok_and(|format| matches!(format, Format::Text | Format::PackedText))
}

/// Chooses the source for a file. The layout's id, if it has one, helps to find the header.
pub(super) fn open(path: &Path, layout: &Layout) -> Result<Box<dyn RowSource>> {
    let format = Format::of(path).map_err(|error| Error::reading(path, error))?;
    format.check_settings(path, layout)?;
    Ok(match format {
        Format::Text => Box::new(Csv::open(path, PLAIN, layout)?),
        Format::PackedText => Box::new(Csv::open(path, PACKED, layout)?),
        Format::Parquet => Box::new(Parquet::open(path, layout)?),
        Format::Workbook => Box::new(Sheet::open(path, layout)?),
    })
}

/// Gives a file's bytes from the start, unpacked if they are packed.
type OpenBytes = fn(&Path) -> io::Result<Box<dyn Read + Send>>;

fn first_bytes(file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(8).read_to_end(&mut bytes).map(|_| bytes)
}

/// Bad input at a line of a table.
pub(super) fn error_at(path: &Path, line: u64, message: impl Display) -> Error {
    Error::input(format!("{}:{line}: {message}", path.display()))
}
