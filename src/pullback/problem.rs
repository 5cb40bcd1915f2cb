//! A circuit file, as a circuit with its values and placement.

use autodiff::circuit::file::CircuitFile;
use autodiff::circuit::{Circuit, CircuitError, Placement, Schedule};
use autodiff::tensor::Tensor;
use base::node::NodeId;

/// A circuit file places its wires on the coordinator and this many workers.
pub(super) const WORKERS: usize = 2;

pub(crate) struct Problem {
    pub(crate) file: CircuitFile,
    pub(crate) circuit: Circuit,
}

impl Problem {
    pub(crate) fn new(file: CircuitFile) -> Result<Self, CircuitError> {
        Ok(Self { circuit: file.circuit()?, file })
    }

    pub(crate) fn schedule(&self, seed: Option<u64>) -> Schedule {
        seed.map_or_else(|| Schedule::standard(&self.circuit), |seed| Schedule::random(&self.circuit, seed))
    }

    /// A wire without `on` goes where `seed` puts it, or else on the coordinator.
    pub(crate) fn placement(&self, seed: Option<u64>) -> Result<Placement, CircuitError> {
        let drawn = seed.map(|seed| Placement::random(&self.circuit, WORKERS, seed)).transpose()?;
        let names: Vec<String> = NodeId::all(WORKERS).map(Placement::name).collect();
        let node = |(at, (wire, on)): (usize, (&str, Option<&str>))| match on {
            None => Ok(drawn.as_ref().map_or(NodeId::COORDINATOR.index(), |drawn| drawn.nodes()[at])),
            Some(on) => (names.iter().position(|name| name == on))
                .ok_or_else(|| CircuitError::at(wire, format!("`on` is {on:?}, expected one of {}", names.join(", ")))),
        };
        Placement::new(self.file.wires().enumerate().map(node).collect::<Result<_, _>>()?)
    }

    /// The value of the input at `index`.
    pub(super) fn input(&self, index: usize) -> Result<Tensor, CircuitError> {
        self.file.tensor(
            &self.circuit,
            autodiff::circuit::Wire(index),
            "value",
            self.file.inputs[index].value.as_deref(),
        )
    }

    pub(crate) fn inputs(&self) -> Result<Vec<Tensor>, CircuitError> {
        (0..self.file.inputs.len()).map(|index| self.input(index)).collect()
    }

    pub(crate) fn seeds(&self) -> Result<Vec<Tensor>, CircuitError> {
        let outputs = self.circuit.outputs().iter().zip(&self.file.outputs);
        outputs.map(|(&wire, output)| self.file.tensor(&self.circuit, wire, "seed", output.seed.as_deref())).collect()
    }
}
