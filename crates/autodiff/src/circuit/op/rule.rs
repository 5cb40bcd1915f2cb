//! What an operation must define, and the checks that several share.

use crate::circuit::{RowCount, Shape};
use crate::tensor::{Real, Tensor};

/// What a pullback may read: the saved forward values, and the cotangent of the result.
pub(crate) struct Primal<'a> {
    /// By index. They are not listed, since each port of a long `concat` has a pullback of its own.
    pub(crate) arguments: &'a dyn Fn(usize) -> &'a Tensor,
    pub(crate) value: &'a Tensor,
    pub(crate) cotangent: &'a Tensor,
}

impl Primal<'_> {
    pub(super) fn argument(&self, index: usize) -> &Tensor {
        (self.arguments)(index)
    }
}

/// What an operation needs and did not get. It completes "NAME needs ...".
pub(super) type Needs = String;

pub(super) trait Rule {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs>;

    /// Refuses values outside the domain.
    fn domain<T: Real>(&self, _arguments: &[&Tensor]) -> Result<(), Needs> {
        Ok(())
    }

    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor;

    /// The contribution to the argument at `port`.
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor;
}

pub(super) fn one(arguments: &[Shape]) -> Result<Shape, Needs> {
    match *arguments {
        [only] => Ok(only),
        _ => Err("one argument".into()),
    }
}

pub(super) fn two_alike(arguments: &[Shape]) -> Result<Shape, Needs> {
    match *arguments {
        [left, right] if left == right => Ok(left),
        _ => Err("two arguments of one shape".into()),
    }
}

pub(super) fn fixed_rows(shape: Shape) -> Result<usize, Needs> {
    match shape.rows {
        RowCount::Fixed(rows) => Ok(rows),
        RowCount::Batch => Err("a fixed number of rows here, or it would mix the rows of a batch".into()),
    }
}

/// Refuses a list of `what` that has an index of `bound` or more.
pub(super) fn below(indices: &[usize], bound: usize, what: &str) -> Result<(), Needs> {
    indices
        .iter()
        .find(|&&index| index >= bound)
        .map_or(Ok(()), |index| Err(format!("`{what}` below {bound}, not {index}")))
}

/// Values laid out in the shape of another tensor.
pub(super) fn like<T: Real>(model: &Tensor, values: Vec<T>) -> Tensor {
    Tensor::from_vec(model.rows(), model.columns(), values)
}

/// Adds from the left, starting with the first term.
pub(super) fn total<T: Real>(terms: impl Iterator<Item = T>) -> T {
    terms.reduce(|sum, term| sum + term).unwrap_or(T::ZERO)
}
