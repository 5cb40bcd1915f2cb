//! Writing a circuit down, one wire at a time or from other circuits.

use std::collections::{HashMap, HashSet};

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

    #[doc(hidden)]
    pub fn shaped_input(&mut self, name: impl Into<String>, shape: Shape) -> Wire {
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

    /// Adds a copy of `circuit`, and returns its outputs. Each wire of `feeds` stands for one of its inputs, in order.
    /// A name that is taken gets a number.
    fn include(&mut self, circuit: &Circuit, feeds: &[Wire]) -> Vec<Wire> {
        let fed: HashMap<Wire, Wire> = circuit.inputs().zip(feeds.iter().copied()).collect();
        let mut fresh = (self.wires.len()..).map(Wire);
        let copies: Vec<Wire> =
            circuit.wires().filter_map(|wire| fed.get(&wire).copied().or_else(|| fresh.next())).collect();
        let mut taken: HashSet<String> = self.wires.iter().map(|(name, _)| name.clone()).collect();
        for wire in circuit.wires().filter(|wire| !fed.contains_key(wire)) {
            let mut name = circuit.name(wire).to_owned();
            while !taken.insert(name.clone()) {
                name = format!("{name}#{}", self.wires.len());
            }
            let arguments: Vec<Wire> = circuit.arguments(wire).iter().map(|source| copies[source.0]).collect();
            match circuit.op(wire) {
                Some(op) => self.apply(name, op.clone(), &arguments),
                None => self.shaped_input(name, circuit.shape(wire)),
            };
        }
        circuit.outputs().iter().map(|wire| copies[wire.0]).collect()
    }

    fn push(&mut self, name: String, definition: Definition) -> Wire {
        self.wires.push((name, definition));
        Wire(self.wires.len() - 1)
    }
}

impl Circuit {
    /// Sequential composition: this circuit's outputs feed the inputs of `next`, in order.
    ///
    /// A wire of `next` whose name is taken gets `#` and a number.
    ///
    /// ```
    /// use cotangent::{Builder, Op, Tensor};
    ///
    /// let mut builder = Builder::new();
    /// let x = builder.input("x", 1, 1);
    /// let y = builder.apply("y", Op::Mul, &[x, x]);
    /// let square = builder.finish(&[y])?;
    /// let fourth = square.then(&square)?;
    /// assert_eq!(fourth.evaluate(&[Tensor::new(1, 1, vec![3.0])?])?[0].to_vec(), [81.0]);
    /// # Ok::<(), cotangent::CircuitError>(())
    /// ```
    pub fn then(&self, next: &Self) -> Result<Self, CircuitError> {
        let (outputs, inputs) = (self.outputs().len(), next.inputs().count());
        if outputs != inputs {
            return Err(CircuitError::whole(format!("{outputs} outputs cannot feed {inputs} inputs")));
        }
        for (&output, input) in self.outputs().iter().zip(next.inputs()) {
            if self.shape(output) != next.shape(input) {
                let problem =
                    format!("it is {}, and {:?} is {}", next.shape(input), self.name(output), self.shape(output));
                return Err(CircuitError::at(next.name(input), problem));
            }
        }
        let mut builder = Builder::new();
        let middle = builder.include(self, &[]);
        let outputs = builder.include(next, &middle);
        builder.finish(&outputs)
    }

    /// The two circuits side by side: this one's inputs and outputs, then the other's.
    pub fn tensor(&self, other: &Self) -> Result<Self, CircuitError> {
        let mut builder = Builder::new();
        let outputs = [builder.include(self, &[]), builder.include(other, &[])].concat();
        builder.finish(&outputs)
    }
}
