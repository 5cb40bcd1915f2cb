//! The forward tape and the reverse sweep. Neither names an operation.

use std::sync::Arc;

use super::op::Primal;
use super::{Circuit, CircuitError, Port, Wire};
use crate::tensor::{Precision, Tensor};

/// What one node knows of one evaluation. Events must reach it in the order of a legal schedule.
#[derive(Debug)]
pub struct Tape {
    precision: Precision,
    batch: usize,
    values: Vec<Option<Arc<Tensor>>>,
    /// Each port's contribution waits here until its source's cotangent is needed.
    slots: Vec<Option<Tensor>>,
    /// The cotangent of an operation, and how many of its ports have yet to use it.
    cotangents: Vec<Option<(Tensor, usize)>>,
}

impl Tape {
    pub fn new(circuit: &Circuit, precision: Precision, batch: usize) -> Self {
        let wires = circuit.wires().len();
        let slots = vec![None; circuit.ports().len()];
        Self { precision, batch, values: vec![None; wires], slots, cotangents: vec![None; wires] }
    }

    pub fn batch(&self) -> usize {
        self.batch
    }

    /// Records a value that this node holds, and so has checked already.
    pub fn bind(&mut self, wire: Wire, value: Arc<Tensor>) {
        self.values[wire.0] = Some(value);
    }

    /// Records a value from a caller or a peer.
    pub fn import(&mut self, circuit: &Circuit, wire: Wire, value: Arc<Tensor>) -> Result<(), CircuitError> {
        self.check(circuit, wire, &value, "value")?;
        self.bind(wire, value);
        Ok(())
    }

    pub fn value(&self, wire: Wire) -> &Arc<Tensor> {
        self.values[wire.0].as_ref().expect("a legal schedule computes a wire before using it")
    }

    pub fn forward(&mut self, circuit: &Circuit, wire: Wire) -> Result<(), CircuitError> {
        let op = circuit.op(wire).expect("an input has no event");
        let value = op.value(&self.arguments(circuit, wire));
        let value = value.map_err(|problem| CircuitError::at(circuit.name(wire), problem))?;
        self.import(circuit, wire, Arc::new(value))
    }

    /// Pulls the consumer's cotangent back through one of its argument ports.
    pub fn reverse(&mut self, circuit: &Circuit, port: Port) -> Result<(), CircuitError> {
        let wire = circuit.consumer(port).expect("an output port is seeded, not reversed");
        let ports = circuit.argument_ports(wire);
        let (cotangent, waiting) = match self.cotangents[wire.0].take() {
            Some(summed) => summed,
            None => (self.cotangent(circuit, wire)?, ports.len()),
        };
        let sources = circuit.arguments(wire);
        let arguments = &|index: usize| &**self.value(sources[index]);
        let primal = Primal { arguments, value: self.value(wire), cotangent: &cotangent };
        let op = circuit.op(wire).expect("a consumer is an operation");
        let contribution = op.pullback(&primal, port.0 - ports.start);
        if !contribution.is_finite() {
            let problem = format!("{} has no finite pullback at these values", op.name());
            return Err(CircuitError::not_finite(circuit.name(wire), problem));
        }
        self.cotangents[wire.0] = (waiting > 1).then_some((cotangent, waiting - 1));
        self.slots[port.0] = Some(contribution);
        Ok(())
    }

    /// Puts a seed, or a contribution from a peer, in its port's slot.
    pub fn deliver(&mut self, circuit: &Circuit, port: Port, contribution: Tensor) -> Result<(), CircuitError> {
        self.check(circuit, circuit.source(port), &contribution, "cotangent")?;
        self.slots[port.0] = Some(contribution);
        Ok(())
    }

    /// Takes a contribution out, to send it to the node of its source.
    pub fn take(&mut self, port: Port) -> Tensor {
        self.slots[port.0].take().expect("a legal schedule delivers each contribution once")
    }

    /// Sums a wire's contributions. Slots add in port order, so arrival order cannot change the bits.
    pub fn cotangent(&mut self, circuit: &Circuit, wire: Wire) -> Result<Tensor, CircuitError> {
        let Some((&first, rest)) = circuit.uses(wire).split_first() else {
            let shape = circuit.shape(wire);
            return Ok(Tensor::filled(self.precision, shape.rows_in(self.batch), shape.columns, 0.0));
        };
        let mut sum = self.take(first);
        rest.iter().for_each(|&port| sum.accumulate(&self.take(port)));
        if !rest.is_empty() && !sum.is_finite() {
            return Err(CircuitError::not_finite(circuit.name(wire), "its cotangent is not finite"));
        }
        Ok(sum)
    }

    fn arguments(&self, circuit: &Circuit, wire: Wire) -> Vec<&Tensor> {
        circuit.arguments(wire).iter().map(|&source| &**self.value(source)).collect()
    }

    fn check(&self, circuit: &Circuit, wire: Wire, tensor: &Tensor, what: &str) -> Result<(), CircuitError> {
        let shape = circuit.shape(wire);
        let problem = if !shape.fits(tensor, self.batch) {
            let expected = format!("{}×{}", shape.rows_in(self.batch), shape.columns);
            format!("its {what} is {}×{}, expected {expected}", tensor.rows(), tensor.columns())
        } else if tensor.precision() != self.precision {
            format!("its {what} is {:?}, expected {:?}", tensor.precision(), self.precision)
        } else if !tensor.is_finite() {
            return Err(CircuitError::not_finite(circuit.name(wire), format!("its {what} is not finite")));
        } else {
            return Ok(());
        };
        Err(CircuitError::at(circuit.name(wire), problem))
    }
}
