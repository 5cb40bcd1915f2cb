//! The seam between the learner of trees and the place where rows' scores and gradients live.
//!
//! Only totals cross it, so the learner is the same at every level of protection.

use super::plan::Plan;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;

use super::forest::{Forest, Split, Tree};
use super::split::{SplitRule, Totals};
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::trees::{Request, Sum};

/// A node that has rows, and may be split.
#[derive(Clone, Debug)]
pub(super) struct OpenNode {
    pub(super) totals: Totals,
    /// By party.
    pub(super) rules: Vec<SplitRule>,
}

impl OpenNode {
    /// The floor of a split's owner holds for every split below it, since their rows depend on its column too.
    pub(super) fn children(&self, Chosen { split, left, .. }: Chosen) -> [Self; 2] {
        let floor = if let Split::Of(owner) = split { self.rules[owner.index()].least_h } else { 0 };
        let rules = self.rules.iter().map(|&rule| SplitRule { least_h: rule.least_h.max(floor), ..rule });
        [left, self.totals - left].map(|totals| Self { totals, rules: rules.clone().collect() })
    }
}

/// How a node was split, as far as the coordinator learns it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chosen {
    pub(super) split: Split,
    pub(super) left: Totals,
    /// Whether `monotone` binds it.
    pub(super) is_monotone: bool,
}

#[async_trait(?Send)]
pub(super) trait Protection {
    /// Begins a round, whose trees all start from the gradients of the present scores. Gives their places among the
    /// `plans`, in the groups that grow side by side.
    async fn begin_round(&mut self, channels: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<Vec<usize>>>;

    /// Begins the trees of one group, and gives each root's totals.
    async fn begin_trees(&mut self, channels: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<Totals>>;

    /// Splits each of a level's `nodes` that has rows, if a party's rule allows, and has every party record it. They go
    /// by tree.
    async fn split_level(
        &mut self,
        channels: &mut Channels<'_>,
        nodes: &[Option<OpenNode>],
    ) -> Result<Vec<Option<Chosen>>>;

    /// Adds the finished trees' leaves to the scores.
    async fn end_trees(&mut self, channels: &mut Channels<'_>, trees: &[Tree]) -> Result<()>;

    /// At the present scores.
    async fn sum(&mut self, channels: &mut Channels<'_>, sum: Sum) -> Result<u64>;

    /// Sets the scores to those of a forest.
    async fn rescore(&mut self, channels: &mut Channels<'_>, forest: &Forest) -> Result<()>;

    /// Opens a forest's sums of leaves at some positions, by score and then by row.
    async fn open_scores(
        &mut self,
        channels: &mut Channels<'_>,
        forest: &Forest,
        positions: Range<usize>,
    ) -> Result<Vec<Vec<i32>>>;

    /// Shows the attack the next round's gradients, if workers are sent them in the clear.
    fn show_gradients(&self, attack: &mut Attack);

    /// Whether the parties' terms leave room for a round of so many `trees`.
    fn has_room(&self, _trees: usize) -> bool {
        true
    }
}

/// A worker's side of [`Protection`].
#[async_trait(?Send)]
pub(super) trait WorkerProtection {
    /// Refuses a request that its level has no use for.
    async fn answer(&mut self, channels: &mut Channels<'_>, request: Request, forest: &mut Forest) -> Result<()>;
}
