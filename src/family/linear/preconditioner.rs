//! A change of a party's own variables that undoes the correlations among its inputs, so that L-BFGS needs few steps.
//!
//! With L Lᵀ = curvature · XᵀX + penalty, the optimizer works on Lᵀ times the weights. Only the party knows L.

use std::ops::Range;

use autodiff::tensor::kernel::{self, Layout};
use table::{NUMBER_UNIT, Quantized, QuantizedColumn};

use crate::family::protection::TableMatrix;

/// Correlations are undone within blocks of so many inputs, as measured on at most so many rows.
const BLOCK_INPUTS: usize = 256;
const SAMPLE_ROWS: usize = 16_384;

pub(super) struct Preconditioner(Vec<Block>);

struct Block {
    inputs: Range<usize>,
    /// Two square matrices, row by row: curvature · XᵀX, and L.
    hessian: Vec<f64>,
    factor: Vec<f64>,
}

impl Preconditioner {
    /// `curvature` is the loss's usual second derivative, and `means` are the inputs'. About so many of the table's rows are in `training`.
    pub(super) fn new(table: &Quantized, means: &[f64], curvature: f64, training: usize) -> Self {
        let (selection, fitted) = (TableMatrix::all(table), table.fitted());
        let step = fitted.len().div_ceil(SAMPLE_ROWS).max(1);
        let rows = fitted.len().div_ceil(step);
        let curvature = curvature * (training as f64 / fitted.len() as f64);
        let block = |first: usize| {
            let inputs = first..means.len().min(first + BLOCK_INPUTS);
            let (size, mut sample) = (inputs.len(), vec![0.0; inputs.len() * rows]);
            for (input, entries) in inputs.clone().zip(sample.chunks_exact_mut(rows)) {
                let (column, place) = selection.sources()[input];

                let unit = if matches!(column, QuantizedColumn::Numbers(_)) { NUMBER_UNIT } else { 1.0 };
                for (entry, &position) in entries.iter_mut().zip(fitted.iter().step_by(step)) {
                    *entry = column.input(place, position as usize) / unit - means[input];
                }
            }
            let mut hessian = kernel::matmul(Layout::TransposeRight, [size, rows, size], &sample, &sample);
            // As if each input had one more row to itself, which keeps the matrix positive definite.
            hessian.iter_mut().step_by(size + 1).for_each(|entry| *entry += 1.0);
            hessian.iter_mut().for_each(|entry| *entry *= curvature * step as f64);
            Block { inputs, hessian, factor: Vec::new() }
        };
        Self((0..means.len()).step_by(BLOCK_INPUTS).map(block).collect())
    }

    /// Factors by Cholesky's method. `penalty` gives each input's.
    pub(super) fn set_penalty(&mut self, penalty: impl Fn(usize) -> f64) {
        for Block { inputs, hessian, factor } in &mut self.0 {
            let size = inputs.len();
            hessian.clone_into(factor);
            for row in 0..size {
                factor[row * size + row] += penalty(inputs.start + row);
                for column in 0..=row {
                    let rest =
                        factor[row * size + column] - dot(&factor[row * size..][..column], &factor[column * size..]);
                    factor[row * size + column] =
                        if row == column { rest.sqrt() } else { rest / factor[column * size + column] };
                }
            }
        }
    }

    /// Turns one score's gradient in the weights into that in the optimizer's variables: L⁻¹ g.
    pub(super) fn scale_gradient(&self, gradient: &mut [f64]) {
        for Block { inputs, factor, .. } in &self.0 {
            let (size, values) = (inputs.len(), &mut gradient[inputs.clone()]);
            for row in 0..size {
                values[row] = (values[row] - dot(&values[..row], &factor[row * size..])) / factor[row * size + row];
            }
        }
    }

    /// Turns one score's move in the optimizer's variables into that of the weights: L⁻ᵀ s.
    pub(super) fn unscale_move(&self, step: &mut [f64]) {
        for Block { inputs, factor, .. } in &self.0 {
            let (size, values) = (inputs.len(), &mut step[inputs.clone()]);
            for row in (0..size).rev() {
                let solved = values[row] / factor[row * size + row];
                values[row] = solved;
                values[..row].iter_mut().zip(&factor[row * size..]).for_each(|(value, entry)| *value -= solved * entry);
            }
        }
    }
}

/// Over the shorter of the two, in order.
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).fold(0.0, |sum, (a, b)| sum + a * b)
}
