//! The circuit that each node builds from a network's architecture.

use autodiff::circuit::file::CircuitFile;
use autodiff::circuit::{Op, Wire};
use base::error::Result;
use base::node::NodeId;

use super::architecture::PROJECTION_WIDTH;
use super::inputs::LocalInputs;
use super::model::{ModelBuilder, PlannedModel, Rbf, SizedWire};
use super::{Activation, Architecture, NetworkKind, custom, size};
use crate::family::ModelShape;

impl Architecture {
    pub(super) fn plan(&self, shape: ModelShape, own: &LocalInputs) -> Result<PlannedModel> {
        let mut builder = ModelBuilder::new(own.node, self.precision, own.weights.clone());
        let output = match &self.circuit {
            Some(circuit) => {
                custom::assemble(&mut builder, &CircuitFile::from_value(circuit)?, &self.participants, shape, own)?
            }
            None => self.assemble(&mut builder, shape, own),
        };
        // The circuit is well typed by now, so only its size can be wrong.
        builder.plan(output, self.participants.len() - 1).map_err(|error| size::too_large(self, own, error))
    }

    fn assemble(&self, builder: &mut ModelBuilder, shape: ModelShape, own: &LocalInputs) -> Wire {
        let parts: Vec<SizedWire> =
            self.holders(shape).into_iter().map(|node| self.party(builder, node, shape, own)).collect();
        let wires: Vec<_> = parts.iter().map(|part| part.0).collect();
        if self.top.is_empty() {
            builder.on(NodeId::COORDINATOR, "logits");
            let sum = builder.sum(&wires);
            return builder.bias((sum, shape.outputs), 1);
        }
        builder.on(self.top_node(), "/top");
        let joined =
            if let [only] = wires[..] { only } else { builder.apply("joined", Op::Concat { axis: 1 }, &wires) };
        let last = self.layers(builder, (joined, parts.iter().map(|part| part.1).sum()), &self.top);
        builder.output(last, shape.outputs, true)
    }

    /// One party's own layers. Nothing that crosses a link depends on its number of columns, so others assume one.
    fn party(&self, builder: &mut ModelBuilder, node: NodeId, shape: ModelShape, own: &LocalInputs) -> SizedWire {
        builder.on(node, &self.participants[node].name);
        let (table, width) = own.table.clone().filter(|_| node == own.node).unzip();
        let mut last = builder.features(width.unwrap_or(1), table);
        if self.kind == NetworkKind::Rbf {
            last = Rbf::assemble(builder, last, self.landmarks, own.rbf.as_ref().filter(|_| node == own.node));
        }
        let last = self.layers(builder, last, self.hidden_of(node));
        match (self.top.is_empty(), self.hidden_of(node).is_empty()) {
            (true, _) => (builder.output(last, shape.outputs, false), shape.outputs),
            (false, true) => builder.projection("projection", last, PROJECTION_WIDTH),
            (false, false) => last,
        }
    }

    fn layers(&self, builder: &mut ModelBuilder, input: SizedWire, widths: &[usize]) -> SizedWire {
        let activation = || if matches!(self.activation, Activation::Tanh) { Op::Tanh } else { Op::Relu };
        (1..)
            .zip(widths)
            .fold(input, |last, (number, &width)| builder.hidden(&format!("layer{number}"), last, width, activation()))
    }
}
