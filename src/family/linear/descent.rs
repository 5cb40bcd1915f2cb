//! One party's part of L-BFGS, in the vector-free form of Chen, Wang and Zhou (2014).
//!
//! A party keeps its own part of some stored vectors: the last moves s and changes of gradient y, in turn, and then the
//! gradient. It shares only their inner products, and is told only the multiples of them that make the next move.

use std::sync::Arc;

use base::error::Result;
use bincode::{Decode, Encode};
use table::Quantized;

use super::grid::Grid;
use super::preconditioner::{Preconditioner, dot};
use super::weights::{self, Weights};
use crate::family::Setup;
use crate::objective::separate_scores;
use crate::protocol::encoding::List;
use crate::runtime::{Snapshot, SnapshotWriter};

/// The pairs of a move and a change that are kept.
const MEMORY: usize = 16;
/// The second derivative of cross-entropy is at most 0.25, and usually about this.
const CLASS_CURVATURE: f64 = 0.15;

pub(super) struct Descent {
    table: Arc<Quantized>,
    means: Vec<f64>,
    scores: usize,
    /// What a cotangent of 1 is in d.
    unit: f64,
    /// The coordinator's last input is the intercept, which has no penalty.
    intercept: Option<usize>,
    preconditioner: Preconditioner,
    /// The move whose gradient is awaited.
    last_move: Option<Vec<f64>>,
    state: State,
}

/// All that a checkpoint holds. Every vector goes by score and then by input.
#[derive(Encode, Decode)]
struct State {
    steps: u64,
    penalty: f64,
    weights: List<f64>,
    kept: List<f64>,
    /// Without the penalty's part.
    loss_gradient: List<f64>,
    /// In the preconditioner's variables. Empty before the first gradient.
    stored: List<List<f64>>,
}

impl Descent {
    /// The coordinator starts its intercepts at `first_scores`. A worker has none.
    pub(super) fn new(setup: &Setup, grid: Grid, first_scores: &[f64]) -> Self {
        let (table, scores) = (setup.quantized(), separate_scores(setup.shape.outputs));
        let means = weights::means(&table);
        let intercept = means.len().checked_sub(1).filter(|_| setup.node.is_coordinator());
        let zeros = List(vec![0.0; scores * means.len()]);
        let mut weights = zeros.clone();
        for (score, &first) in first_scores.iter().enumerate() {
            weights.0[(score + 1) * means.len() - 1] = first;
        }
        let curvature = if setup.loss.is_regression() { 1.0 } else { CLASS_CURVATURE };
        let training = if setup.node.is_coordinator() { setup.training.len() } else { setup.rows.shared };
        let preconditioner = Preconditioner::new(&table, &means, curvature, training);
        let state = State {
            steps: 0,
            penalty: 0.0,
            kept: weights.clone(),
            weights,
            loss_gradient: zeros,
            stored: List::default(),
        };
        let mut descent = Self {
            table,
            means,
            scores,
            unit: grid.cotangent_unit(),
            intercept,
            preconditioner,
            last_move: None,
            state,
        };
        descent.factor();
        descent
    }

    pub(super) fn weights(&self) -> Weights {
        Weights::centred(self.state.weights.0.clone(), &self.means, self.scores)
    }

    pub(super) fn steps(&self) -> u64 {
        self.state.steps
    }

    /// How many vectors are stored.
    pub(super) fn stored(&self) -> usize {
        self.state.stored.0.len()
    }

    fn factor(&mut self) {
        let (penalty, intercept) = (self.state.penalty, self.intercept);
        self.preconditioner.set_penalty(|input| if Some(input) == intercept { 0.0 } else { penalty });
    }

    /// Forgets the moves so far, which were made under another penalty.
    pub(super) fn set_penalty(&mut self, penalty: f64) {
        self.state.penalty = penalty;
        self.factor();
        self.state.stored = (self.state.steps > 0).then(|| List(self.gradient())).into_iter().collect();
    }

    fn gradient(&self) -> Vec<f64> {
        let State { penalty, weights, loss_gradient, .. } = &self.state;
        let (mut gradient, width) = (loss_gradient.0.clone(), self.means.len().max(1));
        for (gradient, weights) in gradient.chunks_exact_mut(width).zip(weights.0.chunks_exact(width)) {
            let penalised = gradient.iter_mut().zip(weights).take(self.intercept.unwrap_or(width));
            penalised.for_each(|(slope, weight)| *slope += penalty * weight);
            self.preconditioner.scale_gradient(gradient);
        }
        gradient
    }

    /// Moves by a multiple of each stored vector.
    pub(super) fn advance(&mut self, multiples: &[f64]) {
        let mut step = vec![0.0; self.state.weights.0.len()];
        for (multiple, vector) in multiples.iter().zip(&self.state.stored.0) {
            step.iter_mut().zip(&vector.0).for_each(|(sum, value)| *sum += multiple * value);
        }
        self.last_move = Some(step.clone());
        step.chunks_exact_mut(self.means.len().max(1)).for_each(|step| self.preconditioner.unscale_move(step));
        self.state.weights.0.iter_mut().zip(step).for_each(|(weight, change)| *weight += change);
    }

    /// Takes Xᵀd at the weights that the last move led to.
    pub(super) fn observe(&mut self, sums: &[i64]) {
        self.state.loss_gradient = List(weights::gradient(&self.table, &self.means, sums, self.scores, self.unit));
        self.state.steps += 1;
        let gradient = self.gradient();
        let stored = &mut self.state.stored.0;
        if let Some((before, step)) = stored.pop().zip(self.last_move.take()) {
            stored.extend([List(step), gradient.iter().zip(before.0).map(|(now, before)| now - before).collect()]);
        }
        stored.drain(..stored.len().saturating_sub(2 * MEMORY));
        stored.push(List(gradient));
    }

    /// Of each stored vector with each before it, and with itself.
    pub(super) fn inner_products(&self) -> Vec<f64> {
        let stored = &self.state.stored.0;
        (0..stored.len()).flat_map(|row| (0..=row).map(move |column| dot(&stored[row].0, &stored[column].0))).collect()
    }

    pub(super) fn keep(&mut self) {
        self.state.kept = self.state.weights.clone();
    }

    pub(super) fn return_to_kept(&mut self) {
        self.state.weights = self.state.kept.clone();
    }

    pub(super) fn save(&self, snapshot: &mut SnapshotWriter<'_>) {
        snapshot.put(&self.state);
    }

    pub(super) fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let state: State = snapshot.take()?;
        let fits = |vector: &List<f64>| vector.0.len() == self.state.weights.0.len();
        if ![&state.weights, &state.kept, &state.loss_gradient].into_iter().chain(&state.stored.0).all(fits) {
            return Err(Snapshot::mismatch());
        }
        self.state = state;
        self.factor();
        Ok(())
    }
}
