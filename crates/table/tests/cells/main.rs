//! What cells become, through the crate's public interface.

mod doubtful;
mod formats;
mod reader;
mod rules;
mod spellings;
