//! The messages that explain a finished model. They follow a run's last mark, so no log or digest covers them.

use bincode::{Decode, Encode};

use super::encoding::{Bulk, List};
use super::{Message, conversation, kind};

/// The most rows in one question.
pub(crate) const QUESTION_ROWS: usize = 1 << 16;

/// What the coordinator turns to next.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Question {
    /// Answered by `Columns`.
    Columns,
    /// The requests that follow are about a sample of rows, which each party draws alike.
    Importance,
    /// They are about these aligned rows, which they number from zero.
    /// Where ids are hidden, none is named, and they are about all.
    Rows(List<u32>),
    /// After training with several partners. Answered by `Numbers`: what the worker gives for a row that it lacks.
    Blank,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Request {
    /// For trees. Answered by `SplitColumns`, if the worker shows its columns.
    SplitColumns,
    /// For linear models. Answered by `Numbers`.
    Spreads,
    /// From a worker that shows its columns. Answered by a record for each row.
    Terms,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Reply {
    /// Their names in UTF-8, if the worker has set `explain`.
    Columns(Option<List<Bulk<u8>>>),
    /// For each of its splits, the column's place among those.
    SplitColumns(List<u32>),
    /// As the bits of `f64`s.
    Numbers(Bulk<u64>),
}

impl Message for Request {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::EXPLANATION];
}

impl Message for Reply {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::EXPLANATION];
}
