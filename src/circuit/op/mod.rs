//! The operations. Each is a [`Rule`], which holds its type rule, its value and its pullback side by side.

mod matrix;
mod pointwise;
mod softmax;

use super::{Rows, Shape, Tape, Wire};
use crate::tensor::{Real, Tensor, with_precision};

/// An operation on matrices. Nothing broadcasts unless it says so, and a result that is not finite is an error.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Op {
    /// `a + b`, for two wires of one shape.
    Add,
    /// `x · by`.
    Scale {
        /// The factor.
        by: f64,
    },
    /// `exp(x)`.
    Exp,
    /// `tanh(x)`.
    Tanh,
    /// The product of m×k and k×n.
    Matmul,
    /// Adds a 1×n row to every row of m×n.
    AddRow,
    /// Multiplies every row of m×n by a 1×n row.
    MulRow,
    /// The m×n squared distances between the rows of m×k and of n×k.
    SquaredDistance,
    /// For m×n logits `z` and m×n targets `t`, the m×1 losses `−Σ t · log_softmax(z)`. Targets need not sum to one.
    SoftCrossEntropy,
}

/// Evaluates `$body` with `$name` and `$rule` bound to those of an operation. This is the table of operations.
macro_rules! with_rule {
    ($op:expr, $name:pat, $rule:ident => $body:expr) => {
        with_rule!(@table $op, $name, $rule, $body;
            Op::Add => "add", pointwise::Add;
            Op::Scale { by } => "scale", pointwise::Scale(*by);
            Op::Exp => "exp", pointwise::Exp;
            Op::Tanh => "tanh", pointwise::Tanh;
            Op::Matmul => "matmul", matrix::Matmul;
            Op::AddRow => "add_row", matrix::AddRow;
            Op::MulRow => "mul_row", matrix::MulRow;
            Op::SquaredDistance => "squared_distance", matrix::SquaredDistance;
            Op::SoftCrossEntropy => "soft_cross_entropy", softmax::SoftCrossEntropy;
        )
    };
    (@table $op:expr, $name:pat, $rule:ident, $body:expr; $($pattern:pat => $label:literal, $make:expr;)*) => {
        match $op {
            $($pattern => {
                let ($name, $rule) = ($label, $make);
                $body
            })*
        }
    };
}

/// What a pullback may read: the saved forward values, and the cotangent of the result.
pub(super) struct Primal<'a> {
    pub(super) tape: &'a Tape,
    pub(super) arguments: &'a [Wire],
    pub(super) value: &'a Tensor,
    pub(super) cotangent: &'a Tensor,
}

impl Primal<'_> {
    fn argument(&self, index: usize) -> &Tensor {
        self.tape.value(self.arguments[index])
    }
}

/// What an operation needs and did not get. It completes "NAME needs ...".
type Needs = String;

trait Rule {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs>;

    /// Refuses values outside the domain. The reason must not quote them, since peers hear it.
    fn domain<T: Real>(&self, _arguments: &[&Tensor]) -> Result<(), Needs> {
        Ok(())
    }

    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor;

    /// The contribution to the argument at `port`.
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor;
}

impl Op {
    pub(super) fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        with_rule!(self, name, rule => rule.shape(arguments).map_err(|needs| {
            let got: Vec<String> = arguments.iter().take(8).map(Shape::to_string).collect();
            let got = if got.is_empty() { "no arguments".to_owned() } else { got.join(", ") };
            format!("{name} needs {needs}; it got {got}")
        }))
    }

    pub(super) fn value(&self, arguments: &[&Tensor]) -> Result<Tensor, String> {
        with_rule!(self, name, rule => with_precision!(arguments[0].precision(), T => {
            rule.domain::<T>(arguments).map_err(|needs| format!("{name} needs {needs}"))?;
            Ok(rule.value::<T>(arguments))
        }))
    }

    pub(super) fn pullback(&self, at: &Primal<'_>, port: usize) -> Tensor {
        with_rule!(self, _, rule => with_precision!(at.value.precision(), T => rule.pullback::<T>(at, port)))
    }
}

fn one(arguments: &[Shape]) -> Result<Shape, Needs> {
    match *arguments {
        [only] => Ok(only),
        _ => Err("one argument".into()),
    }
}

fn two_alike(arguments: &[Shape]) -> Result<Shape, Needs> {
    match *arguments {
        [left, right] if left == right => Ok(left),
        _ => Err("two arguments of one shape".into()),
    }
}

fn fixed_rows(shape: Shape) -> Result<usize, Needs> {
    match shape.rows {
        Rows::Fixed(rows) => Ok(rows),
        Rows::Batch => Err("a fixed number of rows here, or it would mix the rows of a batch".into()),
    }
}

/// Values laid out in the shape of another tensor.
fn like<T: Real>(model: &Tensor, values: Vec<T>) -> Tensor {
    Tensor::from_vec(model.rows(), model.columns(), values)
}

/// Adds from the left, starting with the first term.
fn total<T: Real>(terms: impl Iterator<Item = T>) -> T {
    terms.reduce(|sum, term| sum + term).unwrap_or(T::ZERO)
}
