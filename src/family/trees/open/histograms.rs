//! One party's histograms for the nodes of a level.

use crate::family::trees::packing::Packing;
use crate::family::trees::plan::Plan;
use crate::family::trees::split::{Candidate, SplitRule, Totals, Widths};
use crate::protocol::trees::ColumnShape;
use base::node::NodeId;
use table::BinOrder;

#[derive(Default)]
pub(super) struct Histograms {
    /// The columns that this tree considers.
    columns: Vec<(u32, ColumnShape)>,
    /// By node of the level: the totals of each of their bins.
    nodes: Vec<Vec<Totals>>,
    may_lack_rows: bool,
}

impl Histograms {
    /// Before the root's level.
    pub(super) fn new(columns: &[u32], shapes: &[ColumnShape], may_lack_rows: bool) -> Self {
        Self {
            columns: columns.iter().map(|&column| (column, shapes[column as usize])).collect(),
            nodes: Vec::new(),
            may_lack_rows,
        }
    }

    fn by_column(&self, node: usize) -> impl Iterator<Item = (u32, ColumnShape, &[Totals])> {
        let mut rest = &self.nodes[node][..];
        self.columns.iter().map(move |&(column, shape)| {
            (column, shape, rest.split_off(..usize::from(shape.bins)).expect("each bin has totals"))
        })
    }

    /// Moves on to a level of `nodes`, whose vectors gave these `sums`. Says whether they can be true: every column's
    /// bins must add up to the node's totals, and none may be too large. A row that a worker lacks may be in none of its categories.
    pub(super) fn descend(&mut self, sums: &[i64], packing: Packing, nodes: &[Option<Totals>], widths: Widths) -> bool {
        let (width, parents) = (packing.lanes(), std::mem::take(&mut self.nodes));
        let pairs = nodes.len().div_ceil(2);
        for pair in 0..pairs {
            let bins = sums.chunks_exact(pairs * width).map(|sums| packing.unpack(&sums[pair * width..]));
            let left: Vec<Totals> = bins.collect();
            let right =
                parents.get(pair).map(|parent| parent.iter().zip(&left).map(|(&all, &left)| all - left).collect());
            self.nodes.extend([left].into_iter().chain(right));
        }
        let is_possible = |bin: &Totals| widths.can_hold(*bin);
        let adds_up = |shape: ColumnShape, bins: &[Totals], totals| {
            let rest = bins.iter().fold(totals, |rest: Totals, &bin| rest - bin);
            rest == Totals::default()
                || shape.order == BinOrder::Unordered && self.may_lack_rows && widths.can_hold(rest)
        };
        let mut live = nodes.iter().enumerate().filter_map(|(node, totals)| Some((node, (*totals)?)));
        live.all(|(node, totals)| {
            self.by_column(node).all(|(_, shape, bins)| bins.iter().all(is_possible) && adds_up(shape, bins, totals))
        })
    }

    /// Each column's best split of the node at a `place` of the level. This is the `party`'s part of a tree with this `plan`.
    pub(super) fn candidates(
        &self,
        (plan, party): (&Plan, NodeId),
        place: usize,
        totals: Totals,
        rule: SplitRule,
    ) -> impl Iterator<Item = Candidate> {
        let node = self.nodes.len() - 1 + place;
        self.by_column(place).filter_map(move |(column, shape, bins)| {
            rule.best(totals, &plan.conditions(node, party, column, shape), shape, bins)
        })
    }
}
