//! The seam through which a stored model of any family scores new rows.

use crate::objective::tally::SharedMargins;
use std::collections::BTreeMap;

use async_trait::async_trait;
use autodiff::tensor::Tensor;
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use serde_json::value::RawValue;
use table::{Prepared, Preprocessor};

use super::explanation::Explainer;
use super::plain::{HeldWeights, PlainShard};
use super::{FamilyKind, Inputs, Participant, Protect, Setup};
use crate::protocol::channels::Channels;
use crate::runtime::Responder;

/// One node's part of a trained model.
pub(crate) struct StoredShard {
    /// The family's own description. It is an object with at least the model's `kind`, and its participants as `seats`.
    pub(crate) architecture: Box<RawValue>,
    pub(crate) tensors: BTreeMap<String, Tensor>,
}

/// A tensor whose name starts so serves only to explain the model. Digests leave it out.
pub(crate) const REFERENCE_PREFIX: &str = "reference.";

/// One node's part of a stored model, ready for new rows.
#[async_trait(?Send)]
pub(crate) trait Scorer: Explainer + Send + Sync {
    fn family(&self) -> FamilyKind;

    /// As a job's `kind` names the model.
    fn kind(&self) -> &str;

    /// The parties that trained it, by node.
    fn participants(&self) -> &[Participant];

    /// Takes over the party's table. None if it is not one of the columns that the model was trained on.
    fn inputs(&self, table: Prepared) -> Option<Inputs>;

    /// At the coordinator, before it scores so many `rows`: sends what need not wait for the ids to be matched.
    fn begin_scoring(&self, _: &mut Channels<'_>, _: Protect, _rows: usize) -> Result<()> {
        Ok(())
    }

    /// At the coordinator: the outputs on the first `rows` aligned rows, as a learner gives them.
    async fn score(&self, channels: &mut Channels<'_>, setup: &Setup, rows: usize) -> Result<Vec<f64>>;

    /// Under `both`, at every party with a table. The coordinator and the lead get shares of the margins of the rows that are not
    /// for training.
    async fn shared_margins(&self, _: &mut Channels<'_>, _: &Setup) -> Result<SharedMargins> {
        Err(bad_shard())
    }

    /// At the coordinator of several partners, after training: asks for the tensors that let it do without one of them.
    async fn ask_for_blanks(&self, _: &mut Channels<'_>) -> Result<Vec<(String, Tensor)>> {
        Ok(Vec::new())
    }

    /// The worker's answer. Its inputs are one row that it lacks.
    fn of_blank_row(&self, _: &Setup) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    /// At the coordinator: whether it can score rows as a `worker` would that lacked them, while that is away.
    fn can_do_without(&self, _worker: NodeId) -> bool {
        false
    }

    /// Refuses a served row, with these `values` for the `table`'s columns, that would make a whole batch fail.
    fn check_row(&self, _table: &Prepared, _values: &[f64]) -> std::result::Result<(), String> {
        Ok(())
    }

    /// At a worker: what scoring below `both` tells the coordinator of a row, if that is more than its part of the score.
    fn bits_of_rows(&self) -> Option<&'static str> {
        None
    }

    /// At a worker: what answers that.
    fn responder(&self, setup: &Setup) -> Result<Box<dyn Responder>>;

    /// The shard of `node` in plain numbers. None if the model is neither trees nor a weighted sum.
    fn plain(&self, _node: NodeId, _: &Preprocessor) -> Result<Option<PlainShard>> {
        Ok(None)
    }

    /// At the coordinator: a `worker`'s part in plain numbers, if this shard holds it.
    fn plain_for(&self, _worker: NodeId) -> Option<HeldWeights> {
        None
    }
}

/// The error for a shard whose parts do not fit together.
pub(super) fn inconsistent_shard() -> serde_json::Error {
    serde::de::Error::custom("its tensors do not fit its description")
}

/// The same, where that shows only once there are rows to score.
pub(crate) fn bad_shard() -> Error {
    Error::new(Cause::BadShard, format!("its shard is damaged: {}. Copy it from the run again.", inconsistent_shard()))
}
