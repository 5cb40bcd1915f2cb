//! Radial features: Z(exp(−‖x − c‖² / h)) for each landmark c.

use std::ops::Range;
use std::sync::Arc;

use autodiff::circuit::{CircuitError, Op, Tape};
use autodiff::tensor::{Precision, Real, Tensor, kernel, with_precision};
use base::node::NodeId;
use base::random::Stream;

use super::builder::SizedWire;
use super::{Model, ModelBuilder, Scaling};

/// The constants of one node's radial features.
#[derive(Clone, Debug)]
pub(crate) struct Rbf {
    centres: Tensor,
    /// −1 / h, for each centre.
    decay: Tensor,
    scaling: Scaling,
}

fn squared_distances(a: &Tensor, b: &Tensor) -> Vec<f64> {
    with_precision!(a.precision(), T => {
        let distances = kernel::squared_distance::<T>([a.rows(), a.columns(), b.rows()], a.values(), b.values());
        distances.into_iter().map(Real::to_f64).collect()
    })
}

impl Rbf {
    /// Keeps the landmarks in `own`. The bandwidth h is half the median squared distance between all of them.
    pub(crate) fn fit(training: &Tensor, landmarks: &Tensor, own: Range<usize>) -> Self {
        let count = landmarks.rows();
        let all = squared_distances(landmarks, landmarks).into_iter().enumerate();
        // Equal landmarks say nothing of the scale, and on categorical columns they can be the majority.
        let mut pairs: Vec<f64> =
            all.filter(|&(at, gap)| at / count < at % count && gap > 0.0).map(|pair| pair.1).collect();
        pairs.sort_by(f64::total_cmp);
        let bandwidth = match pairs.len() {
            0 => 1.0,
            length => (pairs[(length - 1) / 2] + pairs[length / 2]) / 4.0,
        };
        let centres = landmarks.gather(&own.map(|row| row as u32).collect::<Vec<_>>());
        let mut bumps = squared_distances(training, &centres);
        bumps.iter_mut().for_each(|value| *value /= -bandwidth);
        kernel::exp(&mut bumps);
        let scaling = Scaling::fit(&Tensor::collect(training.precision(), training.rows(), centres.rows(), bumps));
        Self { decay: Tensor::filled(training.precision(), 1, centres.rows(), -1.0 / bandwidth), centres, scaling }
    }

    /// The features of a whole table.
    pub(crate) fn features(&self, table: Arc<Tensor>) -> Result<Arc<Tensor>, CircuitError> {
        let mut builder = ModelBuilder::new(NodeId::COORDINATOR, table.precision(), Stream::new(0, "unused"));
        let input = builder.features(table.columns(), None);
        let (output, _) = Self::assemble(&mut builder, input, self.centres.rows(), Some(self));
        let Model { plan, constants, precision, .. } = builder.finish(output, 0)?;
        let mut tape = Tape::new(&plan.circuit, precision, table.rows());
        constants.into_iter().chain([(input.0, table)]).for_each(|(wire, value)| tape.bind(wire, value));
        plan.rounds[0].local.run_forward(&plan.circuit, &mut tape)?;
        Ok(tape.value(output).clone())
    }

    /// Constants of the right shapes, for a stored model to replace.
    pub(crate) fn blank(precision: Precision, count: usize, width: usize) -> Self {
        let zeros = |rows, columns| Tensor::filled(precision, rows, columns, 0.0);
        Self { centres: zeros(count, width), decay: zeros(1, count), scaling: Scaling::fit(&zeros(1, count)) }
    }

    /// Adds `count` radial features to the circuit. Only the current node passes its `constants`.
    pub(crate) fn assemble(
        builder: &mut ModelBuilder,
        (input, width): SizedWire,
        count: usize,
        constants: Option<&Self>,
    ) -> SizedWire {
        let centres = builder.constant("rbf.centres", [count, width], constants.map(|rbf| &rbf.centres));
        let decay = builder.constant("rbf.decay", [1, count], constants.map(|rbf| &rbf.decay));
        let shift = builder.constant("rbf.shift", [1, count], constants.map(|rbf| &rbf.scaling.shift));
        let scale = builder.constant("rbf.scale", [1, count], constants.map(|rbf| &rbf.scaling.scale));
        let distances = builder.apply("rbf.distances", Op::SquaredDistance, &[input, centres]);
        let exponents = builder.apply("rbf.exponents", Op::MulRow, &[distances, decay]);
        let bumps = builder.apply("rbf.bumps", Op::Exp, &[exponents]);
        let centred = builder.apply("rbf.centred", Op::AddRow, &[bumps, shift]);
        (builder.apply("rbf", Op::MulRow, &[centred, scale]), count)
    }
}
