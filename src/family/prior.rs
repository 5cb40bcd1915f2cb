//! The model of a label holder that has no columns: it gives every row the same answer.

use async_trait::async_trait;
use autodiff::tensor::{Precision, Tensor};
use base::error::Result;
use serde_json::json;
use table::Prepared;

use super::explanation::{Explainer, Influence, Players, Subject};
use super::{Inputs, Participant, Scorer, Setup, StoredShard, bad_shard, inconsistent_shard};
use crate::family::FamilyKind;
use crate::objective::Target;
use crate::protocol::channels::Channels;
use crate::runtime::Responder;

pub(super) const KIND: &str = "prior";
const TENSOR: &str = "outputs";

pub(crate) struct Prior(Vec<f64>);

impl Prior {
    /// The `answer` is each class's share, or an amount.
    pub(crate) fn shard(answer: &[f64], target: &Target) -> StoredShard {
        let outputs = Tensor::collect(Precision::F64, 1, answer.len(), answer.iter().map(|&value| target.link(value)));
        let architecture = serde_json::value::to_raw_value(&json!({"kind": KIND, "seats": []})).expect("it is JSON");
        StoredShard { architecture, tensors: [(TENSOR.into(), outputs)].into() }
    }

    pub(super) fn open(shard: &StoredShard) -> serde_json::Result<Self> {
        shard.tensors.get(TENSOR).map(|outputs| Self(outputs.to_vec())).ok_or_else(inconsistent_shard)
    }
}

#[async_trait(?Send)]
impl Scorer for Prior {
    fn family(&self) -> FamilyKind {
        FamilyKind::Linear
    }

    fn kind(&self) -> &str {
        KIND
    }

    fn participants(&self) -> &[Participant] {
        &[]
    }

    fn inputs(&self, _: Prepared) -> Option<Inputs> {
        Some(Inputs::NoTable)
    }

    async fn score(&self, _: &mut Channels<'_>, setup: &Setup, rows: usize) -> Result<Vec<f64>> {
        (self.0.len() == setup.shape.outputs).then(|| self.0.repeat(rows)).ok_or_else(bad_shard)
    }

    fn responder(&self, _: &Setup) -> Result<Box<dyn Responder>> {
        Err(bad_shard())
    }
}

#[async_trait(?Send)]
impl Explainer for Prior {
    fn columns(&self, _: &Setup) -> Vec<String> {
        Vec::new()
    }

    async fn influence(&self, _: &mut Channels<'_>, _: &Subject<'_>, _: &Players) -> Result<Influence> {
        Err(bad_shard())
    }

    async fn contributions(
        &self,
        channels: &mut Channels<'_>,
        subject: &Subject<'_>,
        _: &Players,
        margins: &[usize],
    ) -> Result<Vec<f64>> {
        let bases = self.margins(self.score(channels, &subject.setup, 1).await?, subject.setup.shape.outputs);
        Ok(margins.iter().map(|&margin| bases[margin]).collect())
    }

    fn explaining(&self, _: &Subject<'_>, _: bool) -> Result<Box<dyn Responder>> {
        Err(bad_shard())
    }
}
