//! What is wrong with a run, and where.

use std::fmt;
use std::path::Path;

use serde::Serialize;

pub(crate) const MIXED: &str = "Are these logs from different runs?";

/// The first thing found wrong. Displays as `file:line: what`, or `file: what` where no line is to blame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    file: String,
    line: Option<u64>,
    message: String,
    #[serde(skip)]
    input: bool,
}

impl Fault {
    pub(crate) fn at(file: &Path, line: u64, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::about(file, message) }
    }

    pub(crate) fn about(file: &Path, message: impl Into<String>) -> Self {
        Self { file: file.display().to_string(), line: None, message: message.into(), input: false }
    }

    pub(crate) fn unreadable_folder(dir: &Path, error: &std::io::Error) -> Self {
        let message = format!("cannot read this folder: {error}. Name the folder that holds a run's *.log files.");
        Self { input: true, ..Self::about(dir, message) }
    }

    /// Whether the folder itself could not be read: a wrong call rather than a failed check.
    pub fn is_input(&self) -> bool {
        self.input
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", printable(&self.file), printable(&self.message))
    }
}

impl std::error::Error for Fault {}

/// Logs come from other parties, so their text must not steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
