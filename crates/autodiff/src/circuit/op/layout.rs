//! Operations that only move values.

use std::ops::Range;

use super::rule::{Needs, Primal, Rule, fixed_rows, like, one};
use crate::circuit::{RowCount, Shape};
use crate::tensor::{Real, Tensor};

/// The most wires that one `concat` joins.
const CONCAT_LIMIT: usize = 10_000;

fn length(shape: Shape, axis: usize) -> Result<usize, Needs> {
    match axis {
        0 => fixed_rows(shape),
        1 => Ok(shape.columns),
        _ => Err(format!("`axis` 0 or 1, not {axis}")),
    }
}

fn resized(shape: Shape, axis: usize, length: usize) -> Shape {
    if axis == 0 { Shape { rows: RowCount::Fixed(length), ..shape } } else { Shape { columns: length, ..shape } }
}

/// Where a range along `axis` lies among the values of `whole`.
fn runs(whole: &Tensor, axis: usize, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let columns = whole.columns();
    let (count, unit) = if axis == 0 { (1, columns) } else { (whole.rows(), 1) };
    (0..count).map(move |row| row * columns + range.start * unit..row * columns + range.end * unit)
}

fn cut<T: Real>(whole: &Tensor, axis: usize, range: Range<usize>) -> Vec<T> {
    let mut values = Vec::new();
    runs(whole, axis, range).for_each(|run| values.extend_from_slice(&whole.values()[run]));
    values
}

fn extent(tensor: &Tensor, axis: usize) -> usize {
    [tensor.rows(), tensor.columns()][axis]
}

pub(super) struct Transpose;

impl Rule for Transpose {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        let shape = one(arguments)?;
        Ok(Shape::fixed(shape.columns, fixed_rows(shape)?))
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let x = arguments[0];
        let column = |column| x.values::<T>().iter().skip(column).step_by(x.columns()).copied();
        Tensor::from_vec(x.columns(), x.rows(), (0..x.columns()).flat_map(column).collect())
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        self.value::<T>(&[at.cotangent])
    }
}

pub(super) struct Concat(pub(super) usize);

impl Rule for Concat {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        if !(2..=CONCAT_LIMIT).contains(&arguments.len()) {
            return Err(format!("from 2 to {CONCAT_LIMIT} arguments"));
        }
        let total = arguments.iter().map(|&shape| length(shape, self.0)).sum::<Result<usize, _>>()?;
        let joined = resized(arguments[0], self.0, total);
        let alike = arguments.iter().all(|&shape| resized(shape, self.0, total) == joined);
        alike.then_some(joined).ok_or_else(|| format!("equal numbers of {}", ["columns", "rows"][self.0]))
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let (first, total) = (arguments[0], arguments.iter().map(|part| extent(part, self.0)).sum());
        if self.0 == 0 {
            let parts: Vec<&[T]> = arguments.iter().map(|part| part.values()).collect();
            return Tensor::from_vec(total, first.columns(), parts.concat());
        }
        let mut values = Vec::<T>::with_capacity(first.rows() * total);
        for row in 0..first.rows() {
            arguments.iter().for_each(|part| values.extend_from_slice(part.row(row)));
        }
        Tensor::from_vec(first.rows(), total, values)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        let (own, start) = (at.argument(port), (0..port).map(|before| extent(at.argument(before), self.0)).sum());
        like(own, cut::<T>(at.cotangent, self.0, start..start + extent(own, self.0)))
    }
}

pub(super) struct Slice(pub(super) usize, pub(super) Range<usize>);

impl Rule for Slice {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        let (shape, Range { start, end }) = (one(arguments)?, self.1.clone());
        let length = length(shape, self.0)?;
        let fits = start < end && end <= length;
        fits.then(|| resized(shape, self.0, end - start))
            .ok_or_else(|| format!("`start` < `end` ≤ {length}, not {start} and {end}"))
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let mut size = [arguments[0].rows(), arguments[0].columns()];
        size[self.0] = self.1.len();
        Tensor::from_vec(size[0], size[1], cut::<T>(arguments[0], self.0, self.1.clone()))
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        let whole = at.argument(0);
        let mut values = vec![T::ZERO; whole.rows() * whole.columns()];
        let places = runs(whole, self.0, self.1.clone()).flatten();
        places.zip(at.cotangent.values::<T>()).for_each(|(place, &g)| values[place] = g);
        like(whole, values)
    }
}
