//! How a job's `use` names one of a party's columns.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a column's name in quotes, or the number that `screen` gives it")]
pub enum Pick {
    Name(String),
    /// From 1, among the table's features in the order of their names.
    Number(u32),
}

impl fmt::Display for Pick {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
        }
    }
}
