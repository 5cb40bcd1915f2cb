//! A party's own data: reading its table, preparing its columns, and cutting them into bins.
#![allow(missing_docs, reason = "this crate serves only the workspace, and plain names need no comment")]

mod cell;
mod codes;
mod column;
mod date;
mod fingerprint;
mod fit;
mod fitted;
mod giveaway;
mod header;
mod id_cells;
mod ids;
mod layout;
mod markers;
mod number;
mod passes;
mod plain;
mod prepared;
mod preprocessor;
mod profile;
mod quantized;
mod quantizer;
mod read;
pub mod request;
mod robust;
mod rules;
mod sample;
mod source;
mod statistics;
mod survey;
#[cfg(test)]
mod tests;
mod times;
mod verbatim;
mod wanted;

pub use cell::{find_name, fold_name, is_among, listed, truth};
pub use date::DateOrder;
pub use header::{MAX_COLUMNS, Outline};
pub use ids::Ids;
pub use layout::{Charset, Layout};
pub use number::Decimal;
pub use plain::{Bin, PlainColumn, Scaling};
pub use prepared::Prepared;
pub use preprocessor::Preprocessor;
pub use profile::Profile;
pub use quantized::{Quantized, QuantizedColumn, RowOrder};
pub use quantizer::{BinOrder, NUMBER_LIMIT, NUMBER_UNIT, Quantizer, QuantizerPlan};
pub use read::Table;
pub use source::{is_text, is_workbook};
pub use times::Times;
