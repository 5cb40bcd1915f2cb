//! Operations built on the softmax of each row.

use super::{Needs, Primal, Rule, like, total, two_alike};
use crate::circuit::Shape;
use crate::tensor::{Real, Tensor, kernel};

/// Logits less their row's largest, so that no exponential overflows.
fn shifted<T: Real>(logits: &Tensor) -> Vec<T> {
    let mut values = logits.values::<T>().to_vec();
    for row in values.chunks_exact_mut(logits.columns()) {
        let largest = row.iter().fold(row[0], |largest, &z| if z > largest { z } else { largest });
        row.iter_mut().for_each(|z| *z = *z - largest);
    }
    values
}

fn softmax<T: Real>(logits: &Tensor) -> Vec<T> {
    let mut values = shifted::<T>(logits);
    kernel::exp(&mut values);
    for row in values.chunks_exact_mut(logits.columns()) {
        let sum = total(row.iter().copied());
        row.iter_mut().for_each(|value| *value = *value / sum);
    }
    values
}

fn log_softmax<T: Real>(logits: &Tensor) -> Vec<T> {
    let mut values = shifted::<T>(logits);
    let mut powers = values.clone();
    kernel::exp(&mut powers);
    for (row, powers) in values.chunks_exact_mut(logits.columns()).zip(powers.chunks_exact(logits.columns())) {
        let log_sum = total(powers.iter().copied()).ln();
        row.iter_mut().for_each(|value| *value = *value - log_sum);
    }
    values
}

pub(super) struct SoftCrossEntropy;

impl Rule for SoftCrossEntropy {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        Ok(Shape { columns: 1, ..two_alike(arguments)? })
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let (logs, targets) = (log_softmax::<T>(arguments[0]), arguments[1]);
        let loss = |(row, logs): (usize, &[T])| total(logs.iter().zip(targets.row::<T>(row)).map(|(&l, &t)| -l * t));
        Tensor::from_vec(targets.rows(), 1, logs.chunks_exact(targets.columns()).enumerate().map(loss).collect())
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, port: usize) -> Tensor {
        let (logits, targets) = (at.argument(0), at.argument(1));
        let mut result = if port == 0 { softmax::<T>(logits) } else { log_softmax::<T>(logits) };
        for (row, (values, &g)) in result.chunks_exact_mut(logits.columns()).zip(at.cotangent.values::<T>()).enumerate()
        {
            let targets = targets.row::<T>(row);
            if port == 0 {
                let mass = total(targets.iter().copied());
                values.iter_mut().zip(targets).for_each(|(p, &t)| *p = g * (mass * *p - t));
            } else {
                values.iter_mut().for_each(|log| *log = -g * *log);
            }
        }
        like(logits, result)
    }
}
