//! What a job says of its linear model.

use base::error::Result;
use base::node::NodeId;

use crate::family::protection::check_inputs;
use crate::family::{Participant, PartySettings, Setup};

/// The most steps for one penalty.
pub(super) const PERIOD: u32 = 100;

const SCORECARD_BINS: usize = 12;

/// A job's linear model. Each setting is as the job gives it.
#[derive(Clone, Debug)]
pub(crate) struct Linear {
    /// Whether its inputs are each column's bins.
    pub(crate) is_scorecard: bool,
    pub(crate) bins: Option<usize>,
    pub(crate) steps: Option<u32>,
    pub(crate) penalty: Option<f64>,
    /// By node.
    pub(crate) parties: Vec<PartySettings>,
    pub(crate) seed: u64,
    pub(crate) participants: Vec<Participant>,
}

impl Linear {
    pub(super) fn name(&self) -> &'static str {
        if self.is_scorecard { "scorecard" } else { "linear" }
    }

    pub(super) fn check_inputs(&self, setup: &Setup) -> Result<()> {
        let advice = if self.is_scorecard { "Lower `bins`, or `ignore` some" } else { "List some under `ignore`" };
        check_inputs(setup.quantized().inputs(), advice)
    }

    pub(super) fn bins_of(&self, node: NodeId) -> Option<usize> {
        self.is_scorecard.then(|| self.parties[node].bins.or(self.bins).unwrap_or(SCORECARD_BINS))
    }
}
