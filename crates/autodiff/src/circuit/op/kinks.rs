//! Operations with a kink, and the slope chosen there.

use std::cmp::Ordering;

use super::pointwise::{map, zip};
use super::rule::{Needs, Primal, Rule, fixed_rows, like, one, two_alike};
use crate::circuit::Shape;
use crate::tensor::{Real, Tensor};

/// The minimum (`Less` wins) or maximum (`Greater` wins) of a wire and its rival: a second wire, or captured values.
pub(super) struct Extreme<'a>(pub(super) Ordering, pub(super) Option<&'a Vec<f64>>);

impl Extreme<'_> {
    fn captured(&self, x: &Tensor) -> Option<Tensor> {
        self.1.map(|with| Tensor::collect(x.precision(), x.rows(), x.columns(), with.iter().copied()))
    }

    /// The one mask of all four forms: a strict winner gets everything, a loser nothing, and a tie half.
    fn share<T: Real>(&self, own: T, rival: T, cotangent: T) -> T {
        match own.partial_cmp(&rival) {
            Some(order) if order == self.0 => cotangent,
            Some(Ordering::Equal) => T::from_f64(0.5) * cotangent,
            _ => T::ZERO,
        }
    }
}

impl Rule for Extreme<'_> {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        let Some(with) = self.1 else { return two_alike(arguments) };
        let shape = one(arguments)?;
        let count = shape.values_in(fixed_rows(shape)?);
        let fits = with.len() == count && with.iter().all(|value| value.is_finite());
        fits.then_some(shape).ok_or_else(|| format!("{count} finite values in `with`, which has {}", with.len()))
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let captured = self.captured(arguments[0]);
        let rival = captured.as_ref().unwrap_or_else(|| arguments[1]);
        zip::<T>(arguments[0], rival, |own, rival| if rival.partial_cmp(&own) == Some(self.0) { rival } else { own })
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        let (own, captured) = (at.argument(port), self.captured(at.value));
        let rival = captured.as_ref().unwrap_or_else(|| at.argument(1 - port));
        let triples = own.values::<T>().iter().zip(rival.values()).zip(at.cotangent.values());
        like(own, triples.map(|((&own, &rival), &g)| self.share(own, rival, g)).collect())
    }
}

pub(super) struct Relu;

impl Rule for Relu {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        map::<T>(arguments[0], |x| if x > T::ZERO { x } else { T::ZERO })
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, at.value, |g, y| if y > T::ZERO { g } else { T::ZERO })
    }
}

pub(super) struct Abs;

impl Rule for Abs {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        map::<T>(arguments[0], T::abs)
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        zip::<T>(at.cotangent, at.argument(0), |g, x| match x.partial_cmp(&T::ZERO) {
            Some(Ordering::Greater) => g,
            Some(Ordering::Less) => -g,
            _ => T::ZERO,
        })
    }
}
