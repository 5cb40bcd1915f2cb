//! How good predictions are.

/// The position of the largest score; the first, on a tie.
pub(crate) fn best(scores: &[f64]) -> usize {
    (1..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}

/// The share of rows whose largest score is their label's. `scores` has `classes` values for each row.
pub(crate) fn accuracy(scores: &[f64], classes: usize, labels: impl Iterator<Item = usize>) -> f64 {
    let right = scores.chunks_exact(classes).zip(labels).filter(|(row, label)| best(row) == *label).count();
    right as f64 / (scores.len() / classes) as f64
}

/// Turns one row of logits into probabilities.
pub(crate) fn softmax(scores: &mut [f64]) {
    let largest = scores[best(scores)];
    scores.iter_mut().for_each(|score| *score -= largest);
    autodiff::tensor::kernel::exp(scores);
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|power| *power /= total);
}

/// A metric, and each row's influence on it: to first order, its sampling error is their mean.
pub(crate) struct Estimate {
    pub(crate) value: f64,
    pub(super) influences: Vec<f64>,
}

impl Estimate {
    pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.collect();
        let value = values.iter().sum::<f64>() / values.len() as f64;
        Self { value, influences: values.into_iter().map(|own| own - value).collect() }
    }

    /// The difference from an estimate on the same rows, and half the width of its 95% interval.
    pub(crate) fn minus(&self, other: &Self) -> (f64, f64) {
        let squares: f64 = self.influences.iter().zip(&other.influences).map(|(a, b)| (a - b) * (a - b)).sum();
        (self.value - other.value, 1.96 * squares.sqrt() / self.influences.len() as f64)
    }
}

pub(crate) fn rmse(errors: impl Iterator<Item = f64>) -> Estimate {
    let Estimate { value, influences } = Estimate::mean(errors.map(|error| error * error));
    let value = value.sqrt();
    Estimate { value, influences: influences.into_iter().map(|own| own / (2.0 * value + f64::MIN_POSITIVE)).collect() }
}
