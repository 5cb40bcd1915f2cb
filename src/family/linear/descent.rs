//! L-BFGS for one score, over every party's weights (Liu and Nocedal, 1989).
//!
//! A gradient is dear, so two things are taken from each. The gradient changes nearly in a straight line along a move, so the best
//! point on that line is found without another. And the changes are kept without the penalty's part, so they serve for every penalty.

use bincode::{Decode, Encode};

use super::monotone::Bounds;
use super::preconditioner::{Preconditioner, add_multiple, dot};
use crate::protocol::encoding::List;

/// The pairs of a move and a change that are kept.
const MEMORY: usize = 40;
/// The gradient is taken from the straight line only between these shares of a move.
const SHORTEST: f64 = 0.3;
const LONGEST: f64 = 1.7;

/// What every score's descent has in common.
pub(super) struct Problem {
    pub(super) preconditioner: Preconditioner,
    pub(super) bounds: Bounds,
    /// By input. The intercept's is zero.
    pub(super) penalties: Vec<f64>,
    /// The most that one move changes a weight.
    pub(super) longest_move: f64,
    /// Rounding hides a fall of the summed loss that is smaller than this.
    pub(super) noise: f64,
}

/// All of it goes into a checkpoint.
#[derive(Clone, Encode, Decode)]
pub(super) struct Descent {
    pub(super) weights: List<f64>,
    /// The loss's gradient there, or none if it has yet to be taken.
    gradient: List<f64>,
    /// Each is a move, and the change that it made in that gradient.
    pairs: List<[List<f64>; 2]>,
}

/// Where the next gradient is to be taken.
pub(super) struct Trial {
    pub(super) weights: Vec<f64>,
    /// How far the summed loss should fall on the way.
    pub(super) predicted_fall: f64,
}

impl Problem {
    /// Adds the penalty's gradient at some `weights` to the loss's.
    fn penalised(&self, gradient: &[f64], weights: &[f64]) -> Vec<f64> {
        gradient
            .iter()
            .zip(weights)
            .zip(&self.penalties)
            .map(|((slope, weight), penalty)| slope + penalty * weight)
            .collect()
    }
}

/// A move, the change in the penalised gradient, and their inner product.
struct Pair<'a> {
    step: &'a [f64],
    change: Vec<f64>,
    curvature: f64,
}

/// Multiplies a `vector` by the inverse Hessian that some `pairs` suggest, by Nocedal's two loops. The first guess is `scale` times
/// the preconditioner's.
fn solve(pairs: &[Pair<'_>], preconditioner: &Preconditioner, scale: f64, vector: &mut [f64]) {
    let mut multiples = Vec::new();
    for Pair { step, change, curvature } in pairs.iter().rev() {
        multiples.push(dot(step, vector) / curvature);
        add_multiple(vector, -multiples[multiples.len() - 1], change);
    }
    preconditioner.solve(vector);
    vector.iter_mut().for_each(|value| *value *= scale);
    for (Pair { step, change, curvature }, multiple) in pairs.iter().zip(multiples.into_iter().rev()) {
        let back = dot(change, vector) / curvature;
        add_multiple(vector, multiple - back, step);
    }
}

impl Descent {
    pub(super) fn at(weights: Vec<f64>) -> Self {
        Self { weights: List(weights), gradient: List::default(), pairs: List::default() }
    }

    /// Whether it is of so many `inputs`.
    pub(super) fn fits(&self, inputs: usize) -> bool {
        let mut vectors = self.pairs.0.as_flattened().iter().chain([&self.weights]);
        vectors.all(|vector| vector.0.len() == inputs) && [0, inputs].contains(&self.gradient.0.len())
    }

    pub(super) fn trial(&self, problem: &Problem) -> Trial {
        let (here, mut weights) = (&self.weights.0, self.weights.0.clone());
        if self.gradient.0.is_empty() {
            return Trial { weights, predicted_fall: f64::INFINITY };
        }
        let pairs = self.pairs.0.iter().map(|[List(step), List(change)]| {
            let change = problem.penalised(change, step);
            Pair { step, curvature: dot(step, &change), change }
        });
        let pairs = Vec::from_iter(pairs.filter(|pair| pair.curvature > 0.0));
        let scale = pairs.last().map_or(1.0, |Pair { change, curvature, .. }| {
            let mut solved = change.clone();
            problem.preconditioner.solve(&mut solved);
            curvature / dot(change, &solved)
        });
        let solve = |vector: &mut Vec<f64>| solve(&pairs, &problem.preconditioner, scale, vector);

        let gradient = problem.penalised(&self.gradient.0, here);
        let mut step = gradient.clone();
        solve(&mut step);
        add_multiple(&mut weights, -1.0, &step);
        problem.bounds.project(&mut weights, solve);
        let step = Vec::from_iter(weights.iter().zip(here).map(|(new, old)| new - old));
        let length = step.iter().map(|change| change.abs()).fold(0.0, base::order::larger);
        if length > problem.longest_move {
            add_multiple(&mut weights, problem.longest_move / length - 1.0, &step);
        }
        Trial { weights, predicted_fall: -0.5 * dot(&gradient, &step) }
    }

    /// Takes the loss's `gradient` at a `trial`, and goes to the best point on the way there.
    pub(super) fn observe(&mut self, problem: &Problem, trial: Trial, gradient: Vec<f64>) {
        let (List(here), List(before)) = (&mut self.weights, &mut self.gradient);
        if before.is_empty() || trial.predicted_fall < problem.noise {
            (*here, *before) = (trial.weights, gradient);
            return problem.bounds.mend(here);
        }
        let less = |new: &[f64], old: &[f64]| Vec::from_iter(new.iter().zip(old).map(|(new, old)| new - old));
        let (step, change) = (less(&trial.weights, here), less(&gradient, before));
        let slope = dot(&problem.penalised(before, here), &step);
        let curvature = dot(&problem.penalised(&change, &step), &step);
        // Past the end of a move, a bound may be broken.
        let longest = if problem.bounds.are_none() { LONGEST } else { 1.0 };
        let share = if curvature > 0.0 { (-slope / curvature).clamp(0.0, longest) } else { 1.0 };
        add_multiple(here, share, &step);
        add_multiple(before, share, &change);
        problem.bounds.mend(here);
        if share < SHORTEST && problem.longest_move.is_finite() {
            before.clear();
        }
        let pairs = &mut self.pairs.0;
        pairs.push([List(step), List(change)]);
        pairs.drain(..pairs.len().saturating_sub(MEMORY));
    }
}
