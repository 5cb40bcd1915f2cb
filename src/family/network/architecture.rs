//! A job's network: what `[model]` says, and the circuit that each node builds from it.

use std::path::PathBuf;
use std::sync::Arc;

use autodiff::circuit::file::CircuitFile;
use autodiff::circuit::{Op, Wire};
use autodiff::tensor::{Features, Precision};
use base::error::{Error, Result};
use base::node::NodeId;
use base::random::Stream;
use link::Role;
use serde::{Deserialize, Serialize};

use super::model::{ModelBuilder, PlannedModel, Rbf, SizedWire};
use super::{custom, size};
use crate::family::{ModelShape, Participant, Setup};

const COORDINATOR: NodeId = NodeId::COORDINATOR;
const WIDTH_LIMIT: usize = 8192;
const DEPTH_LIMIT: usize = 64;
/// What a linear or radial party sends to top layers.
const PROJECTION_WIDTH: usize = 16;

/// A network's layers, as the job gives them.
pub(crate) struct Layers {
    pub(crate) kind: NetworkKind,
    pub(crate) hidden: Option<Vec<usize>>,
    /// By node: what it has in place of `hidden`.
    pub(crate) own_hidden: Vec<Option<Vec<usize>>>,
    pub(crate) activation: Activation,
    pub(crate) top: Option<Vec<usize>>,
    pub(crate) precision: Precision,
    pub(crate) landmarks: Option<usize>,
    /// A user's circuit.
    pub(crate) file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NetworkKind {
    /// One layer of weights, which a job calls "linear".
    #[serde(rename = "linear")]
    Affine,
    Rbf,
    #[default]
    Mlp,
    Circuit,
}

impl NetworkKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Affine => "linear",
            Self::Rbf => "rbf",
            Self::Mlp => "mlp",
            Self::Circuit => "circuit",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Activation {
    Tanh,
    #[default]
    Relu,
}

/// [`Layers`] with their defaults filled in. It is stored with every shard, so its fields' names are a format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Architecture {
    pub(crate) kind: NetworkKind,
    pub(crate) hidden: Vec<usize>,
    /// By node: what it has in place of `hidden`. Empty if no node has anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) own_hidden: Vec<Option<Vec<usize>>>,
    pub(crate) activation: Activation,
    pub(crate) top: Vec<usize>,
    pub(crate) precision: Precision,
    /// Zero unless the model is radial.
    pub(crate) landmarks: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) circuit: Option<serde_json::Value>,
    /// By node.
    #[serde(rename = "seats")]
    pub(crate) participants: Vec<Participant>,
}

/// What only the node that builds a model knows.
pub(super) struct LocalInputs {
    pub(super) node: NodeId,
    /// Its prepared columns, and how many there are.
    pub(super) table: Option<(Arc<dyn Features>, usize)>,
    pub(super) rbf: Option<Rbf>,
    weights: Stream,
}

impl LocalInputs {
    /// `weights` draws the initial weights.
    pub(super) fn new(setup: &Setup, precision: Precision, weights: Stream) -> Self {
        let table = setup.prepared().map(|columns| (super::inputs::features(columns, precision), columns.width()));
        Self { node: setup.node, table, rbf: None, weights }
    }
}

impl Layers {
    pub(crate) fn resolve(self, participants: Vec<Participant>, boosting: bool) -> Result<Architecture> {
        let Self { kind, hidden, mut own_hidden, activation, top, precision, landmarks, file } = self;
        if kind != NetworkKind::Mlp || own_hidden.iter().all(Option::is_none) {
            own_hidden.clear();
        }
        let hidden = if kind == NetworkKind::Mlp { hidden.unwrap_or(vec![32]) } else { Vec::new() };
        // Without a top layer no unit sees two parties' columns, so the model could learn no interaction between them.
        let top = top.unwrap_or(if kind == NetworkKind::Mlp && !boosting { vec![32] } else { Vec::new() });
        let landmarks = if kind == NetworkKind::Rbf { landmarks.unwrap_or(64) } else { 0 };
        let built_in = Architecture {
            kind,
            hidden,
            own_hidden,
            activation,
            top,
            precision,
            landmarks,
            circuit: None,
            participants,
        };
        built_in.check_limits()?;
        if boosting && (kind == NetworkKind::Circuit || !built_in.top.is_empty()) {
            return Err(Error::input(
                "boosting needs summed logits: use \"linear\", \"rbf\" or \"mlp\" with `top = []`",
            ));
        }
        if file.is_some() != (kind == NetworkKind::Circuit) {
            return Err(Error::input("`kind = \"circuit\"` and `file` go together"));
        }
        let circuit = file.map(|file| custom::read(&file, &built_in.participants)).transpose()?;
        Ok(Architecture { circuit, ..built_in })
    }
}

