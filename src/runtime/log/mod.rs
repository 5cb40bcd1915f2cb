//! A node's log.

mod folder;
mod writer;

pub(crate) use folder::is_false_start;
pub(super) use writer::UNDO_OR_RESTART;
pub(crate) use writer::{Log, LogPosition, RELEASE};
