//! Rows as a model's inputs.

use super::Tensor;

/// Rows of numbers that are read a batch at a time.
pub trait Features {
    fn rows(&self) -> usize;
    /// The given rows, each of which exists.
    fn batch(&self, rows: &[u32]) -> Tensor;
}

impl Features for Tensor {
    fn rows(&self) -> usize {
        Tensor::rows(self)
    }

    fn batch(&self, rows: &[u32]) -> Tensor {
        self.gather(rows)
    }
}
