//! Operations that act on each value alone.

use super::{Needs, Primal, Rule, like, one, two_alike};
use crate::circuit::Shape;
use crate::tensor::{Real, Tensor, kernel};

pub(super) fn map<T: Real>(x: &Tensor, function: impl Fn(T) -> T) -> Tensor {
    like(x, x.values().iter().map(|&x| function(x)).collect())
}

pub(super) fn zip<T: Real>(a: &Tensor, b: &Tensor, function: impl Fn(T, T) -> T) -> Tensor {
    like(a, a.values().iter().zip(b.values()).map(|(&a, &b)| function(a, b)).collect())
}

/// Applies a kernel that works in place.
fn through<T: Real>(x: &Tensor, kernel: fn(&mut [T])) -> Tensor {
    let mut result = x.clone();
    kernel(result.values_mut());
    result
}

pub(super) struct Add;

impl Rule for Add {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        two_alike(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        zip::<T>(arguments[0], arguments[1], |a, b| a + b)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        at.cotangent.clone()
    }
}

pub(super) struct Scale(pub(super) f64);

impl Rule for Scale {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        if self.0.is_finite() { one(arguments) } else { Err("a finite `by`".into()) }
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        map::<T>(arguments[0], |x| x * T::from_f64(self.0))
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        self.value::<T>(&[at.cotangent])
    }
}

pub(super) struct Exp;

impl Rule for Exp {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        through::<T>(arguments[0], kernel::exp)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, at.value, |g, y| g * y)
    }
}

pub(super) struct Tanh;

impl Rule for Tanh {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        through::<T>(arguments[0], kernel::tanh)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, at.value, |g, y| g * (T::ONE - y * y))
    }
}
