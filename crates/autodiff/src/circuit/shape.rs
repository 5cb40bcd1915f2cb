//! The type of a wire.

use std::fmt;

use crate::tensor::Tensor;

/// How many rows a wire has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowCount {
    Fixed(usize),
    /// One for each row of the batch. No operation mixes such rows, so a row's result is the same in any batch.
    Batch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub rows: RowCount,
    pub columns: usize,
}

impl Shape {
    pub fn fixed(rows: usize, columns: usize) -> Self {
        Self { rows: RowCount::Fixed(rows), columns }
    }

    pub fn batch(columns: usize) -> Self {
        Self { rows: RowCount::Batch, columns }
    }

    pub fn rows_in(self, batch: usize) -> usize {
        match self.rows {
            RowCount::Fixed(rows) => rows,
            RowCount::Batch => batch,
        }
    }

    pub fn values_in(self, batch: usize) -> usize {
        self.rows_in(batch).saturating_mul(self.columns)
    }

    pub fn fits(self, tensor: &Tensor, batch: usize) -> bool {
        (tensor.rows(), tensor.columns()) == (self.rows_in(batch), self.columns)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rows {
            RowCount::Fixed(rows) => write!(formatter, "{rows}×{}", self.columns),
            RowCount::Batch => write!(formatter, "batch×{}", self.columns),
        }
    }
}

/// In a circuit file, rows are a number or the word `batch`.
impl serde::Serialize for RowCount {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fixed(rows) => rows.serialize(serializer),
            Self::Batch => "batch".serialize(serializer),
        }
    }
}

impl<'de> serde::Deserialize<'de> for RowCount {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let rows = value.as_u64().map(|rows| Self::Fixed(rows as usize)).or((value == "batch").then_some(Self::Batch));
        let expected = "expected a whole number or, in a job's network, \"batch\"";
        rows.ok_or_else(|| serde::de::Error::custom(format!("its shape has {value} rows; {expected}")))
    }
}
