//! A checked circuit: its wires, their shapes, and the ports that join them.

use std::collections::HashSet;
use std::ops::Range;

use super::{CircuitError, Op, Shape};

/// The most wires in a circuit.
pub(crate) const WIRE_LIMIT: usize = 1 << 20;
/// The most values on one wire.
pub(crate) const WIRE_VALUE_LIMIT: usize = 1 << 26;
/// The most values on one tape: on every wire, and in the slot of every port.
pub(crate) const TAPE_VALUE_LIMIT: usize = 1 << 28;

/// An input, or the result of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wire(#[doc(hidden)] pub usize);

/// One use of a wire: as an argument, or as an output.
///
/// Ports are ordered by the consumer's place in the definition, then by argument, with outputs last. Contributions to
/// a wire's cotangent add in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port(pub(crate) usize);

#[derive(Clone, Debug)]
pub(crate) enum Definition {
    Input(Shape),
    Apply(Op, Vec<Wire>),
}

#[derive(Clone, Debug)]
struct Entry {
    name: String,
    definition: Definition,
    shape: Shape,
    first_port: usize,
    uses: Vec<Port>,
}

/// A finite, acyclic, typed circuit.
#[derive(Clone, Debug)]
pub struct Circuit {
    wires: Vec<Entry>,
    /// For each port, its source and, unless it is an output, its consumer.
    ports: Vec<(Wire, Option<Wire>)>,
    outputs: Vec<Wire>,
    /// Every wire, after all its arguments.
    order: Vec<Wire>,
}

impl Circuit {
    /// The definitions may come in any order.
    pub(super) fn new(definitions: Vec<(String, Definition)>, outputs: Vec<Wire>) -> Result<Self, CircuitError> {
        if definitions.len() > WIRE_LIMIT {
            return Err(CircuitError::whole(format!("{} wires; the limit is {WIRE_LIMIT}", definitions.len())));
        }
        let mut names = HashSet::new();
        if let Some((name, _)) = definitions.iter().find(|(name, _)| !names.insert(name.as_str())) {
            return Err(CircuitError::at(name, "it is defined twice; give each wire its own name"));
        }
        let entry =
            |(name, definition)| Entry { name, definition, shape: Shape::fixed(0, 0), first_port: 0, uses: vec![] };
        let wires = definitions.into_iter().map(entry).collect();
        let mut circuit = Self { wires, ports: Vec::new(), outputs, order: Vec::new() };
        circuit.connect()?;
        circuit.sort()?;
        circuit.infer_shapes()?;
        circuit.check_size(1)?;
        Ok(circuit)
    }

    fn connect(&mut self) -> Result<(), CircuitError> {
        for wire in self.wires() {
            self.wires[wire.0].first_port = self.ports.len();
            let ports: Vec<_> = self.arguments(wire).iter().map(|&source| (source, Some(wire))).collect();
            self.ports.extend(ports);
        }
        self.ports.extend(self.outputs.iter().map(|&source| (source, None)));
        for (port, &(source, consumer)) in self.ports.iter().enumerate() {
            let Some(entry) = self.wires.get_mut(source.0) else {
                return Err(match consumer {
                    Some(consumer) => {
                        CircuitError::at(&self.wires[consumer.0].name, "it uses a wire of another circuit")
                    }
                    None => CircuitError::whole("an output is a wire of another circuit"),
                });
            };
            entry.uses.push(Port(port));
        }
        Ok(())
    }

    fn sort(&mut self) -> Result<(), CircuitError> {
        let mut waiting: Vec<usize> = self.wires().map(|wire| self.arguments(wire).len()).collect();
        let mut order: Vec<Wire> = self.wires().filter(|wire| waiting[wire.0] == 0).collect();
        let mut next = 0;
        while let Some(&wire) = order.get(next) {
            next += 1;
            for consumer in self.uses(wire).iter().filter_map(|&port| self.consumer(port)) {
                waiting[consumer.0] -= 1;
                if waiting[consumer.0] == 0 {
                    order.push(consumer);
                }
            }
        }
        let Some(mut wire) = self.wires().find(|wire| waiting[wire.0] > 0) else {
            self.order = order;
            return Ok(());
        };
        // A stuck wire may merely follow a cycle; walking back through stuck arguments ends on it.
        let mut seen = HashSet::new();
        while seen.insert(wire) {
            wire = *self.arguments(wire).iter().find(|source| waiting[source.0] > 0).expect("it waits for one");
        }
        Err(CircuitError::at(self.name(wire), "it depends on itself; a circuit must have no cycle"))
    }

