//! The smaller and the larger of two numbers. `f64::min` and `f64::max` leave the sign of a zero to the processor.

/// The first, on a tie.
pub fn smaller(first: f64, second: f64) -> f64 {
    if second < first { second } else { first }
}

/// The first, on a tie.
pub fn larger(first: f64, second: f64) -> f64 {
    if second > first { second } else { first }
}
