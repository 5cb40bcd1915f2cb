//! One node's part of a linear model, as it is stored.

use std::sync::Arc;

use autodiff::tensor::{Precision, Tensor};
use base::error::Result;
use base::node::NodeId;
use serde::{Deserialize, Serialize};
use table::{Quantized, Quantizer};

use super::moments;
use super::partner::PartnerWeights;
use super::settings::Linear;
use super::weights::{Weights, is_within_limit};
use crate::family::{Participant, Setup, StoredShard, bad_shard, inconsistent_shard};
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;

/// Each tensor has a row for each score. A party that holds no weights lacks the first.
const WEIGHTS: &str = "weights";
const OFFSETS: &str = "offsets";
/// Each input's training mean, in one row.
const MEANS: &str = "reference.means";

/// The names of the weights and the means of the worker at this `place`.
fn partner_tensors(place: usize) -> [String; 2] {
    ["weights", "means"].map(|name| format!("workers.{place}.{name}"))
}

/// It is stored with every shard, so its fields' names are a format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Description {
    pub(super) kind: String,
    #[serde(rename = "seats")]
    pub(super) participants: Vec<Participant>,
    #[serde(rename = "coding")]
    pub(super) quantizer: Quantizer,
    /// At the coordinator, by worker. None if the workers hold their own weights, as before release 0.3.0.
    #[serde(default, rename = "workers", skip_serializing_if = "Option::is_none")]
    pub(super) partners: Option<Vec<PartnerWeights>>,
}

#[derive(Clone)]
pub(crate) struct StoredLinear {
    pub(super) description: Arc<Description>,
    pub(super) weights: Weights,
    /// Empty in a shard that does not have them.
    pub(super) means: Vec<f64>,
}

impl StoredLinear {
    pub(super) fn new(
        settings: &Linear,
        table: &Quantized,
        weights: Weights,
        partners: Option<Vec<PartnerWeights>>,
    ) -> Self {
        let (participants, quantizer) = (settings.participants.clone(), table.quantizer.clone());
        let description = Description { kind: settings.name().into(), participants, quantizer, partners }.into();
        Self { description, weights, means: moments::means(table) }
    }

    pub(super) fn store(&self) -> StoredShard {
        let scores = self.scores();
        let own = [
            (WEIGHTS, scores, &self.weights.values),
            (OFFSETS, scores, &self.weights.offsets),
            (MEANS, 1, &self.means),
        ];
        let mut parts = Vec::from_iter(own.map(|(name, rows, values)| (name.to_owned(), rows, values)));
        for (place, partner) in self.description.partners.iter().flatten().enumerate() {
            let [weights, means] = partner_tensors(place);
            parts.extend([(weights, scores, &partner.values), (means, 1, &partner.means)]);
        }
        let tensor = |(name, rows, values): (String, usize, &Vec<f64>)| {
            (name, Tensor::collect(Precision::F64, rows, values.len() / rows, values.clone()))
        };
        StoredShard {
            architecture: serde_json::value::to_raw_value(&*self.description).expect("it has only string keys"),
            tensors: parts.into_iter().filter(|(.., values)| !values.is_empty()).map(tensor).collect(),
        }
    }

    pub(crate) fn open(shard: StoredShard) -> serde_json::Result<Self> {
        let tensor = |name: &str| shard.tensors.get(name).map(Tensor::to_vec).unwrap_or_default();
        let weights = Weights { values: tensor(WEIGHTS), offsets: tensor(OFFSETS) };
        let mut description: Description = serde_json::from_str(shard.architecture.get())?;
        let mut is_whole = !weights.offsets.is_empty();
        for (place, partner) in description.partners.iter_mut().flatten().enumerate() {
            [partner.values, partner.means] = partner_tensors(place).map(|name| tensor(&name));
            let inputs = partner.layout.inputs();
            let due = [inputs * weights.offsets.len(), inputs, partner.layout.0.len()];
            is_whole &= [partner.values.len(), partner.means.len(), partner.continues.len()] == due;
            is_whole &= partner.values.iter().all(|&it| is_within_limit(it))
                && partner.means.iter().all(|it| (0.0..=1.0).contains(it));
        }
        is_whole
            .then(|| Self { description: description.into(), weights, means: tensor(MEANS) })
            .ok_or_else(inconsistent_shard)
    }

    pub(super) fn scores(&self) -> usize {
        self.weights.offsets.len()
    }

    /// False for a worker whose weights the coordinator holds.
    pub(super) fn holds_weights(&self) -> bool {
        !self.weights.values.is_empty() || self.description.quantizer.names().next().is_none()
    }

    /// At the coordinator: the weights that it holds for a `worker`.
    pub(super) fn partner(&self, worker: NodeId) -> Option<&PartnerWeights> {
        self.description.partners.as_ref()?.get(worker.index() - 1)
    }

    /// At the coordinator: those of its peers that are present, and add to a score.
    pub(super) fn contributors(&self, channels: &Channels<'_>) -> impl Iterator<Item = NodeId> + use<'_> {
        channels.present().filter(|&worker| match self.partner(worker) {
            Some(partner) => !partner.means.is_empty(),
            None => self.description.participants.get(worker.index()).is_some_and(|party| party.has_table),
        })
    }

    /// The table of a `setup`, if the weights fit it.
    pub(super) fn table(&self, setup: &Setup) -> Result<Arc<Quantized>> {
        let (table, scores) = (setup.quantized(), separate_scores(setup.shape.outputs));
        let due = if self.holds_weights() || setup.node.is_coordinator() { scores * table.inputs() } else { 0 };
        (self.scores() == scores && self.weights.values.len() == due).then_some(table).ok_or_else(bad_shard)
    }
}
