//! What a job says of its trees, and the defaults.

use base::node::NodeId;

use crate::family::{Participant, PartySettings, Setup};
use crate::objective::Loss;

pub(crate) const KIND: &str = "trees";
pub(crate) const DEPTH_LIMIT: usize = 10;

/// A job's trees. Each setting is as the job gives it.
#[derive(Clone, Debug)]
pub(crate) struct Trees {
    pub(crate) depth: Option<usize>,
    pub(crate) bins: Option<usize>,
    pub(crate) columns: Option<usize>,
    pub(crate) steps: Option<u32>,
    pub(crate) learning_rate: Option<f64>,
    pub(crate) penalty: Option<f64>,
    /// By node.
    pub(crate) parties: Vec<PartySettings>,
    pub(crate) seed: u64,
    pub(crate) participants: Vec<Participant>,
}

impl Trees {
    /// Amounts are often nearly free of noise, so they repay deeper trees and finer bins than classes do.
    pub(super) fn depth(&self, setup: &Setup) -> usize {
        self.depth.unwrap_or(match (setup.loss.is_regression(), setup.training.len()) {
            (true, 5000..) => 6,
            (true, _) => 5,
            _ => 4,
        })
    }

    pub(super) fn bins(&self, node: NodeId, loss: &Loss) -> usize {
        self.parties[node].bins.or(self.bins).unwrap_or(if loss.is_regression() { 128 } else { 32 })
    }

    /// How many of `all` columns one tree considers. For classes, leaving some out guards against noise.
    pub(super) fn columns(&self, all: usize, loss: &Loss) -> usize {
        let usual = if !loss.is_regression() && all >= 8 { (all * 3).div_ceil(5) } else { all };
        self.columns.unwrap_or(usual.min(64))
    }
}

/// Whether the leaves of full trees average so few rows that their totals show which rows they hold. It is a rule of
/// thumb.
pub(super) fn has_thin_leaves(depth: usize, training_rows: usize) -> bool {
    training_rows < 32 << depth
}
