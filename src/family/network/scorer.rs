//! A stored network, scoring new rows.

use std::collections::BTreeMap;
use std::sync::Arc;
use table::PlainColumn;

use async_trait::async_trait;
use autodiff::tensor::{Features, Tensor};
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use base::random::Stream;
use table::{Prepared, Preprocessor};

use super::coordinator::Coordinator;
use super::inputs::LocalInputs;
use super::model::Rbf;
use super::shard::Shard;
use super::worker::Worker;
use super::{Architecture, NetworkKind, SCORING_CHUNK};
use crate::family::explanation::Explainer;
use crate::family::plain::{PlainPart, PlainShard, WeightedSum};
use crate::family::{FamilyKind, Inputs, Participant, Scorer, Setup, StoredShard, bad_shard, inconsistent_shard};
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;
use crate::protocol::network::Begin;
use crate::runtime::Responder;

#[derive(Clone)]
pub(crate) struct StoredNetwork {
    pub(super) architecture: Architecture,
    pub(super) tensors: BTreeMap<String, Tensor>,
}

impl StoredNetwork {
    pub(crate) fn open(shard: StoredShard) -> serde_json::Result<Self> {
        let architecture: Architecture = serde_json::from_str(shard.architecture.get())?;
        if architecture.participants.is_empty() {
            return Err(inconsistent_shard());
        }
        architecture.check_limits().map_err(serde::de::Error::custom)?;
        Ok(Self { architecture, tensors: shard.tensors })
    }

    /// `rows` stand in for the party's own.
    fn shard(&self, setup: &Setup, rows: Option<Arc<dyn Features>>) -> Result<Shard> {
        let Architecture { kind, precision, landmarks, .. } = self.architecture;
        // The stored tensors replace whatever is drawn or left blank here.
        let mut inputs = LocalInputs::new(setup, precision, Stream::new(0, "unused"));
        let holders = self.architecture.holders(setup.shape);
        let lacks_columns = holders.is_empty() || holders.contains(&setup.node) && inputs.table.is_none();
        if lacks_columns && self.architecture.circuit.is_none() {
            return Err(bad_shard());
        }
        if let (Some((own, _)), Some(rows)) = (&mut inputs.table, rows) {
            *own = rows;
        }
        if let Some((_, width)) = inputs.table.as_ref().filter(|_| kind == NetworkKind::Rbf) {
            inputs.rbf = Some(Rbf::blank(precision, landmarks, *width));
        }
        let mut model = self.architecture.plan(setup.shape, &inputs)?.draw();
        model.load(&self.tensors).map_err(|error| Error::new(Cause::BadShard, error))?;
        Ok(Shard::untrained(model))
    }

    /// At the coordinator: the outputs on some `numbers` of the rows.
    pub(super) async fn outputs(
        &self,
        channels: &mut Channels<'_>,
        setup: &Setup,
        rows: Option<Arc<dyn Features>>,
        numbers: &[u32],
    ) -> Result<Vec<f64>> {
        let mut shard = self.shard(setup, rows)?;
        let mut coordinator = Coordinator::new(channels, &mut shard);
        coordinator.begin(Begin::default())?;
        coordinator.scores(0, numbers, SCORING_CHUNK).await
    }

    /// A worker's side of that.
    pub(super) fn worker(&self, setup: &Setup, rows: Option<Arc<dyn Features>>) -> Box<dyn Responder> {
        let (stored, setup) = (self.clone(), setup.clone());
        Box::new(Worker::new(setup.node, move |_| stored.shard(&setup, rows.clone())))
    }
}

#[async_trait(?Send)]
impl Scorer for StoredNetwork {
    fn family(&self) -> FamilyKind {
        FamilyKind::Network
    }

    fn kind(&self) -> &str {
        self.architecture.kind.name()
    }

    fn participants(&self) -> &[Participant] {
        &self.architecture.participants
    }

    fn inputs(&self, table: Prepared) -> Option<Inputs> {
        Some(Inputs::Prepared(table.into()))
    }

    async fn score(&self, channels: &mut Channels<'_>, setup: &Setup, rows: usize) -> Result<Vec<f64>> {
        self.outputs(channels, setup, None, &Vec::from_iter(0..rows as u32)).await
    }

    fn check_row(&self, table: &Prepared, values: &[f64]) -> std::result::Result<(), String> {
        let refuse = |name| Err(format!("column {name:?} is too far outside the training range for a network."));
        table.far_column(values).map_or(Ok(()), refuse)
    }

    fn responder(&self, setup: &Setup) -> Result<Box<dyn Responder>> {
        Ok(self.worker(setup, None))
    }

    fn plain(&self, _: NodeId, preprocessor: &Preprocessor) -> Result<Option<PlainShard>> {
        // Such a network has one tensor of weights at each party with columns, and a bias at the coordinator.
        let [weights, bias] = ["/output.weights", "/output.bias"].map(|ending| {
            let (_, tensor) = self.tensors.iter().find(|(name, _)| name.ends_with(ending))?;
            Some((self.margins(tensor.to_vec(), tensor.columns()), separate_scores(tensor.columns())))
        });
        let scores = weights.iter().chain(&bias).map(|(_, scores)| *scores).max().unwrap_or(0);
        let [weights, bias] = [weights, bias].map(|tensor| tensor.unwrap_or_default().0);
        let columns = preprocessor.plain();
        // A blank row lacks every number, and has a category that was never seen.
        let of_numbers = |column: &&PlainColumn| preprocessor.kinds().any(|kind| kind == (&column.name, true));
        let sum = |score: usize| {
            let weights = weights.iter().skip(score).step_by(scores).copied().collect();
            let sum = WeightedSum { offset: bias.get(score).copied().unwrap_or(0.0), of_absent_row: 0.0, weights };
            let of_column = |column| {
                sum.of_bins(
                    std::slice::from_ref(column),
                    |bin| if of_numbers(&column) { bin.missing } else { bin.other },
                )
            };
            WeightedSum { of_absent_row: sum.offset + columns.iter().map(of_column).sum::<f64>(), ..sum }
        };
        let part = PlainPart::Sums((0..scores).map(sum).collect());
        Ok(self.architecture.is_linear().then_some(PlainShard { columns, part }))
    }
}
