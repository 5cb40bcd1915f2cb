//! The header again among the rows, as where a table's part files were joined end to end.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Once;

use base::context::RunContext;
use base::error::Result;
use foldhash::fast::RandomState;

use super::{Heading, Row, error_at};
use crate::cell::trim;

pub(super) struct RepeatedHeader {
    path: PathBuf,
    names: Vec<String>,
    known: HashSet<String, RandomState>,
    context: RunContext,
    note: Once,
}

/// A part that begins with a byte-order mark hides its first quote from the parser.
fn name(cell: &str) -> &str {
    trim(cell).trim_matches('"')
}

impl RepeatedHeader {
    pub(super) fn new(path: &Path, heading: &Heading, context: &RunContext) -> Self {
        let names = Vec::from_iter(heading.names.filled().map(|cell| String::from(name(cell))));
        Self {
            path: path.into(),
            known: names.iter().cloned().collect(),
            names,
            context: context.clone(),
            note: Once::new(),
        }
    }

    /// A quick test of a row's first filled cell, which nearly every row fails.
    #[inline]
    pub(super) fn may_start_with(&self, cell: &str) -> bool {
        self.known.contains(name(cell))
    }

    /// Whether a row is the header. It is refused if it has the same names in another order.
    pub(super) fn is(&self, line: u64, row: &Row) -> Result<bool> {
        if row.filled().map(name).eq(&self.names) {
            let note = "this row repeats the header, so it is skipped, as is any other that does.";
            self.note.call_once(|| self.context.warn(error_at(&self.path, line, note)));
            return Ok(true);
        }
        let cells = HashSet::<_, RandomState>::from_iter(row.filled().map(name));
        if cells.len() == self.known.len() && cells.iter().all(|cell| self.known.contains(*cell)) {
            let problem = "this row repeats the header, but with the columns in another order. Give every part of the table the same order.";
            return Err(error_at(&self.path, line, problem));
        }
        Ok(false)
    }
}
