//! `monotone`: the order that weights must keep, and the best move that keeps it.

use super::layout::Layout;
use super::preconditioner::add_multiple;
use crate::protocol::linear::InputColumn;

/// The search for a move ends after so many sweeps, or once none changes a gap by this much.
const MOST_SWEEPS: usize = 1000;
const PRECISION: f64 = 1e-7;

/// The weight of one `input`, less that of the bin `below` it or else zero, has this `sign`.
#[derive(Clone, Copy)]
struct Bound {
    input: usize,
    below: Option<usize>,
    sign: f64,
}

impl Bound {
    /// It is negative where the bound is broken.
    fn gap(self, weights: &[f64]) -> f64 {
        self.sign * (weights[self.input] - self.below.map_or(0.0, |below| weights[below]))
    }
}

/// Those of one column ascend.
#[derive(Default)]
pub(super) struct Bounds(Vec<Bound>);

impl Bounds {
    /// Takes in the `columns` of a party whose inputs begin at `first`. The score rises with the margin if `sign` is 1.
    pub(super) fn add(&mut self, columns: &[InputColumn], first: usize, sign: f64) {
        for (InputColumn { shape, .. }, (inputs, is_number)) in columns.iter().zip(Layout::of(columns).columns()) {
            let (input, sign) = (first + inputs.start, sign * f64::from(shape.direction));
            match shape.direction {
                0 => {}
                _ if is_number => self.0.push(Bound { input, below: None, sign }),
                _ => self.0.extend(shape.usual_edges().map(|edge| {
                    let below = input + usize::from(edge);
                    Bound { input: below + 1, below: Some(below), sign }
                })),
            }
        }
    }

    pub(super) fn are_none(&self) -> bool {
        self.0.is_empty()
    }

    /// Moves some `weights` from the least of a quadratic to its least within the bounds, by Hildreth's method (1957). `solve`
    /// multiplies a vector by the inverse of its Hessian.
    pub(super) fn project(&self, weights: &mut [f64], solve: impl Fn(&mut Vec<f64>)) {
        // By bound: how hard it pushes, and the way in which that moves the weights.
        let mut pushes = vec![(0.0, Vec::new()); self.0.len()];
        for _ in 0..MOST_SWEEPS {
            let mut is_settled = true;
            for (bound, (force, way)) in self.0.iter().zip(&mut pushes) {
                let gap = bound.gap(weights);
                if gap >= 0.0 && *force == 0.0 {
                    continue;
                }
                if way.is_empty() {
                    way.resize(weights.len(), 0.0);
                    way[bound.input] = bound.sign;
                    bound.below.into_iter().for_each(|below| way[below] = -bound.sign);
                    solve(way);
                }
                let more = base::order::larger(-gap / bound.gap(way), -*force);
                *force += more;
                add_multiple(weights, more, way);
                is_settled &= (more * bound.gap(way)).abs() < PRECISION;
            }
            if is_settled {
                break;
            }
        }
        self.mend(weights);
    }

    /// Closes the gaps that rounding has left negative.
    pub(super) fn mend(&self, weights: &mut [f64]) {
        for bound in &self.0 {
            if bound.gap(weights) < 0.0 {
                weights[bound.input] = bound.below.map_or(0.0, |below| weights[below]);
            }
        }
    }
}