impl Architecture {
    /// A job's network and a stored one keep to the same limits.
    pub(super) fn check_limits(&self) -> Result<()> {
        let Self { kind, hidden, own_hidden, top, landmarks, .. } = self;
        for (key, widths) in [("`hidden`", hidden), ("`top`", top)]
            .into_iter()
            .chain(own_hidden.iter().flatten().map(|own| ("a worker's own `hidden`", own)))
        {
            if widths.len() > DEPTH_LIMIT || widths.iter().any(|width| !(1..=WIDTH_LIMIT).contains(width)) {
                return Err(Error::input(format!(
                    "{key} takes up to {DEPTH_LIMIT} widths, each from 1 to {WIDTH_LIMIT}"
                )));
            }
        }
        if (*kind == NetworkKind::Rbf || *landmarks > 0) && !(2..=2048).contains(landmarks) {
            return Err(Error::input(format!("`landmarks` is {landmarks}; it must be from 2 to 2048")));
        }
        Ok(())
    }

    /// The same model on the coordinator's columns alone. A user's circuit has no such part, so a linear model stands
    /// in.
    pub(super) fn alone(&self) -> Self {
        let (kind, top) = if self.kind == NetworkKind::Circuit {
            (NetworkKind::Affine, Vec::new())
        } else {
            (self.kind, self.top.clone())
        };
        Self {
            kind,
            top,
            own_hidden: Vec::new(),
            circuit: None,
            participants: self.participants[..1].to_vec(),
            ..self.clone()
        }
    }

    /// Whether it has more than one layer to train.
    pub(crate) fn is_layered(&self) -> bool {
        let has_hidden = |node| !self.hidden_of(node).is_empty();
        self.circuit.is_some() || NodeId::all(self.participants.len() - 1).any(has_hidden) || !self.top.is_empty()
    }

    /// Whether its output is a weighted sum of the inputs.
    pub(super) fn is_linear(&self) -> bool {
        matches!(self.kind, NetworkKind::Affine | NetworkKind::Mlp) && !self.is_layered()
    }

    /// The widths of a node's own layers.
    pub(super) fn hidden_of(&self, node: NodeId) -> &[usize] {
        self.own_hidden.get(node.index()).and_then(Option::as_deref).unwrap_or(&self.hidden)
    }

    /// How many numbers a row a node sends to others.
    pub(super) fn output_width(&self, node: NodeId, shape: ModelShape) -> Result<usize> {
        Ok(match &self.circuit {
            Some(circuit) => custom::output_width(&CircuitFile::from_value(circuit)?, &self.participants, node)?,
            None if node == COORDINATOR && (self.top.is_empty() || self.top_node() == COORDINATOR) => 0,
            None if self.top.is_empty() || self.top_node() == node => shape.outputs,
            None => self.hidden_of(node).last().copied().unwrap_or(PROJECTION_WIDTH),
        })
    }

    fn top_node(&self) -> NodeId {
        self.participants.iter().position(|party| party.role == Role::WorkerModel).map_or(COORDINATOR, NodeId::at)
    }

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

    /// The nodes whose columns go into it, unless it is a user's circuit.
    pub(super) fn holders(&self, shape: ModelShape) -> Vec<NodeId> {
        let has_features = |&node: &NodeId| {
            if node.is_coordinator() { shape.coordinator_has_features } else { self.participants[node].has_table }
        };
        NodeId::all(self.participants.len() - 1).filter(has_features).collect()
    }

    fn assemble(&self, builder: &mut ModelBuilder, shape: ModelShape, own: &LocalInputs) -> Wire {
        let parts: Vec<SizedWire> =
            self.holders(shape).into_iter().map(|node| self.party(builder, node, shape, own)).collect();
        let wires: Vec<_> = parts.iter().map(|part| part.0).collect();
        if self.top.is_empty() {
            builder.on(COORDINATOR, "logits");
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
