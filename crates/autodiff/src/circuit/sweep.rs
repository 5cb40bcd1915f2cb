//! Evaluating a circuit and pulling back, on one node.

use std::sync::Arc;

use super::{Circuit, CircuitError, Event, Schedule, Tape};
use crate::tensor::Tensor;

/// A circuit's outputs, and what their seeds pull back to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pullback {
    /// One for each output.
    pub outputs: Vec<Tensor>,
    /// One for each input, in the order of definition.
    pub cotangents: Vec<Tensor>,
}

impl Pullback {
    #[doc(hidden)]
    pub fn new(outputs: Vec<Tensor>, cotangents: Vec<Tensor>) -> Self {
        Self { outputs, cotangents }
    }
}

impl Tensor {
    /// An `f64` tensor from its values, row by row.
    pub fn new(rows: usize, columns: usize, values: Vec<f64>) -> Result<Self, CircuitError> {
        if values.is_empty() || rows.checked_mul(columns) != Some(values.len()) {
            return Err(CircuitError::whole(format!("{} values do not fill a {rows}×{columns} tensor", values.len())));
        }
        Ok(Self::from_vec(rows, columns, values))
    }
}

fn expect_count(what: &str, got: &[Tensor], expected: usize) -> Result<(), CircuitError> {
    let refusal = || CircuitError::whole(format!("the circuit takes {expected} {what}, and got {}", got.len()));
    (got.len() == expected).then_some(()).ok_or_else(refusal)
}

impl Circuit {
    /// The outputs, for one tensor for each input. All must have the same precision.
    pub fn evaluate(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>, CircuitError> {
        let mut tape = self.tape(inputs)?;
        let mut operations = self.order().iter().filter(|&&wire| self.op(wire).is_some());
        operations.try_for_each(|&wire| tape.forward(self, wire))?;
        Ok(self.read_outputs(&tape))
    }

    /// Evaluates the circuit, and pulls one seed for each output back to the inputs.
    pub fn pull_back(&self, inputs: &[Tensor], seeds: &[Tensor]) -> Result<Pullback, CircuitError> {
        self.sweep(&Schedule::standard(self), inputs, seeds)
    }

    /// Like [`pull_back`](Self::pull_back), in the order of a schedule. Every schedule gives the same bits.
    ///
    /// ```
    /// use cotangent::{Builder, Op, Schedule, Tensor};
    ///
    /// let mut builder = Builder::new();
    /// let x = builder.input("x", 1, 2);
    /// let (a, b) = (builder.apply("a", Op::Tanh, &[x]), builder.apply("b", Op::Exp, &[x]));
    /// let circuit = builder.finish(&[a, b])?;
    /// let (inputs, seeds) = ([Tensor::new(1, 2, vec![0.1, 0.7])?], vec![Tensor::new(1, 2, vec![1.0, -3.0])?; 2]);
    ///
    /// let shuffled = circuit.pull_back_in(&Schedule::random(&circuit, 7), &inputs, &seeds)?;
    /// assert_eq!(shuffled, circuit.pull_back(&inputs, &seeds)?);
    /// # Ok::<(), cotangent::CircuitError>(())
    /// ```
    pub fn pull_back_in(
        &self,
        schedule: &Schedule,
        inputs: &[Tensor],
        seeds: &[Tensor],
    ) -> Result<Pullback, CircuitError> {
        schedule.check(self)?;
        self.sweep(schedule, inputs, seeds)
    }

    fn sweep(&self, schedule: &Schedule, inputs: &[Tensor], seeds: &[Tensor]) -> Result<Pullback, CircuitError> {
        let mut tape = self.tape(inputs)?;
        expect_count("seeds", seeds, self.outputs().len())?;
        let first_output = self.ports().len() - seeds.len();
        for &event in schedule.events() {
            match event {
                Event::Forward(wire) => tape.forward(self, wire)?,
                Event::Reverse(port) if port.0 < first_output => tape.reverse(self, port)?,
                Event::Reverse(port) => tape.deliver(self, port, seeds[port.0 - first_output].clone())?,
            }
        }
        let cotangents = self.inputs().map(|wire| tape.cotangent(self, wire)).collect::<Result<_, _>>()?;
        Ok(Pullback { outputs: self.read_outputs(&tape), cotangents })
    }

    /// Refuses inputs and seeds that do not fit the circuit.
    #[doc(hidden)]
    pub fn check_values(&self, inputs: &[Tensor], seeds: &[Tensor]) -> Result<(), CircuitError> {
        let mut tape = self.tape(inputs)?;
        expect_count("seeds", seeds, self.outputs().len())?;
        self.output_ports().zip(seeds).try_for_each(|(port, seed)| tape.deliver(self, port, seed.clone()))
    }

    fn tape(&self, inputs: &[Tensor]) -> Result<Tape, CircuitError> {
        expect_count("inputs", inputs, self.inputs().count())?;
        let mut tape = Tape::new(self, inputs.first().map(Tensor::precision).unwrap_or_default(), 0);
        self.inputs().zip(inputs).try_for_each(|(wire, value)| tape.import(self, wire, Arc::new(value.clone())))?;
        Ok(tape)
    }

    fn read_outputs(&self, tape: &Tape) -> Vec<Tensor> {
        self.outputs().iter().map(|&wire| Tensor::clone(tape.value(wire))).collect()
    }
}
