//! Drawing numbers and comparing them.

use cotangent::{Precision, Tensor};
use fastrand::Rng;

pub const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

/// For f64 laws that regroup a sum, relative to one plus the size of the expected value.
pub const TOLERANCE: f64 = 1e-11;

/// A seeded stream that draws only `u64`, so it is the same on every machine.
pub struct Draws(Rng);

impl Draws {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.0.u64(..) % count as u64) as usize
    }

    /// Uniform in [−1, 1).
    pub fn real(&mut self) -> f64 {
        (self.0.u64(..) >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }

    pub fn reals(&mut self, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.real()).collect()
    }

    pub fn tensor(&mut self, rows: usize, columns: usize) -> Tensor {
        Tensor::new(rows, columns, self.reals(rows * columns)).unwrap()
    }

    /// A map from `0..from` to `0..to`, as the list of its values.
    pub fn map(&mut self, from: usize, to: usize) -> Vec<usize> {
        (0..from).map(|_| self.below(to)).collect()
    }
}

pub fn row(values: &[f64]) -> Tensor {
    Tensor::new(1, values.len(), values.to_vec()).unwrap()
}

pub fn select_rows(tensor: &Tensor, rows: &[usize]) -> Tensor {
    let (values, columns) = (tensor.to_vec(), tensor.columns());
    let selected = rows.iter().flat_map(|row| &values[row * columns..][..columns]).copied().collect();
    Tensor::new(rows.len(), columns, selected).unwrap()
}

pub fn in_precision(tensors: &[Tensor], precision: Precision) -> Vec<Tensor> {
    tensors.iter().map(|tensor| tensor.to_precision(precision)).collect()
}

pub fn flat(tensors: &[Tensor]) -> Vec<f64> {
    tensors.iter().flat_map(Tensor::to_vec).collect()
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    assert_eq!(left.len(), right.len());
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

#[track_caller]
pub fn assert_within(tolerance: f64, got: &[f64], want: &[f64], seed: u64) {
    assert_eq!(got.len(), want.len(), "seed {seed}");
    for (at, (got, want)) in got.iter().zip(want).enumerate() {
        assert!((got - want).abs() <= tolerance * (1.0 + want.abs()), "seed {seed}, value {at}: {got}, not {want}");
    }
}

#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], seed: u64) {
    assert_within(TOLERANCE, got, want, seed);
}
