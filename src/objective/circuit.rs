//! A network's loss: a small circuit that the coordinator runs after the model, and whose pullback seeds the model's.

use std::sync::Arc;

use autodiff::circuit::{Builder, CircuitError, Op, Plan, Shape, Tape, Wire};
use autodiff::tensor::{Features, Tensor};

/// What a network's optimizer minimises: the loss of its output against targets that only the coordinator has.
pub(crate) struct BatchLoss {
    pub(crate) circuit: LossCircuit,
    /// A row of targets for each row of the data.
    pub(crate) targets: Box<dyn Features>,
    /// Empty if every row counts the same.
    pub(crate) row_weights: Vec<f64>,
}

pub(crate) struct LossCircuit {
    plan: Plan,
    scores: Wire,
    targets: Wire,
    losses: Wire,
    constants: Vec<(Wire, Arc<Tensor>)>,
}

/// The loss of each row of one batch.
pub(crate) struct Losses<'a> {
    loss: &'a LossCircuit,
    tape: Tape,
    /// What each row's loss is multiplied by. Empty for 1.
    row_weights: Vec<f64>,
}

impl LossCircuit {
    pub(crate) fn cross_entropy(classes: usize) -> Self {
        Self::new(classes, |builder, logits, targets| builder.apply("loss", Op::SoftCrossEntropy, &[logits, targets]))
    }

    /// The `body` is given the scores and the targets, and makes each row's loss.
    pub(super) fn new(width: usize, body: impl FnOnce(&mut Builder, Wire, Wire) -> Wire) -> Self {
        let mut builder = Builder::new();
        let [scores, targets] = ["scores", "targets"].map(|name| builder.shaped_input(name, Shape::batch(width)));
        let losses = body(&mut builder, scores, targets);
        let circuit = builder.finish(&[losses]).expect("a loss is well typed at any width that a model can have");
        Self { plan: Plan::local(Arc::new(circuit), &[scores]), scores, targets, losses, constants: Vec::new() }
    }

    pub(super) fn with_constants(self, constants: Vec<(Wire, Arc<Tensor>)>) -> Self {
        Self { constants, ..self }
    }
}

impl BatchLoss {
    pub(crate) fn losses(&self, scores: Arc<Tensor>, rows: &[u32]) -> Result<Losses<'_>, CircuitError> {
        let loss = &self.circuit;
        let mut tape = Tape::new(&loss.plan.circuit, scores.precision(), scores.rows());
        loss.constants.iter().for_each(|(wire, value)| tape.bind(*wire, value.clone()));
        tape.bind(loss.scores, scores);
        tape.bind(loss.targets, Arc::new(self.targets.batch(rows)));
        loss.plan.rounds[0].local.run_forward(&loss.plan.circuit, &mut tape)?;
        let row_weights = rows.iter().map_while(|&row| self.row_weights.get(row as usize).copied()).collect();
        Ok(Losses { loss, tape, row_weights })
    }
}

impl Losses<'_> {
    fn weigh(&self, mut values: Vec<f64>) -> Vec<f64> {
        values.iter_mut().zip(&self.row_weights).for_each(|(value, weight)| *value *= weight);
        values
    }

    pub(crate) fn each(&self) -> Vec<f64> {
        self.weigh(self.tape.value(self.loss.losses).to_vec())
    }

    pub(crate) fn mean(&self) -> f64 {
        self.each().iter().sum::<f64>() / self.tape.batch() as f64
    }

    /// The cotangent of the scores, for the sum of the rows' losses times `weights`.
    pub(crate) fn pull_back(mut self, weights: impl IntoIterator<Item = f64>) -> Result<Tensor, CircuitError> {
        let LossCircuit { plan, scores, .. } = self.loss;
        let weights = self.weigh(weights.into_iter().collect());
        let seed = Tensor::collect(self.tape.value(*scores).precision(), self.tape.batch(), 1, weights);
        plan.seed(&mut self.tape, vec![seed])?;
        plan.rounds[0].local.run_reverse(&plan.circuit, &mut self.tape)?;
        self.tape.cotangent(&plan.circuit, *scores)
    }

    /// The cotangent of the scores, for the mean loss.
    pub(crate) fn pull_back_mean(self) -> Result<Tensor, CircuitError> {
        let rows = self.tape.batch();
        self.pull_back(std::iter::repeat_n(1.0 / rows as f64, rows))
    }
}
