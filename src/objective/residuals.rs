//! A finished model's loss, gradient and Hessian at each row, from its predictions.

use super::{Labels, LossPoint, Target, separate_scores};

/// A probability is kept so far from 0 and 1.
const LEAST_CHANCE: f64 = 1e-9;

impl Target {
    /// By score, for each of some `rows`, with its weight. The `predictions` are those of the rows, in order.
    pub(crate) fn residuals(&self, labels: &Labels, rows: &[u32], predictions: &[f64]) -> Vec<Vec<LossPoint>> {
        let outputs = self.outputs();
        let usual_exposure = labels.mean_exposure(rows);
        let of_row = |row: u32, output: usize, prediction: f64| {
            if self.classes().is_empty() {
                let rate = labels.rate(row);
                let point = self.at(rate, self.link(prediction), 1.0);
                let weight = self.weight_of_exposure(labels.exposure(row) / usual_exposure);
                return (LossPoint { loss: point.loss - self.least_loss(rate), ..point }, weight);
            }
            let chance = prediction.clamp(LEAST_CHANCE, 1.0 - LEAST_CHANCE);
            let is_own = labels.values[row as usize] as usize == output;
            (self.at(is_own.into(), libm::log(chance / (1.0 - chance)), 1.0), 1.0)
        };
        let of_output = |output: usize| {
            let weighed = |(&row, predictions): (&u32, &[f64])| {
                let (LossPoint { loss, gradient, hessian, amount }, weight) = of_row(row, output, predictions[output]);
                let weight = weight * labels.row_weight(row);
                LossPoint { loss: weight * loss, gradient: weight * gradient, hessian: weight * hessian, amount }
            };
            rows.iter().zip(predictions.chunks_exact(outputs)).map(weighed).collect()
        };
        (outputs - separate_scores(outputs)..outputs).map(of_output).collect()
    }
}
