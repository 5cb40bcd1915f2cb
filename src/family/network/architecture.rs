//! A job's network: what `[model]` says.

use std::path::PathBuf;

use autodiff::circuit::file::CircuitFile;
use autodiff::tensor::Precision;
use base::error::{Error, Result};
use base::node::NodeId;
use link::Role;
use serde::{Deserialize, Serialize};

use super::custom;
use crate::family::{ModelShape, Participant};

const COORDINATOR: NodeId = NodeId::COORDINATOR;
const WIDTH_LIMIT: usize = 8192;
const DEPTH_LIMIT: usize = 64;
/// What a linear or radial party sends to top layers.
pub(super) const PROJECTION_WIDTH: usize = 16;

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

    pub(super) fn top_node(&self) -> NodeId {
        self.participants.iter().position(|party| party.role == Role::WorkerModel).map_or(COORDINATOR, NodeId::at)
    }

    /// The nodes whose columns go into it, unless it is a user's circuit.
    pub(super) fn holders(&self, shape: ModelShape) -> Vec<NodeId> {
        let has_features = |&node: &NodeId| {
            if node.is_coordinator() { shape.coordinator_has_features } else { self.participants[node].has_table }
        };
        NodeId::all(self.participants.len() - 1).filter(has_features).collect()
    }
}
