//! What a job says of its trees, and the defaults.

use crate::protocol::trees::Thresholds;
use base::node::NodeId;

use crate::family::{Participant, PartySettings, Setup};
use crate::objective::Loss;

pub(crate) const KIND: &str = "trees";
pub(crate) const DEPTH_LIMIT: usize = 10;
pub(crate) const PARALLEL_LIMIT: usize = 16;
pub(crate) const LEARNING_RATE: f64 = 0.1;
/// Trees that grow side by side take one step together. By default they are at most so many, and their learning rates add
/// up to at most so much.
const MOST_PARALLEL: usize = 4;
const LONGEST_STEP: f64 = 0.4;
/// Nor do their nodes' vectors have more entries than this, which on shares take 512 MB.
const MOST_ENTRIES: usize = 1 << 26;
/// The fewest steps between validations.
const PERIOD: usize = 5;

/// A job's trees. Each setting is as the job gives it.
#[derive(Clone, Debug)]
pub(crate) struct Trees {
    pub(crate) depth: Option<usize>,
    pub(crate) bins: Option<usize>,
    pub(crate) columns: Option<usize>,
    pub(crate) parallel_trees: Option<usize>,
    pub(crate) thresholds: Option<Thresholds>,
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
        self.depth.unwrap_or(match (setup.loss.is_regression(), setup.rows.training) {
            (true, 5000..) => 6,
            (true, _) => 5,
            _ => 4,
        })
    }

    pub(super) fn bins(&self, node: NodeId, loss: &Loss) -> usize {
        self.parties[node].bins.or(self.bins).unwrap_or(if loss.is_regression() { 128 } else { 32 })
    }

    /// How many of `all` columns one tree considers. For classes, leaving some out guards against noise. It also
    /// makes the trees of a round differ, where drawn thresholds do not.
    pub(super) fn columns(&self, all: usize, setup: &Setup) -> usize {
        let would_be_alike = self.thresholds(setup) == Thresholds::All && self.parallel_trees(setup) > 1;
        let fifths = match (all, setup.loss.is_regression()) {
            (8.., false) => 3,
            (5.., _) if would_be_alike => 4,
            _ => 5,
        };
        self.columns.unwrap_or((all * fifths).div_ceil(5).min(64)).min(all)
    }

    /// The steps in a round. A run that an earlier release began goes on one tree at a time.
    pub(super) fn parallel_trees(&self, setup: &Setup) -> usize {
        let rate = self.learning_rate.unwrap_or(LEARNING_RATE);
        let entries = setup.rows.training << (self.depth(setup) - 1);
        let fits = |&count: &usize| count as f64 * rate <= LONGEST_STEP && count * entries <= MOST_ENTRIES;
        let usual = (1..=MOST_PARALLEL).rfind(fits).filter(|_| !setup.began_earlier);
        self.parallel_trees.or(usual).unwrap_or(1)
    }

    pub(super) fn thresholds(&self, setup: &Setup) -> Thresholds {
        self.thresholds.unwrap_or(if setup.began_earlier { Thresholds::All } else { Thresholds::Drawn(4) })
    }

    /// The steps between validations, which are whole rounds.
    pub(super) fn period(&self, setup: &Setup) -> usize {
        PERIOD.next_multiple_of(self.parallel_trees(setup))
    }
}

/// Whether the leaves of full trees average so few rows that their totals show which rows they hold. It is a rule of
/// thumb.
pub(super) fn has_thin_leaves(depth: usize, training_rows: usize) -> bool {
    training_rows < 32 << depth
}