    fn infer_shapes(&mut self) -> Result<(), CircuitError> {
        for &wire in &self.order {
            let entry = &self.wires[wire.0];
            let shape = match &entry.definition {
                Definition::Input(shape) => *shape,
                Definition::Apply(op, arguments) => {
                    let shapes: Vec<Shape> = arguments.iter().map(|source| self.wires[source.0].shape).collect();
                    op.shape(&shapes).map_err(|problem| CircuitError::at(&entry.name, problem))?
                }
            };
            if !(1..=WIRE_VALUE_LIMIT).contains(&shape.values_in(1)) {
                let problem = format!("its shape is {shape}; a wire holds from 1 to {WIRE_VALUE_LIMIT} values");
                return Err(CircuitError::at(&entry.name, problem));
            }
            self.wires[wire.0].shape = shape;
        }
        Ok(())
    }

    /// Refuses a batch whose tape would pass the limits, before anything is allocated.
    #[doc(hidden)]
    pub fn check_size(&self, batch: usize) -> Result<(), CircuitError> {
        let mut total = 0_usize;
        for entry in &self.wires {
            let values = entry.shape.values_in(batch);
            total = total.saturating_add(values.saturating_mul(1 + entry.uses.len()));
            let problem = if values > WIRE_VALUE_LIMIT {
                format!("its {values} values pass the limit of {WIRE_VALUE_LIMIT} on a wire")
            } else if total > TAPE_VALUE_LIMIT {
                format!(
                    "with it, the values and cotangents come to {total}, past the limit of {TAPE_VALUE_LIMIT} on a tape"
                )
            } else {
                continue;
            };
            return Err(CircuitError::at(&entry.name, problem));
        }
        Ok(())
    }

    /// Every wire, in the order of definition.
    pub fn wires(&self) -> impl ExactSizeIterator<Item = Wire> + use<> {
        (0..self.wires.len()).map(Wire)
    }

    /// The inputs, in the order of definition.
    pub fn inputs(&self) -> impl Iterator<Item = Wire> {
        self.wires().filter(|&wire| self.op(wire).is_none())
    }

    /// The outputs.
    pub fn outputs(&self) -> &[Wire] {
        &self.outputs
    }

    /// A wire's name.
    ///
    /// # Panics
    /// If the wire belongs to another circuit.
    pub fn name(&self, wire: Wire) -> &str {
        &self.wires[wire.0].name
    }

    #[doc(hidden)]
    pub fn shape(&self, wire: Wire) -> Shape {
        self.wires[wire.0].shape
    }

    /// The operation that makes a wire; none for an input.
    #[doc(hidden)]
    pub fn op(&self, wire: Wire) -> Option<&Op> {
        match &self.wires[wire.0].definition {
            Definition::Input(_) => None,
            Definition::Apply(op, _) => Some(op),
        }
    }

    #[doc(hidden)]
    pub fn arguments(&self, wire: Wire) -> &[Wire] {
        match &self.wires[wire.0].definition {
            Definition::Input(_) => &[],
            Definition::Apply(_, arguments) => arguments,
        }
    }

    #[doc(hidden)]
    pub fn order(&self) -> &[Wire] {
        &self.order
    }

    pub(crate) fn ports(&self) -> impl ExactSizeIterator<Item = Port> + use<> {
        (0..self.ports.len()).map(Port)
    }

    /// The numbers of the ports through which an operation takes its arguments.
    pub(crate) fn argument_ports(&self, wire: Wire) -> Range<usize> {
        let first = self.wires[wire.0].first_port;
        first..first + self.arguments(wire).len()
    }

    pub(crate) fn output_ports(&self) -> impl Iterator<Item = Port> + use<> {
        (self.ports.len() - self.outputs.len()..self.ports.len()).map(Port)
    }

    /// The ports that a wire feeds, in port order.
    #[doc(hidden)]
    pub fn uses(&self, wire: Wire) -> &[Port] {
        &self.wires[wire.0].uses
    }

    #[doc(hidden)]
    pub fn source(&self, port: Port) -> Wire {
        self.ports[port.0].0
    }

    /// The operation behind a port; none for an output.
    #[doc(hidden)]
    pub fn consumer(&self, port: Port) -> Option<Wire> {
        self.ports[port.0].1
    }
}
