//! A row-major matrix of `f32` or `f64`.

use serde::{Deserialize, Serialize};

use super::{Real, kernel};

/// The floating-point type of a tensor. All the tensors of one evaluation share it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    #[default]
    F64,
}

/// Evaluates `$body` with `$T` standing for the precision's type.
macro_rules! with_precision {
    ($precision:expr, $T:ident => $body:expr) => {
        match $precision {
            $crate::tensor::Precision::F32 => {
                type $T = f32;
                $body
            }
            $crate::tensor::Precision::F64 => {
                type $T = f64;
                $body
            }
        }
    };
}
pub(crate) use with_precision;

#[derive(Clone, Debug)]
pub(crate) enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// A type that a tensor can hold. Precisions are checked where tensors enter, so a mismatch here is a bug.
pub(crate) trait Stored: Sized {
    fn wrap(values: Vec<Self>) -> Values;
    fn view(values: &Values) -> &[Self];
    fn view_mut(values: &mut Values) -> &mut [Self];
}

macro_rules! stored {
    ($type:ty, $variant:ident) => {
        impl Stored for $type {
            fn wrap(values: Vec<Self>) -> Values {
                Values::$variant(values)
            }
            fn view(values: &Values) -> &[Self] {
                let Values::$variant(values) = values else { unreachable!("mixed precisions") };
                values
            }
            fn view_mut(values: &mut Values) -> &mut [Self] {
                let Values::$variant(values) = values else { unreachable!("mixed precisions") };
                values
            }
        }
    };
}

stored!(f32, F32);
stored!(f64, F64);

/// A dense row-major matrix. Two tensors are equal when their shapes, precisions and bits are.
#[derive(Clone, Debug)]
pub struct Tensor {
    rows: usize,
    columns: usize,
    values: Values,
}

impl Tensor {
    pub(crate) fn from_vec<T: Real>(rows: usize, columns: usize, values: Vec<T>) -> Self {
        assert_eq!(values.len(), rows * columns);
        Self { rows, columns, values: T::wrap(values) }
    }

    /// Rounds each value to `precision`.
    pub(crate) fn collect(
        precision: Precision,
        rows: usize,
        columns: usize,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        with_precision!(precision, T => Self::from_vec(rows, columns, values.into_iter().map(T::from_f64).collect()))
    }

    pub(crate) fn filled(precision: Precision, rows: usize, columns: usize, value: f64) -> Self {
        with_precision!(precision, T => Self::from_vec(rows, columns, vec![T::from_f64(value); rows * columns]))
    }

    /// The same values, rounded to `precision`.
    pub fn to_precision(&self, precision: Precision) -> Self {
        Self::collect(precision, self.rows, self.columns, self.to_vec())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The floating-point type of the values.
    pub fn precision(&self) -> Precision {
        match self.values {
            Values::F32(_) => Precision::F32,
            Values::F64(_) => Precision::F64,
        }
    }

    /// The values, row by row. Widening `f32` is exact.
    pub fn to_vec(&self) -> Vec<f64> {
        with_precision!(self.precision(), T => self.values::<T>().iter().map(|value| value.to_f64()).collect())
    }

    pub(crate) fn values<T: Real>(&self) -> &[T] {
        T::view(&self.values)
    }

    pub(crate) fn values_mut<T: Real>(&mut self) -> &mut [T] {
        T::view_mut(&mut self.values)
    }

    pub(crate) fn row<T: Real>(&self, row: usize) -> &[T] {
        &self.values()[row * self.columns..][..self.columns]
    }

    pub(crate) fn is_finite(&self) -> bool {
        with_precision!(self.precision(), T => kernel::all_finite(self.values::<T>()))
    }

    /// The given rows, which may repeat. Each must exist.
    pub(crate) fn gather(&self, rows: &[u32]) -> Self {
        with_precision!(self.precision(), T => {
            let mut values = Vec::<T>::with_capacity(rows.len() * self.columns);
            rows.iter().for_each(|&row| values.extend_from_slice(self.row(row as usize)));
            Self::from_vec(rows.len(), self.columns, values)
        })
    }

    /// Adds a tensor of the same shape, in place.
    pub(crate) fn accumulate(&mut self, other: &Self) {
        with_precision!(self.precision(), T => {
            self.values_mut::<T>().iter_mut().zip(other.values::<T>()).for_each(|(sum, &term)| *sum += term);
        });
    }

    /// Appends the values as little-endian bytes.
    pub(crate) fn write_bytes(&self, bytes: &mut Vec<u8>) {
        with_precision!(self.precision(), T => {
            let start = bytes.len();
            bytes.resize(start + size_of_val(self.values::<T>()), 0);
            let (slots, _) = bytes[start..].as_chunks_mut::<{ size_of::<T>() }>();
            slots.iter_mut().zip(self.values::<T>()).for_each(|(slot, value)| *slot = value.to_le_bytes());
        });
    }

    /// Reads little-endian values, if `bytes` holds exactly as many as the shape needs.
    pub(crate) fn from_bytes(precision: Precision, rows: usize, columns: usize, bytes: &[u8]) -> Option<Self> {
        with_precision!(precision, T => {
            let (values, rest) = bytes.as_chunks::<{ size_of::<T>() }>();
            (rest.is_empty() && rows.checked_mul(columns) == Some(values.len()))
                .then(|| Self::from_vec(rows, columns, values.iter().map(|&value| T::from_le_bytes(value)).collect()))
        })
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.rows, self.columns, self.precision()) == (other.rows, other.columns, other.precision())
            && with_precision!(self.precision(), T => {
                self.values::<T>().iter().zip(other.values::<T>()).all(|(a, b)| a.to_bits() == b.to_bits())
            })
    }
}

impl Precision {
    /// The size of one value.
    pub(crate) fn bytes(self) -> usize {
        with_precision!(self, T => size_of::<T>())
    }
}
