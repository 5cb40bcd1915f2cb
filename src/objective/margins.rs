//! The margins of trees and linear models, which take each class against the rest.
//!
//! Two classes need only the second one's logit.

/// How many logits, or amounts, a row has in a model with so many `outputs`.
pub(crate) fn separate_scores(outputs: usize) -> usize {
    if outputs == 2 { 1 } else { outputs }
}

/// Turns rows of separate scores into a model's outputs: logits whose softmax normalises the classes' probabilities.
pub(crate) fn outputs_from_margins(margins: Vec<f64>, outputs: usize) -> Vec<f64> {
    match outputs {
        1 => margins,
        2 => margins.into_iter().flat_map(|logit| [0.0, logit]).collect(),
        _ => margins.into_iter().map(|logit| -softplus(-logit)).collect(),
    }
}

/// The way back.
pub(crate) fn margins_from_outputs(values: Vec<f64>, outputs: usize) -> Vec<f64> {
    match outputs {
        1 => values,
        2 => values.as_chunks().0.iter().map(|[first, second]| second - first).collect(),
        _ => values.into_iter().map(|value| value - libm::log(f64::MIN_POSITIVE - libm::expm1(value))).collect(),
    }
}

pub(super) fn softplus(value: f64) -> f64 {
    (if value > 0.0 { value } else { 0.0 }) + libm::log1p(libm::exp(-value.abs()))
}
