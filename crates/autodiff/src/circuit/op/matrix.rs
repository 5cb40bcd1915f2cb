//! Operations that sum over the rows or columns of matrices, or pair them.

use super::pointwise::{copy, zip};
use super::rule::{Needs, Primal, Rule, fixed_rows, like, one, total};
use crate::circuit::{RowCount, Shape};
use crate::tensor::kernel::{self, Layout};
use crate::tensor::{Real, Tensor};

pub(super) struct Matmul;

impl Rule for Matmul {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        match *arguments {
            [a, b] if fixed_rows(b)? == a.columns => Ok(Shape { rows: a.rows, columns: b.columns }),
            _ => Err("m×k and k×n".into()),
        }
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let (a, b) = (arguments[0], arguments[1]);
        let [m, k, n] = [a.rows(), a.columns(), b.columns()];
        Tensor::from_vec(m, n, kernel::matmul::<T>(Layout::Plain, [m, k, n], a.values(), b.values()))
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        let (a, b, g) = (at.argument(0), at.argument(1), at.cotangent.values::<T>());
        let [m, k, n] = [a.rows(), a.columns(), b.columns()];
        match port {
            0 => like(a, kernel::matmul(Layout::TransposeRight, [m, n, k], g, b.values())),
            _ => like(b, kernel::matmul(Layout::TransposeLeft, [k, m, n], a.values(), g)),
        }
    }
}

fn matrix_and_row(arguments: &[Shape]) -> Result<Shape, Needs> {
    match *arguments {
        [x, row] if row.rows == RowCount::Fixed(1) && row.columns == x.columns => Ok(x),
        _ => Err("m×n and 1×n".into()),
    }
}

fn with_row<T: Real>(x: &Tensor, row: &Tensor, function: impl Fn(T, T) -> T) -> Tensor {
    Tensor::build(
        x.rows(),
        x.columns(),
        #[inline(always)]
        |results| {
            for (results, line) in results.chunks_exact_mut(x.columns()).zip(x.values().chunks_exact(x.columns())) {
                for (result, (&x, &r)) in results.iter_mut().zip(line.iter().zip(row.values())) {
                    *result = function(x, r);
                }
            }
        },
    )
}

/// Adds the rows from the top.
fn column_sums<T: Real>(x: &Tensor) -> Tensor {
    Tensor::build(
        1,
        x.columns(),
        #[inline(always)]
        |sums| {
            sums.copy_from_slice(x.row::<T>(0));
            for line in x.values::<T>().chunks_exact(x.columns()).skip(1) {
                for (sum, &term) in sums.iter_mut().zip(line) {
                    *sum += term;
                }
            }
        },
    )
}

pub(super) struct AddRow;

impl Rule for AddRow {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        matrix_and_row(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        with_row::<T>(arguments[0], arguments[1], |x, r| x + r)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        if port == 0 { copy::<T>(at.cotangent) } else { column_sums::<T>(at.cotangent) }
    }
}

pub(super) struct MulRow;

impl Rule for MulRow {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        matrix_and_row(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        with_row::<T>(arguments[0], arguments[1], |x, r| x * r)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        match port {
            0 => self.value::<T>(&[at.cotangent, at.argument(1)]),
            _ => column_sums::<T>(&zip::<T>(at.cotangent, at.argument(0), |g, x| g * x)),
        }
    }
}

pub(super) struct SquaredDistance;

impl Rule for SquaredDistance {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        match *arguments {
            [a, b] if a.columns == b.columns => Ok(Shape { rows: a.rows, columns: fixed_rows(b)? }),
            _ => Err("m×k and n×k".into()),
        }
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let (a, b) = (arguments[0], arguments[1]);
        let size = [a.rows(), a.columns(), b.rows()];
        Tensor::from_vec(a.rows(), b.rows(), kernel::squared_distance::<T>(size, a.values(), b.values()))
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        // Differences come first: expanding them into two products would cancel badly far from the origin.
        let (own, other) = (at.argument(port), at.argument(1 - port));
        let mut result = vec![T::ZERO; own.rows() * own.columns()];
        for (i, sums) in result.chunks_exact_mut(own.columns()).enumerate() {
            for j in 0..other.rows() {
                let g = if port == 0 { at.cotangent.row::<T>(i)[j] } else { at.cotangent.row::<T>(j)[i] };
                for ((sum, &x), &y) in sums.iter_mut().zip(own.row::<T>(i)).zip(other.row::<T>(j)) {
                    *sum += (g + g) * (x - y);
                }
            }
        }
        like(own, result)
    }
}

pub(super) struct Total {
    pub(super) mean: bool,
}

impl Total {
    fn divisor<T: Real>(&self, x: &Tensor) -> T {
        if self.mean { T::from_f64((x.rows() * x.columns()) as f64) } else { T::ONE }
    }
}

impl Rule for Total {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        fixed_rows(one(arguments)?).map(|_| Shape::fixed(1, 1))
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        Tensor::from_vec(
            1,
            1,
            vec![total(arguments[0].values::<T>().iter().copied()) / self.divisor::<T>(arguments[0])],
        )
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        let x = at.argument(0);
        like(x, vec![at.cotangent.values::<T>()[0] / self.divisor::<T>(x); x.rows() * x.columns()])
    }
}
