//! The loss: a small circuit that the coordinator runs after the model, and whose pullback seeds the model's.

use std::sync::Arc;

use crate::circuit::{Builder, CircuitError, Op, Plan, Shape, Tape, Wire};
use crate::tensor::Tensor;

pub(crate) struct Loss {
    plan: Plan,
    scores: Wire,
    targets: Wire,
    losses: Wire,
}

/// The loss of each row of one batch.
pub(crate) struct Losses<'a> {
    loss: &'a Loss,
    tape: Tape,
}

impl Loss {
    pub(crate) fn cross_entropy(classes: usize) -> Self {
        Self::new(classes, |builder, logits, targets| builder.apply("loss", Op::SoftCrossEntropy, &[logits, targets]))
    }

    /// Half the squared error of one score.
    pub(crate) fn squared_error() -> Self {
        Self::new(1, |builder, score, target| {
            let error = builder.apply("error", Op::Sub, &[score, target]);
            let square = builder.apply("square", Op::Mul, &[error, error]);
            builder.apply("loss", Op::Scale { by: 0.5 }, &[square])
        })
    }

    fn new(width: usize, body: impl FnOnce(&mut Builder, Wire, Wire) -> Wire) -> Self {
        let mut builder = Builder::new();
        let [scores, targets] = ["scores", "targets"].map(|name| builder.shaped_input(name, Shape::batch(width)));
        let losses = body(&mut builder, scores, targets);
        let circuit = builder.finish(&[losses]).expect("a loss is well typed at any width that a model can have");
        Self { plan: Plan::local(Arc::new(circuit), &[scores]), scores, targets, losses }
    }

    pub(crate) fn evaluate(&self, scores: Arc<Tensor>, targets: Tensor) -> Result<Losses<'_>, CircuitError> {
        let circuit = &self.plan.circuit;
        let mut tape = Tape::new(circuit, scores.precision(), scores.rows());
        tape.bind(self.scores, scores);
        tape.bind(self.targets, Arc::new(targets));
        self.plan.rounds[0].local.run_forward(circuit, &mut tape)?;
        Ok(Losses { loss: self, tape })
    }
}

impl Losses<'_> {
    pub(crate) fn each(&self) -> Vec<f64> {
        self.tape.value(self.loss.losses).to_vec()
    }

    pub(crate) fn mean(&self) -> f64 {
        self.each().iter().sum::<f64>() / self.tape.batch() as f64
    }

    /// The cotangent of the scores, for the sum of the rows' losses times `weights`.
    pub(crate) fn pull_back(mut self, weights: impl IntoIterator<Item = f64>) -> Result<Tensor, CircuitError> {
        let Loss { plan, scores, .. } = self.loss;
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
