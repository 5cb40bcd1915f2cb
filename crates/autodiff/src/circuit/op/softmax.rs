//! Operations built on the softmax of each row.

use super::rule::{Needs, Primal, Rule, below, fixed_rows, like, one, total, two_alike};
use crate::circuit::Shape;
use crate::tensor::{Real, Tensor, kernel, spare};

/// Logits less their row's largest, so that no exponential overflows.
fn shifted<T: Real>(logits: &Tensor) -> Vec<T> {
    let (mut values, width) = (spare::take::<T>(logits.values::<T>().len()), logits.columns());
    for (shifted, row) in values.chunks_exact_mut(width).zip(logits.values::<T>().chunks_exact(width)) {
        let largest = row.iter().fold(row[0], |largest, &z| if z > largest { z } else { largest });
        shifted.iter_mut().zip(row).for_each(|(shifted, &z)| *shifted = z - largest);
    }
    values
}

fn softmax<T: Real>(logits: &Tensor) -> Vec<T> {
    let mut values = shifted::<T>(logits);
    kernel::exp(&mut values);
    for row in values.chunks_exact_mut(logits.columns()) {
        let sum = total(row.iter().copied());
        row.iter_mut().for_each(|value| *value /= sum);
    }
    values
}

fn log_softmax<T: Real>(logits: &Tensor) -> Vec<T> {
    let mut values = shifted::<T>(logits);
    let mut powers = values.clone();
    kernel::exp(&mut powers);
    for (row, powers) in values.chunks_exact_mut(logits.columns()).zip(powers.chunks_exact(logits.columns())) {
        let log_sum = total(powers.iter().copied()).ln();
        row.iter_mut().for_each(|value| *value -= log_sum);
    }
    values
}

pub(super) struct LogSoftmax;

impl Rule for LogSoftmax {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        one(arguments)
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        like(arguments[0], log_softmax::<T>(arguments[0]))
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        let mut result = softmax::<T>(at.argument(0));
        for (row, values) in result.chunks_exact_mut(at.value.columns()).enumerate() {
            let cotangents = at.cotangent.row::<T>(row);
            let mass = total(cotangents.iter().copied());
            values.iter_mut().zip(cotangents).for_each(|(p, &g)| *p = g - mass * *p);
        }
        like(at.value, result)
    }
}

pub(super) struct CrossEntropy<'a>(pub(super) &'a [usize]);

impl Rule for CrossEntropy<'_> {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, Needs> {
        let shape = one(arguments)?;
        if fixed_rows(shape)? != self.0.len() {
            return Err(format!("one row for each of its {} `labels`", self.0.len()));
        }
        below(self.0, shape.columns, "labels").map(|()| Shape { columns: 1, ..shape })
    }
    fn value<T: Real>(&self, arguments: &[&Tensor]) -> Tensor {
        let logs = log_softmax::<T>(arguments[0]);
        let losses = logs.chunks_exact(arguments[0].columns()).zip(self.0).map(|(logs, &label)| -logs[label]);
        Tensor::from_vec(self.0.len(), 1, losses.collect())
    }
    fn pullback<T: Real>(&self, at: &Primal<'_>, _: usize) -> Tensor {
        let logits = at.argument(0);
        let mut result = softmax::<T>(logits);
        for ((values, &label), &g) in
            result.chunks_exact_mut(logits.columns()).zip(self.0).zip(at.cotangent.values::<T>())
        {
            values[label] -= T::ONE;
            values.iter_mut().for_each(|value| *value = g * *value);
        }
        like(logits, result)
    }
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
