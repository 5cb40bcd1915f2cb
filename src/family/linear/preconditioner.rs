//! A first guess at the Hessian, which undoes the correlations within blocks of inputs.

use super::moments::Block;

#[derive(Default)]
pub(super) struct Preconditioner(Vec<Factored>);

struct Factored {
    inputs: Vec<usize>,
    /// Two square matrices, of which only the lower triangles count: the loss's Hessian, and L with L Lᵀ = that + the penalty.
    hessian: Vec<f64>,
    factor: Vec<f64>,
}

impl Preconditioner {
    /// Takes in the `blocks` of a party whose inputs begin at `first`. So many of its `rows` train, each with about this `curvature`.
    pub(super) fn add(&mut self, blocks: &[Block], first: usize, rows: usize, curvature: f64) {
        self.0.extend(blocks.iter().map(|Block { inputs, products }| {
            let mut hessian = Vec::from_iter(products.iter().map(|product| product * rows as f64 * curvature));
            // As if each input had one more row to itself, which keeps the matrix positive definite.
            hessian.iter_mut().step_by(inputs.len() + 1).for_each(|entry| *entry += curvature);
            Factored { inputs: inputs.iter().map(|input| first + input).collect(), hessian, factor: Vec::new() }
        }));
    }

    /// Factors by Cholesky's method. `penalties` has each input's.
    pub(super) fn set_penalties(&mut self, penalties: &[f64]) {
        for Factored { inputs, hessian, factor } in &mut self.0 {
            let size = inputs.len();
            hessian.clone_into(factor);
            for row in 0..size {
                factor[row * size + row] += penalties[inputs[row]];
                for column in 0..=row {
                    let rest =
                        factor[row * size + column] - dot(&factor[row * size..][..column], &factor[column * size..]);
                    factor[row * size + column] =
                        if row == column { rest.sqrt() } else { rest / factor[column * size + column] };
                }
            }
        }
    }

    /// Multiplies a `vector` by the inverse of the guess.
    pub(super) fn solve(&self, vector: &mut [f64]) {
        let mut values = Vec::new();
        for Factored { inputs, factor, .. } in &self.0 {
            let size = inputs.len();
            values.clear();
            for (row, &input) in inputs.iter().enumerate() {
                values.push((vector[input] - dot(&values, &factor[row * size..])) / factor[row * size + row]);
            }
            for row in (0..size).rev() {
                let solved = values[row] / factor[row * size + row];
                vector[inputs[row]] = solved;
                values[..row].iter_mut().zip(&factor[row * size..]).for_each(|(value, entry)| *value -= solved * entry);
            }
        }
    }
}

/// Over the shorter of the two, in order.
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).fold(0.0, |sum, (a, b)| sum + a * b)
}

/// Adds a `multiple` of some `terms` to a `vector`.
pub(super) fn add_multiple(vector: &mut [f64], multiple: f64, terms: &[f64]) {
    vector.iter_mut().zip(terms).for_each(|(value, term)| *value += multiple * term);
}
