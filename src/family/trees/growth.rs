//! How large trees are expected to grow, for forecasts of their traffic.

use super::Trees;
use crate::family::Setup;

/// A split needs about so many rows: for classes, and for amounts.
const LEAST_ROWS: [f64; 2] = [10.0, 4.0];

/// By level: how many splits a tree has. Each split is taken to send a uniform share of its rows left, so the logarithm of
/// a node's size falls by a Poisson process.
pub(super) fn splits(settings: &Trees, setup: &Setup) -> Vec<f64> {
    let rows = setup.rows.training as f64;
    let floors = settings.parties.iter().filter_map(|party| party.min_leaf);
    let least = LEAST_ROWS[usize::from(setup.loss.is_quadratic)];
    let least = floors
        .map(|floor| floor * if setup.loss.is_quadratic { 2.0 } else { 12.0 })
        .chain([least])
        .max_by(f64::total_cmp);
    let room = libm::log(1.0 + rows / least.unwrap_or(1.0));
    let mut share = 1.0;
    let mut ending = libm::exp(-room);
    let of_level = |level: usize| {
        let splits = share * (1 << level) as f64;
        share -= ending;
        ending *= room / (level + 1) as f64;
        splits
    };
    (0..settings.depth(setup)).map(of_level).collect()
}
