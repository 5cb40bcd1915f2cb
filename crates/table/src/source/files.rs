//! What messages call a table and its rows, whether it is one file or many.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::error::Error;

/// A line has its file's number above so many bits.
const LINE_BITS: u32 = 40;

/// Bad input at a line of one file.
pub(super) fn error_at(path: &Path, line: u64, message: impl Display) -> Error {
    Error::input(format!("{}:{line}: {message}", path.display()))
}

/// What stands for a `line` of the file with this `number`.
pub(super) fn line_in(number: usize, line: u64) -> u64 {
    (number as u64) << LINE_BITS | line
}

#[derive(Clone, Default)]
pub(crate) struct Files {
    /// As the job has it.
    pub(crate) path: PathBuf,
    /// Empty if that is the one file.
    pub(crate) parts: Arc<[PathBuf]>,
}

impl Files {
    fn find(&self, line: u64) -> (&Path, u64) {
        (self.parts.get((line >> LINE_BITS) as usize).unwrap_or(&self.path), line & ((1 << LINE_BITS) - 1))
    }

    /// As in `bank.csv:214`.
    pub(crate) fn place(&self, line: u64) -> String {
        let (path, line) = self.find(line);
        format!("{}:{line}", path.display())
    }

    /// As in `line 214`, with the file if there are several.
    pub(crate) fn mention(&self, line: u64) -> String {
        let (path, line) = self.find(line);
        if self.parts.is_empty() { format!("line {line}") } else { format!("line {line} of {}", path.display()) }
    }

    pub(crate) fn error_at(&self, line: u64, message: impl Display) -> Error {
        let (path, line) = self.find(line);
        error_at(path, line, message)
    }
}
