//! Boosted trees: second-order boosting on histograms, level by level, in whole numbers. See docs/trees.md.

mod bits;
mod columns;
mod explanation;
mod forest;
mod gradients;
mod learner;
mod monotone;
mod open;
mod packing;
mod party;
mod plain;
mod protection;
mod scorer;
mod scoring;
mod shapley;
mod shared;
mod split;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
pub(crate) use scorer::StoredTrees;
use serde_json::json;
use table::{Prepared, QuantizerPlan};

use super::protection::check_inputs;
use super::{Family, FamilyKind, Inputs, Learner, Participant, Party, PartyTerms, Protect, Setup, Supervision};
use crate::protocol::channels::Channels;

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
    pub(crate) terms: Vec<PartyTerms>,
    pub(crate) seed: u64,
    pub(crate) participants: Vec<Participant>,
}

impl Trees {
    /// Amounts are often nearly free of noise, so they repay deeper trees and finer bins than classes do.
    fn depth(&self, setup: &Setup) -> usize {
        self.depth.unwrap_or(match (setup.shape.outputs, setup.training.len()) {
            (1, 5000..) => 6,
            (1, _) => 5,
            _ => 4,
        })
    }

    fn bins(&self, node: NodeId, outputs: usize) -> usize {
        self.terms[node].bins.or(self.bins).unwrap_or(if outputs == 1 { 128 } else { 32 })
    }

    /// How many of `all` columns one tree considers. For classes, leaving some out guards against noise.
    fn columns(&self, all: usize, outputs: usize) -> usize {
        let usual = if outputs > 1 && all >= 8 { (all * 3).div_ceil(5) } else { all };
        self.columns.unwrap_or(usual.min(64))
    }
}

/// Whether the leaves of full trees average so few rows that their totals show which rows they hold. It is a rule of
/// thumb.
fn has_thin_leaves(depth: usize, training_rows: usize) -> bool {
    training_rows < 32 << depth
}

#[async_trait(?Send)]
impl Family for Trees {
    fn family(&self) -> FamilyKind {
        FamilyKind::Trees
    }

    fn kind(&self) -> &'static str {
        KIND
    }

    fn identity(&self) -> [serde_json::Value; 2] {
        let Self { depth, bins, columns, steps, learning_rate, penalty, .. } = self;
        let floors = Vec::from_iter(self.terms.iter().map(|terms| terms.min_leaf));
        let floors = floors.iter().any(Option::is_some).then_some(floors);
        [
            json!({"kind": KIND, "depth": depth, "bins": bins, "columns": columns, "min_leaf": floors}),
            json!({"steps": steps, "learning_rate": learning_rate, "penalty": penalty}),
        ]
    }

    fn inputs(&self, node: NodeId, table: Prepared, training: &[u32], outputs: usize) -> Inputs {
        let bins = self.bins(node, outputs);
        Inputs::fit_coding(&table, training, QuantizerPlan { bins: Some(bins), least_rows: 1, has_constant: false })
    }

    async fn start_learner(
        &self,
        channels: &mut Channels<'_>,
        setup: &Setup,
        supervision: &Supervision<'_>,
    ) -> Result<Box<dyn Learner>> {
        if setup.protect == Protect::Both {
            check_inputs(setup.coded().inputs(), "Lower `bins`, or `ignore` some")?;
        }
        Ok(Box::new(learner::TreeLearner::start(self, channels, setup, supervision).await?))
    }

    async fn start_party(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<Box<dyn Party>> {
        check_inputs(setup.coded().inputs(), "Lower `bins`, or `ignore` some")?;
        Ok(Box::new(party::TreeParty::start(self, channels, setup).await?))
    }
}
