//! Reindexing and fibre sum along a finite map of rows. Each is the other's pullback.

use super::rule::{Needs, Primal, Rule, below, fixed_rows, one};
use crate::circuit::Shape;
use crate::tensor::{Real, Tensor};

pub(super) struct GatherRows<'a>(pub(super) &'a [usize]);

impl Rule for GatherRows<'_> {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        let shape = one(arguments)?;
        below(self.0, fixed_rows(shape)?, "rows")?;
        Ok(Shape::fixed(self.0.len(), shape.columns))
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        arguments[0].gather(&self.0.iter().map(|&row| row as u32).collect::<Vec<_>>())
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        FibreSum(self.0, at.argument(0).rows()).value::<T>(&[at.cotangent])
    }
}

pub(super) struct FibreSum<'a>(pub(super) &'a [usize], pub(super) usize);

impl Rule for FibreSum<'_> {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        let shape = one(arguments)?;
        if fixed_rows(shape)? != self.0.len() {
            return Err(format!("one row for each of the {} entries of `rows`", self.0.len()));
        }
        below(self.0, self.1, "rows")?;
        Ok(Shape::fixed(self.1, shape.columns))
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let columns = arguments[0].columns();
        let mut sums = vec![T::ZERO; self.1 * columns];
        for (row, &target) in self.0.iter().enumerate() {
            let pairs = sums[target * columns..].iter_mut().zip(arguments[0].row::<T>(row));
            pairs.for_each(|(sum, &term)| *sum += term);
        }
        Tensor::from_vec(self.1, columns, sums)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        GatherRows(self.0).value::<T>(&[at.cotangent])
    }
}
