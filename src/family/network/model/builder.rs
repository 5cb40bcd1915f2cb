//! Building a model. Every node builds the whole circuit, but holds values only for its own inputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use autodiff::circuit::{Builder, CircuitError, Op, Plan, RowCount, Schedule, Shape, Wire};
use autodiff::tensor::{Features, Precision, Tensor};
use base::node::NodeId;
use base::random::Stream;

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub(crate) wire: Wire,
    pub(crate) initial: Arc<Tensor>,
    /// How many inputs its layer has, which scales random moves.
    pub(crate) fan_in: usize,
    pub(crate) layer: Layer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    Hidden,
    /// Output weights, with one row for each column of this wire.
    Output(Wire),
    OutputBias,
}

/// A placed circuit and one node's inputs to it.
pub(crate) struct Model {
    pub(crate) node: NodeId,
    pub(crate) plan: Arc<Plan>,
    pub(crate) precision: Precision,
    pub(crate) table: Option<(Wire, Arc<dyn Features>)>,
    pub(crate) constants: Vec<(Wire, Arc<Tensor>)>,
    pub(crate) parameters: Vec<Parameter>,
}

impl Model {
    /// Replaces every constant and initial parameter by the tensor of its name.
    pub(crate) fn load(&mut self, tensors: &BTreeMap<String, Tensor>) -> Result<(), CircuitError> {
        let circuit = &self.plan.circuit;
        let parameters = self.parameters.iter_mut().map(|parameter| (parameter.wire, &mut parameter.initial));
        for (wire, value) in self.constants.iter_mut().map(|(wire, value)| (*wire, value)).chain(parameters) {
            let fits = |stored: &&Tensor| circuit.shape(wire).fits(stored, 0) && stored.precision() == self.precision;
            let stored = tensors.get(circuit.name(wire)).filter(fits);
            let problem = "the stored model lacks it, or has it in another shape. Copy the shard from the run again";
            *value = Arc::new(stored.ok_or_else(|| CircuitError::at(circuit.name(wire), problem))?.clone());
        }
        Ok(())
    }
}

/// A wire and how many columns it has.
pub(crate) type SizedWire = (Wire, usize);

pub(crate) struct ModelBuilder {
    builder: Builder,
    /// Each wire's node.
    nodes: Vec<NodeId>,
    wanted: Vec<Wire>,
    /// The node that is building.
    own: NodeId,
    /// The node that new wires go to, and what their names start with.
    current: (NodeId, String),
    weights: Stream,
    precision: Precision,
    table: Option<(Wire, Arc<dyn Features>)>,
    constants: Vec<(Wire, Arc<Tensor>)>,
    parameters: Vec<Undrawn>,
}

/// A parameter whose values wait until the circuit is known to be within its limits.
struct Undrawn {
    wire: Wire,
    shape: [usize; 2],
    fan_in: usize,
    layer: Layer,
    deviation: f64,
    value: Option<Tensor>,
}

impl Undrawn {
    /// It draws even if it has a value, so that giving one does not change the others.
    fn draw(self, precision: Precision, weights: &mut Stream) -> Parameter {
        let Self { wire, shape: [rows, columns], fan_in, layer, deviation, value } = self;
        let draw = |_| if deviation == 0.0 { 0.0 } else { deviation * weights.normal() };
        let drawn = Tensor::collect(precision, rows, columns, (0..rows * columns).map(draw));
        Parameter { wire, initial: Arc::new(value.unwrap_or(drawn)), fan_in, layer }
    }
}

impl ModelBuilder {
    /// `weights` draws the initial weights of node `own`.
    pub(crate) fn new(own: NodeId, precision: Precision, weights: Stream) -> Self {
        let (builder, current) = (Builder::new(), (NodeId::COORDINATOR, String::new()));
        let (nodes, wanted, constants, parameters) = (vec![], vec![], vec![], vec![]);
        Self { builder, nodes, wanted, own, current, weights, precision, table: None, constants, parameters }
    }

    /// Places what follows on `node`, and names it after `party`.
    pub(crate) fn on(&mut self, node: NodeId, party: &str) {
        self.current = (node, format!("{party}/"));
    }

    fn is_own(&self) -> bool {
        self.current.0 == self.own
    }

    fn input(&mut self, name: &str, shape: Shape) -> Wire {
        self.nodes.push(self.current.0);
        self.builder.shaped_input(format!("{}{name}", self.current.1), shape)
    }

    pub(crate) fn apply(&mut self, name: &str, op: Op, arguments: &[Wire]) -> Wire {
        self.nodes.push(self.current.0);
        self.builder.apply(format!("{}{name}", self.current.1), op, arguments)
    }

    /// The current node's columns. Only that node passes the `table`.
    pub(crate) fn features(&mut self, width: usize, table: Option<Arc<dyn Features>>) -> SizedWire {
        self.table("features", width, table)
    }

    /// Like [`features`](Self::features), under another name.
    pub(crate) fn table(&mut self, name: &str, width: usize, table: Option<Arc<dyn Features>>) -> SizedWire {
        let wire = self.input(name, Shape::batch(width));
        if self.is_own() {
            self.table = table.map(|table| (wire, table));
        }
        (wire, width)
    }

    /// An input that training leaves alone. Only the current node passes the `value`.
    pub(crate) fn constant(&mut self, name: &str, shape: [usize; 2], value: Option<&Tensor>) -> Wire {
        let wire = self.input(name, Shape::fixed(shape[0], shape[1]));
        self.constants.extend(value.map(|value| (wire, Arc::new(value.clone()))));
        wire
    }

