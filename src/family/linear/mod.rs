//! Linear models and scorecards, fitted by full-batch L-BFGS. See docs/linear.md.

mod descent;
mod explanation;
mod exposure;
mod grid;
mod lbfgs;
mod learner;
mod open;
mod party;
mod preconditioner;
mod protection;
mod residuals;
mod scorer;
mod scoring;
mod shared;
mod weights;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
pub(crate) use scorer::StoredLinear;
use serde_json::json;
use table::{Prepared, QuantizerPlan};

use super::protection::check_inputs;
use super::{Family, FamilyKind, Inputs, Learner, Participant, Party, PartyTerms, Protect, Setup, Supervision};
use crate::protocol::channels::Channels;

const SCORECARD_BINS: usize = 12;
/// A worker learns each input's sum of cotangents, so an input must be set on so many rows. Small tables make do with
/// a twentieth of theirs.
const LEAST_ROWS: usize = 10;

/// Whether a worker's number is so small that sums and squares of such stay finite.
fn is_within_limit(value: f64) -> bool {
    value.abs() < 1e100
}

/// A job's linear model. Each setting is as the job gives it.
#[derive(Clone, Debug)]
pub(crate) struct Linear {
    /// Whether its inputs are each column's bins.
    pub(crate) is_scorecard: bool,
    pub(crate) bins: Option<usize>,
    pub(crate) steps: Option<u32>,
    pub(crate) penalty: Option<f64>,
    /// By node.
    pub(crate) terms: Vec<PartyTerms>,
    pub(crate) seed: u64,
    pub(crate) participants: Vec<Participant>,
}

impl Linear {
    fn check_inputs(&self, setup: &Setup) -> Result<()> {
        let advice = if self.is_scorecard { "Lower `bins`, or `ignore` some" } else { "List some under `ignore`" };
        check_inputs(setup.coded().inputs(), advice)
    }

    pub(crate) fn kind(&self) -> &'static str {
        if self.is_scorecard { "scorecard" } else { "linear" }
    }

    fn bins_of(&self, node: NodeId) -> Option<usize> {
        self.is_scorecard.then(|| self.terms[node].bins.or(self.bins).unwrap_or(SCORECARD_BINS))
    }
}

#[async_trait(?Send)]
impl Family for Linear {
    fn family(&self) -> FamilyKind {
        FamilyKind::Linear
    }

    fn kind(&self) -> &'static str {
        Linear::kind(self)
    }

    fn identity(&self) -> [serde_json::Value; 2] {
        [
            json!({"kind": self.kind(), "bins": self.bins}),
            json!({"optimizer": "lbfgs", "steps": self.steps, "penalty": self.penalty}),
        ]
    }

    fn inputs(&self, node: NodeId, table: Prepared, training: &[u32], _: usize) -> Inputs {
        let bins = self.bins_of(node);
        let least_rows = (training.len() / 20).clamp(2, LEAST_ROWS);
        Inputs::fit_coding(&table, training, QuantizerPlan { bins, least_rows, has_constant: node.is_coordinator() })
    }

    async fn start_learner(
        &self,
        channels: &mut Channels<'_>,
        setup: &Setup,
        supervision: &Supervision<'_>,
    ) -> Result<Box<dyn Learner>> {
        if setup.protect == Protect::Both {
            self.check_inputs(setup)?;
        }
        Ok(Box::new(learner::LinearLearner::start(self, channels, setup, supervision).await?))
    }

    async fn start_party(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<Box<dyn Party>> {
        self.check_inputs(setup)?;
        Ok(Box::new(party::LinearParty::start(self, channels, setup).await?))
    }
}
