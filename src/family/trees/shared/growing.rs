//! A tree in the making: each node's vector, and what each candidate split would send left, in shares.

use std::ops::Range;
use std::sync::Arc;

use base::error::Result;
use base::ranges;
use mpc::{Selection, Session, Shares, Side};
use table::{BinOrder, Quantized};

use super::choice::SharedCandidate;
use crate::family::protection::{TableMatrix, batches};
use crate::family::trees::forest::Split;
use crate::family::trees::packing::SUM_BITS;
use crate::family::trees::split::conditions;
use crate::family::trees::{bits, columns};
use crate::protocol::trees::ColumnShape;

/// A node that has rows.
struct Branch {
    /// By training row, `lanes` entries, which are zero outside the node.
    vector: Shares,
    /// By entry and then by candidate.
    lefts: Shares,
}

pub(super) struct Growing {
    table: Arc<Quantized>,
    /// By side: the columns that the tree considers, and the numbers of their bins.
    columns: [Vec<u32>; 2],
    inputs: [Vec<usize>; 2],
    /// In the order that breaks ties.
    pub(super) candidates: Vec<SharedCandidate>,
    /// By candidate: the bins that it sends left, among both sides' inputs. The second is that of missing values.
    left_bins: Vec<(Range<usize>, Option<usize>)>,
    lanes: usize,
    level: Vec<Option<Branch>>,
    /// How the level was split. Empty before the root's.
    splits: Vec<Split>,
}

impl Growing {
    pub(super) fn new(
        table: Arc<Quantized>,
        shapes: &[Vec<ColumnShape>; 2],
        columns: [Vec<u32>; 2],
        root: Shares,
    ) -> Self {
        let inputs = [0, 1].map(|side| columns::inputs_of(&columns[side], &shapes[side]));
        let mut candidates = Vec::new();
        let mut left_bins = Vec::new();
        let mut bins = 0..0;
        for side in Side::BOTH {
            for &column in &columns[side as usize] {
                let shape = shapes[side as usize][column as usize];
                bins = bins.end..bins.end + usize::from(shape.bins);
                for condition in conditions(column, shape) {
                    candidates.push(SharedCandidate { side, condition, direction: shape.direction_at(condition) });
                    let last = bins.start + usize::from(condition.bin);
                    let first = if shape.order == BinOrder::Unordered { last } else { bins.start };
                    left_bins.push((first..last + 1, condition.missing_left.then_some(bins.end - 1)));
                }
            }
        }
        let lanes = root.count() / table.training;
        let level = vec![Some(Branch { vector: root, lefts: Shares::zeros(0, SUM_BITS) })];
        Self { table, columns, inputs, candidates, left_bins, lanes, level, splits: Vec::new() }
    }

    /// For each node of the level that has rows.
    pub(super) fn lefts(&self) -> Vec<&Shares> {
        self.level.iter().flatten().map(|branch| &branch.lefts).collect()
    }

    /// Takes the splits of the nodes that have rows, and gives those of the whole level.
    pub(super) fn record(&mut self, splits: Vec<Split>) -> &[Split] {
        let mut splits = splits.into_iter();
        self.splits =
            self.level.iter().map(|node| node.as_ref().and_then(|_| splits.next()).unwrap_or_default()).collect();
        &self.splits
    }

    /// Moves on to the next level. Only left children are measured, since a right one is its parent less its sibling.
    pub(super) async fn descend(&mut self, session: &mut Session<'_>) -> Result<()> {
        let mut level = std::mem::take(&mut self.level);
        if let ([Some(root)], []) = (&mut level[..], &self.splits[..]) {
            root.lefts = self.measure(session, &[&root.vector]).await?.remove(0);
            self.level = level;
            return Ok(());
        }
        let parents = Vec::from_iter(
            level.into_iter().zip(&self.splits).map(|(node, &split)| node.filter(|_| split != Split::None)),
        );
        let split =
            parents.iter().zip(&self.splits).filter_map(|(parent, &split)| Some((&parent.as_ref()?.vector, split)));
        let vectors = self.left_vectors(session, &Vec::from_iter(split)).await?;
        let lefts = self.measure(session, &Vec::from_iter(&vectors)).await?;
        let mut children = vectors.into_iter().zip(lefts).map(|(vector, lefts)| Branch { vector, lefts });
        for mut parent in parents {
            let left = parent.as_ref().and_then(|_| children.next());
            if let (Some(parent), Some(left)) = (&mut parent, &left) {
                parent.vector -= &left.vector;
                parent.lefts -= &left.lefts;
            }
            self.level.extend([left, parent]);
        }
        Ok(())
    }

    /// Each parent's vector times its split's bits.
    async fn left_vectors(&self, session: &mut Session<'_>, parents: &[(&Shares, Split)]) -> Result<Vec<Shares>> {
        let side = session.side();
        let mut vectors = vec![Shares::zeros(0, SUM_BITS); parents.len()];
        for rows in batches(0..self.table.training, parents.len() * self.lanes) {
            let selections = parents.iter().map(|&(vector, split)| {
                let (chooser, choices) = match split {
                    Split::Own(condition) => (side, bits::goes_left(&self.table, condition, rows.clone())),
                    _ => (side.other(), Vec::new()),
                };
                Selection::new(chooser, choices, vector, rows.clone(), self.lanes)
            });
            let products = session.multiplex(&Vec::from_iter(selections)).await?;
            vectors.iter_mut().zip(products).for_each(|(vector, products)| vector.append(products));
        }
        Ok(vectors)
    }

    /// The [`Branch::lefts`] of some nodes' vectors, from their histograms.
    async fn measure(&self, session: &mut Session<'_>, vectors: &[&Shares]) -> Result<Vec<Shares>> {
        let side = session.side();
        let matrix = TableMatrix::of(&self.table, self.columns[side as usize].iter().map(|&column| column as usize));
        let sums =
            Shares::concat(session.products(&matrix, &self.inputs[side.other() as usize], vectors, self.lanes).await?);
        let count = vectors.len() * self.lanes;
        let lefts = |vector: usize| {
            let histogram = sums.pick((vector..sums.count()).step_by(count));
            histogram.sums(self.left_bins.iter().map(|(bins, missing)| bins.clone().chain(*missing)))
        };
        Ok(ranges::cut(0..count, self.lanes).map(|lanes| Shares::concat(lanes.map(lefts))).collect())
    }
}
