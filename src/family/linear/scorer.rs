//! A linear model as it is stored, and scoring new rows with it.

use crate::objective::tally::{AMOUNT_LIMIT, MARGIN_PLACES, MARGIN_WIDTH, SharedMargins};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use autodiff::tensor::{Precision, Tensor};
use base::error::Result;
use base::node::NodeId;
use serde::{Deserialize, Serialize};
use table::{Prepared, Preprocessor, Quantized, Quantizer};

use super::weights::{self, Weights};
use super::{Linear, scoring};
use crate::align::Route;
use crate::family::plain::{PlainPart, PlainShard, WeightedSum};
use crate::family::protection::share_sums;
use crate::family::setup::for_scoring;
use crate::family::{
    Family, FamilyKind, Inputs, Participant, Scorer, Setup, StoredShard, bad_shard, inconsistent_shard,
};
use crate::objective::{outputs_from_margins, separate_scores};
use crate::protocol::channels::Channels;
use crate::runtime::Responder;

/// Each tensor has a row for each score. A party without inputs has no weights.
const WEIGHTS: &str = "weights";
const OFFSETS: &str = "offsets";
/// Each input's training mean, in one row.
const MEANS: &str = "reference.means";

/// It is stored with every shard, so its fields' names are a format.
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    kind: String,
    #[serde(rename = "seats")]
    participants: Vec<Participant>,
    #[serde(rename = "coding")]
    pub(super) quantizer: Quantizer,
}

impl Description {
    pub(super) fn new(settings: &Linear, table: &Quantized) -> Self {
        Self {
            kind: settings.kind().into(),
            participants: settings.participants.clone(),
            quantizer: table.quantizer.clone(),
        }
    }

    pub(super) fn store(&self, Weights { values, offsets }: &Weights, table: &Quantized) -> StoredShard {
        let tensor =
            |rows: usize, values: &[f64]| Tensor::collect(Precision::F64, rows, values.len() / rows, values.to_vec());
        let parts =
            [(WEIGHTS, offsets.len(), values), (OFFSETS, offsets.len(), offsets), (MEANS, 1, &weights::means(table))];
        let parts = parts.into_iter().filter(|(.., values)| !values.is_empty());
        StoredShard {
            architecture: serde_json::value::to_raw_value(self).expect("it has only string keys"),
            tensors: parts.map(|(name, rows, values)| (name.into(), tensor(rows, values))).collect(),
        }
    }
}

pub(crate) struct StoredLinear {
    pub(super) description: Description,
    pub(super) weights: Weights,
    /// Empty in a shard that does not have them.
    pub(super) means: Vec<f64>,
}

impl StoredLinear {
    pub(crate) fn open(shard: StoredShard) -> serde_json::Result<Self> {
        let [values, offsets, means] =
            [WEIGHTS, OFFSETS, MEANS].map(|name| shard.tensors.get(name).map(Tensor::to_vec));
        let weights = Weights { values: values.unwrap_or_default(), offsets: offsets.ok_or_else(inconsistent_shard)? };
        Ok(Self {
            description: serde_json::from_str(shard.architecture.get())?,
            weights,
            means: means.unwrap_or_default(),
        })
    }

    pub(super) fn table(&self, setup: &Setup) -> Result<Arc<Quantized>> {
        let (scores, Weights { values, offsets }) = (separate_scores(setup.shape.outputs), &self.weights);
        Some(setup.quantized())
            .filter(|table| offsets.len() == scores && values.len() == scores * table.inputs())
            .ok_or_else(bad_shard)
    }
}

#[async_trait(?Send)]
impl Scorer for StoredLinear {
    fn family(&self) -> FamilyKind {
        FamilyKind::Linear
    }

    fn kind(&self) -> &str {
        &self.description.kind
    }

    fn participants(&self) -> &[Participant] {
        &self.description.participants
    }

    fn inputs(&self, table: Prepared) -> Option<Inputs> {
        for_scoring(&table, &self.description.quantizer).map(|table| Inputs::quantized(table.without_absent()))
    }

    async fn score(&self, channels: &mut Channels<'_>, setup: &Setup, rows: usize) -> Result<Vec<f64>> {
        // The label holder's own model lists every party too, and a damaged shard may list too few.
        let parties = self.participants().get(..=channels.peers().len()).ok_or_else(bad_shard)?;
        let margins =
            scoring::margins(channels, (&setup.route, parties), &self.weights, &*self.table(setup)?, 0..rows).await?;
        Ok(outputs_from_margins(margins, setup.shape.outputs))
    }

    async fn shared_margins(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<SharedMargins> {
        let table = self.table(setup)?;
        let scores = self.weights.offsets.len();
        let unit = 1.0 / f64::from(1 << MARGIN_PLACES);
        let own = |rows: Range<usize>| {
            let margins = if setup.node.is_coordinator() {
                self.weights.scores(&table, rows)
            } else {
                self.weights.rounded_scores(&table, rows)
            };
            Vec::from_iter(
                margins
                    .iter()
                    .map(|margin| ((margin / unit).round() as i64).clamp(-AMOUNT_LIMIT / 2, AMOUNT_LIMIT / 2)),
            )
        };
        Ok(SharedMargins { by_score: share_sums(channels, setup, [scores, MARGIN_WIDTH as usize], own).await?, unit })
    }

    fn responder(&self, setup: &Setup) -> Result<Box<dyn Responder>> {
        Ok(Box::new(Scoring { weights: self.weights.clone(), table: self.table(setup)?, route: setup.route.clone() }))
    }

    fn plain(&self, _: NodeId, preprocessor: &Preprocessor) -> Result<Option<PlainShard>> {
        let (quantizer, Weights { values, offsets }) = (&self.description.quantizer, &self.weights);
        let sum = |(score, offset): (usize, &f64)| {
            let inputs = values.len() / offsets.len();
            let mut weights = values[score * inputs..][..inputs].to_vec();
            WeightedSum {
                offset: offset + weights.pop_if(|_| quantizer.has_constant()).unwrap_or(0.0),
                of_absent_row: 0.0,
                weights,
            }
        };
        let part = PlainPart::Sums(offsets.iter().enumerate().map(sum).collect());
        Ok(Some(PlainShard { columns: quantizer.plain(preprocessor).ok_or_else(bad_shard)?, part }))
    }
}

struct Scoring {
    weights: Weights,
    table: Arc<Quantized>,
    route: Route,
}

#[async_trait(?Send)]
impl Responder for Scoring {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let request = channels.receive(NodeId::COORDINATOR, "send the next request").await?;
        scoring::answer(channels, &self.route, &request, &self.weights, &self.table).await
    }
}
