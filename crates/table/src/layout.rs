//! What a job says about a table.

use super::{DateOrder, Decimal};
use crate::charset::Charset;
use crate::version::Version;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub version: Version,
    /// The columns that together are the id.
    pub id: Vec<String>,
    /// Required, kept as text, and never features: the label and the split.
    pub verbatim: Vec<String>,
    pub ignore: Vec<String>,
    pub categorical: Vec<String>,
    pub numeric: Vec<String>,
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    pub charset: Option<Charset>,
    pub sheet: Option<String>,
    /// What stands for a missing feature, beside the usual words.
    pub missing: Vec<String>,
}

impl Layout {
    pub fn with_id(column: &str) -> Self {
        Self { id: vec![column.into()], ..Self::default() }
    }
}