    /// An input that training moves. It starts at N(0, `deviation`²).
    fn parameter(
        &mut self,
        name: &str,
        [rows, columns]: [usize; 2],
        fan_in: usize,
        deviation: f64,
        layer: Layer,
    ) -> Wire {
        let wire = self.input(name, Shape::fixed(rows, columns));
        self.wanted.push(wire);
        if self.is_own() {
            self.parameters.push(Undrawn { wire, shape: [rows, columns], fan_in, layer, deviation, value: None });
        }
        wire
    }

    /// A parameter of a user's circuit. It starts at `value`, or else at N(0, 1 / rows).
    pub(crate) fn free_parameter(&mut self, name: &str, shape: [usize; 2], value: Option<Tensor>) {
        self.parameter(name, shape, shape[0], (shape[0] as f64).recip().sqrt(), Layer::Hidden);
        if let Some(value) = value.filter(|_| self.is_own()) {
            self.parameters.last_mut().expect("it was just added").value = Some(value.to_precision(self.precision));
        }
    }

    /// A hidden layer. Its weights start at N(0, 1 / fan-in) and its bias at zero.
    pub(crate) fn hidden(&mut self, name: &str, input: SizedWire, width: usize, activation: Op) -> SizedWire {
        let (sum, _) = self.projection(name, input, width);
        (self.apply(name, activation, &[sum]), width)
    }

    /// A hidden layer without its activation.
    pub(crate) fn projection(&mut self, name: &str, (input, fan_in): SizedWire, width: usize) -> SizedWire {
        let deviation = (fan_in as f64).recip().sqrt();
        let weights = self.parameter(&format!("{name}.weights"), [fan_in, width], fan_in, deviation, Layer::Hidden);
        let bias = self.parameter(&format!("{name}.bias"), [1, width], fan_in, 0.0, Layer::Hidden);
        let product = self.apply(&format!("{name}.product"), Op::Matmul, &[input, weights]);
        (self.apply(&format!("{name}.sum"), Op::AddRow, &[product, bias]), width)
    }

    /// The current node's share of the logits. It starts at zero.
    pub(crate) fn output(&mut self, (input, fan_in): SizedWire, width: usize, with_bias: bool) -> Wire {
        let weights = self.parameter("output.weights", [fan_in, width], fan_in, 0.0, Layer::Output(input));
        let product = self.apply("output.product", Op::Matmul, &[input, weights]);
        if with_bias { self.bias((product, width), fan_in) } else { product }
    }

    /// Adds the output bias, which starts at zero.
    pub(crate) fn bias(&mut self, (product, width): SizedWire, fan_in: usize) -> Wire {
        let bias = self.parameter("output.bias", [1, width], fan_in, 0.0, Layer::OutputBias);
        self.apply("output", Op::AddRow, &[product, bias])
    }

    /// Adds one or more wires from the left.
    pub(crate) fn sum(&mut self, terms: &[Wire]) -> Wire {
        let rest = terms.iter().enumerate().skip(1);
        rest.fold(terms[0], |sum, (index, &term)| self.apply(&format!("sum{index}"), Op::Add, &[sum, term]))
    }

    pub(crate) fn finish(self, output: Wire, workers: usize) -> Result<Model, CircuitError> {
        self.plan(output, workers).map(PlannedModel::draw)
    }

    /// Checks and places the circuit, without the memory that its parameters take.
    pub(crate) fn plan(self, output: Wire, workers: usize) -> Result<PlannedModel, CircuitError> {
        let circuit = Arc::new(self.builder.finish(&[output])?);
        let own = circuit.wires().filter(|wire| self.nodes[wire.0] == self.own).map(|wire| circuit.shape(wire));
        let row_values = own.filter(|shape| shape.rows == RowCount::Batch).map(|shape| shape.columns).sum();
        let schedule = Schedule::standard(&circuit);
        let plan = Arc::new(Plan::new(circuit, &schedule, &self.nodes, workers, &self.wanted));
        let Self { own: node, precision, table, constants, parameters, weights, .. } = self;
        let model = Model { node, plan, precision, table, constants, parameters: Vec::new() };
        Ok(PlannedModel { model, row_values, parameters, weights })
    }
}

/// A model whose parameters have yet to be drawn.
pub(crate) struct PlannedModel {
    model: Model,
    /// The values that this node computes for each row.
    row_values: usize,
    parameters: Vec<Undrawn>,
    weights: Stream,
}

impl PlannedModel {
    pub(crate) fn plan(&self) -> &Plan {
        &self.model.plan
    }

    /// The bytes in one copy of this node's parameters.
    pub(crate) fn parameter_bytes(&self) -> u64 {
        let values: usize = self.parameters.iter().map(|parameter| parameter.shape[0] * parameter.shape[1]).sum();
        (values * self.model.precision.bytes()) as u64
    }

    /// The bytes that this node's tape holds for each row.
    pub(crate) fn row_bytes(&self) -> u64 {
        (self.row_values * self.model.precision.bytes()) as u64
    }

    pub(crate) fn draw(self) -> Model {
        let Self { model, parameters, mut weights, .. } = self;
        let parameters =
            parameters.into_iter().map(|parameter| parameter.draw(model.precision, &mut weights)).collect();
        Model { parameters, ..model }
    }
}
