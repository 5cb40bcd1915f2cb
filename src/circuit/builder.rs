//! Writing a circuit down, one wire at a time.

use super::graph::Definition;
use super::{Circuit, CircuitError, Op, Shape, Wire};

/// Collects inputs and operations. [`Builder::finish`] checks them.
#[derive(Clone, Debug, Default)]
pub struct Builder {
    wires: Vec<(String, Definition)>,
}

impl Builder {
    /// An empty circuit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input of the given shape.
    pub fn input(&mut self, name: impl Into<String>, rows: usize, columns: usize) -> Wire {
        self.shaped_input(name, Shape::fixed(rows, columns))
    }

    pub(crate) fn shaped_input(&mut self, name: impl Into<String>, shape: Shape) -> Wire {
        self.push(name.into(), Definition::Input(shape))
    }

    /// Adds an operation on other wires, and returns the wire that carries its result.
    pub fn apply(&mut self, name: impl Into<String>, op: Op, arguments: &[Wire]) -> Wire {
        self.push(name.into(), Definition::Apply(op, arguments.to_vec()))
    }

    /// Checks names, shapes and limits. A wire may be an output more than once.
    pub fn finish(self, outputs: &[Wire]) -> Result<Circuit, CircuitError> {
        Circuit::new(self.wires, outputs.to_vec())
    }

    fn push(&mut self, name: String, definition: Definition) -> Wire {
        self.wires.push((name, definition));
        Wire(self.wires.len() - 1)
    }
}
