//! Operations that act on each value alone.

use super::rule::{Needs, Primal, Rule, one, two_alike};
use crate::circuit::Shape;
use crate::tensor::{Real, Tensor, kernel};

pub(super) fn map<T: Real>(x: &Tensor, function: impl Fn(T) -> T) -> Tensor {
    Tensor::build(
        x.rows(),
        x.columns(),
        #[inline(always)]
        |results| {
            for (result, &x) in results.iter_mut().zip(x.values()) {
                *result = function(x);
            }
        },
    )
}

pub(super) fn zip<T: Real>(a: &Tensor, b: &Tensor, function: impl Fn(T, T) -> T) -> Tensor {
    Tensor::build(
        a.rows(),
        a.columns(),
        #[inline(always)]
        |results| {
            for (result, (&a, &b)) in results.iter_mut().zip(a.values().iter().zip(b.values())) {
                *result = function(a, b);
            }
        },
    )
}

/// A clone, in a spare buffer.
pub(super) fn copy<T: Real>(x: &Tensor) -> Tensor {
    map::<T>(x, |x| x)
}

/// Applies a kernel that works in place.
fn through<T: Real>(x: &Tensor, kernel: fn(&mut [T])) -> Tensor {
    let mut result = copy::<T>(x);
    kernel(result.values_mut());
    result
}

fn every<T: Real>(x: &Tensor, test: impl Fn(T) -> bool, needs: &str) -> Result<(), Needs> {
    if x.values().iter().all(|&x| test(x)) { Ok(()) } else { Err(needs.into()) }
}

/// exp(−|x|), which cannot overflow.
fn tail<T: Real>(x: &Tensor) -> Tensor {
    through::<T>(&map::<T>(x, |x| -x.abs()), kernel::exp)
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
        copy::<T>(at.cotangent)
    }
}

pub(super) struct Sub;

impl Rule for Sub {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        two_alike(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        zip::<T>(arguments[0], arguments[1], |a, b| a - b)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        map::<T>(at.cotangent, |g| if port == 0 { g } else { -g })
    }
}

pub(super) struct Mul;

impl Rule for Mul {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        two_alike(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        zip::<T>(arguments[0], arguments[1], |a, b| a * b)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        zip::<T>(at.cotangent, at.argument(1 - port), |g, other| g * other)
    }
}

pub(super) struct Div;

impl Rule for Div {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        two_alike(arguments)
    }
    fn domain<T: Real>(&self, arguments: &[&Tensor]) -> Result<(), Needs> {
        every::<T>(arguments[1], |b| b != T::ZERO, "a divisor without zeros")
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        zip::<T>(arguments[0], arguments[1], |a, b| a / b)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        let share = zip::<T>(at.cotangent, at.argument(1), |g, b| g / b);
        if port == 0 { share } else { zip::<T>(&share, at.value, |share, y| -share * y) }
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

pub(super) struct Sigmoid;

impl Rule for Sigmoid {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        zip::<T>(arguments[0], &tail::<T>(arguments[0]), |x, e| if x < T::ZERO { e } else { T::ONE } / (T::ONE + e))
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, &tail::<T>(at.argument(0)), |g, e| g * (e / ((T::ONE + e) * (T::ONE + e))))
    }
}

pub(super) struct Softplus;

impl Rule for Softplus {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        zip::<T>(arguments[0], &tail::<T>(arguments[0]), |x, e| if x > T::ZERO { x + e.ln_1p() } else { e.ln_1p() })
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, &Sigmoid.value::<T>(&[at.argument(0)]), |g, slope| g * slope)
    }
}

pub(super) struct Log;

impl Rule for Log {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn domain<T: Real>(&self, arguments: &[&Tensor]) -> Result<(), Needs> {
        every::<T>(arguments[0], |x| x > T::ZERO, "values above 0")
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        map::<T>(arguments[0], T::ln)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, at.argument(0), |g, x| g / x)
    }
}

pub(super) struct Sqrt;

impl Rule for Sqrt {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn domain<T: Real>(&self, arguments: &[&Tensor]) -> Result<(), Needs> {
        every::<T>(arguments[0], |x| x >= T::ZERO, "values of 0 or more")
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        map::<T>(arguments[0], T::sqrt)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, at.value, |g, y| g / (y + y))
    }
}
