//! Noise that protects labels, and measures of what leaks.

mod leak;
mod noise;
mod secret;

pub(crate) use leak::{Attack, Findings, Leak};
pub(crate) use noise::{Draw, LabelNoise, NoisePlan};
pub(crate) use secret::LabelSecret;
