//! A node's part in boosting. An atom is one input of the output layer, or the constant, with its row of weights.

use std::sync::Arc;

use autodiff::circuit::Tape;
use autodiff::tensor::{Real, with_precision};
use base::error::Result;

use super::{Atom, Shard, refusal};
use crate::family::network::model::Layer;

impl Shard {
    /// Finds the atom with the largest ‖G‖² / d, the first on a tie, and returns that score. G is its row of the
    /// gradient that `tape` has just left, and d bounds the curvature along it under the rows' `weights`.
    pub(crate) fn score_atoms(&mut self, tape: &Tape, weights: &[f64]) -> Result<f64> {
        if weights.len() != tape.batch() || !weights.iter().all(|weight| (0.0..=1.0).contains(weight)) {
            return Err(refusal("boosting needs a weight from 0 to 1 for each row"));
        }
        let (gradients, penalty) = (self.take_gradients()?, self.settings.penalty);
        let mut best = (-1.0, None);
        for (index, (parameter, gradient)) in self.model.parameters.iter().zip(gradients).enumerate() {
            let energies = match parameter.layer {
                Layer::Hidden => continue,
                Layer::Output(inputs) => weighted_squares(&tape.value(inputs).to_vec(), weights),
                Layer::OutputBias => vec![weights.iter().sum()],
            };
            let pairs = gradient.to_vec().into_iter().zip(self.slot(0)?[index].to_vec());
            let slopes: Vec<f64> = pairs.map(|(slope, value)| slope + penalty * value).collect();
            for (row, (slopes, energy)) in slopes.chunks(gradient.columns()).zip(energies).enumerate() {
                let bound = self.settings.curvature * energy + penalty;
                let score = slopes.iter().map(|slope| slope * slope).sum::<f64>() / bound;
                if bound > 0.0 && score > best.0 {
                    let step = slopes.iter().map(|slope| slope / bound).collect();
                    best = (score, Some(Atom { parameter: index, row, step }));
                }
            }
        }
        self.best_atom = best.1;
        Ok(best.0)
    }

    /// Moves the best atom by `rate` times its step.
    pub(super) fn advance(&mut self, rate: f64) {
        let Some(Atom { parameter, row, step }) = self.best_atom.take() else { return };
        let value = Arc::make_mut(&mut self.trained()[parameter]);
        with_precision!(value.precision(), T => {
            let weights = value.values_mut::<T>()[row * step.len()..].iter_mut();
            weights.zip(step).for_each(|(weight, step)| *weight -= T::from_f64(rate * step));
        });
    }
}

/// Σ q h² for each column h.
fn weighted_squares(values: &[f64], weights: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; values.len() / weights.len()];
    for (row, weight) in values.chunks(sums.len()).zip(weights) {
        sums.iter_mut().zip(row).for_each(|(sum, h)| *sum += weight * h * h);
    }
    sums
}
