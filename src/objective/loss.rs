//! The loss: a small circuit that the coordinator runs after the model, and whose pullback seeds the model's.

use std::sync::Arc;

use autodiff::circuit::{Builder, CircuitError, Op, Plan, Shape, Tape, Wire};
use autodiff::tensor::{Precision, Tensor};

pub(crate) struct Loss {
    plan: Plan,
    scores: Wire,
    targets: Wire,
    losses: Wire,
    constants: Vec<(Wire, Arc<Tensor>)>,
}

/// The loss of each row of one batch.
pub(crate) struct Losses<'a> {
    loss: &'a Loss,
    tape: Tape,
    /// What each row's loss is multiplied by. Empty for 1.
    row_weights: Vec<f64>,
}

impl Loss {
    pub(crate) fn cross_entropy(classes: usize) -> Self {
        Self::new(classes, |builder, logits, targets| builder.apply("loss", Op::SoftCrossEntropy, &[logits, targets]))
    }

    /// Cross-entropy against labels that were each left as they were with chance `kept`, and otherwise given another
    /// class. The model's probabilities go through the same noise first, so its optimum is the true labels' optimum.
    /// Class `weights` shift that optimum as weighting true labels would.
    pub(crate) fn through_noise(kept: f64, weights: &[f64], precision: Precision) -> Self {
        let (classes, mut inputs) = (weights.len(), Vec::new());
        let loss = Self::new(classes, |builder, logits, targets| {
            inputs = vec![builder.input("offsets", 1, classes), builder.input("noise", classes, classes)];
            let unweighted = builder.apply("unweighted", Op::AddRow, &[logits, inputs[0]]);
            let logs = builder.apply("logs", Op::LogSoftmax, &[unweighted]);
            let probabilities = builder.apply("probabilities", Op::Exp, &[logs]);
            let noisy = builder.apply("noisy", Op::Matmul, &[probabilities, inputs[1]]);
            let noisy_logits = builder.apply("noisy logits", Op::Log, &[noisy]);
            builder.apply("loss", Op::SoftCrossEntropy, &[noisy_logits, targets])
        });
        let stray = (1.0 - kept) / (classes - 1) as f64;
        let noise = (0..classes * classes).map(|at| if at / classes == at % classes { kept } else { stray });
        let offsets = Tensor::collect(precision, 1, classes, weights.iter().map(|&weight| -libm::log(weight)));
        let values = [offsets, Tensor::collect(precision, classes, classes, noise)].map(Arc::new);
        Self { constants: inputs.into_iter().zip(values).collect(), ..loss }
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
        Self { plan: Plan::local(Arc::new(circuit), &[scores]), scores, targets, losses, constants: Vec::new() }
    }

    pub(crate) fn evaluate(&self, scores: Arc<Tensor>, targets: Tensor) -> Result<Losses<'_>, CircuitError> {
        let circuit = &self.plan.circuit;
        let mut tape = Tape::new(circuit, scores.precision(), scores.rows());
        self.constants.iter().for_each(|(wire, value)| tape.bind(*wire, value.clone()));
        tape.bind(self.scores, scores);
        tape.bind(self.targets, Arc::new(targets));
        self.plan.rounds[0].local.run_forward(circuit, &mut tape)?;
        Ok(Losses { loss: self, tape, row_weights: Vec::new() })
    }
}

impl Losses<'_> {
    pub(super) fn weighted(self, row_weights: Vec<f64>) -> Self {
        Self { row_weights, ..self }
    }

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
        let Loss { plan, scores, .. } = self.loss;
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
