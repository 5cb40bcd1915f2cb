//! A tree in the making: each node's vector, and what each candidate split would send left, in shares.

use std::sync::Arc;

use base::error::Result;
use mpc::sealed::Scale;
use mpc::shares::{Pair, Selection, Share, Side};
use table::Quantized;

use super::choice::SharedCandidate;
use crate::family::protection::{Sharing, TableMatrix, batches, side_of};
use crate::family::trees::forest::Split;
use crate::family::trees::split::each_split;
use crate::family::trees::{bits, columns};
use crate::protocol::channels::Channels;
use crate::protocol::trees::ColumnShape;

/// A node that has rows.
struct Branch {
    /// By training row, `width` entries, which are zero outside the node.
    vector: Vec<Share>,
    /// By entry and then by candidate.
    lefts: Vec<Share>,
}

pub(super) struct Growing {
    table: Arc<Quantized>,
    /// By side: the columns that the tree considers, and the numbers of their bins.
    columns: [Vec<(u32, ColumnShape)>; 2],
    inputs: [Vec<usize>; 2],
    /// In the order that breaks ties.
    pub(super) candidates: Vec<SharedCandidate>,
    width: usize,
    level: Vec<Option<Branch>>,
    /// How the level was split. Empty before the root's.
    splits: Vec<Split>,
}

fn subtract(sums: &mut [Share], parts: &[Share]) {
    sums.iter_mut().zip(parts).for_each(|(sum, &part)| *sum = *sum - part);
}

impl Growing {
    pub(super) fn new(
        table: Arc<Quantized>,
        shapes: &[Vec<ColumnShape>; 2],
        chosen: [Vec<u32>; 2],
        root: Vec<Share>,
        width: usize,
    ) -> Self {
        let inputs = [0, 1].map(|side| columns::inputs_of(&chosen[side], &shapes[side]));
        let columns = [0, 1].map(|side| Vec::from_iter(chosen[side].iter().map(|&at| (at, shapes[side][at as usize]))));
        let mut candidates = Vec::new();
        for side in Side::BOTH {
            for &(column, shape) in &columns[side as usize] {
                each_split((column, shape), &vec![0; shape.bins.into()], |condition, _| {
                    candidates.push(SharedCandidate { side, condition, direction: shape.direction_at(condition) })
                });
            }
        }
        let level = vec![Some(Branch { vector: root, lefts: Vec::new() })];
        Self { table, columns, inputs, candidates, width, level, splits: Vec::new() }
    }

    /// For each node of the level that has rows.
    pub(super) fn lefts(&self) -> Vec<&[Share]> {
        self.level.iter().flatten().map(|branch| &branch.lefts[..]).collect()
    }

    /// Takes the splits of the nodes that have rows, and gives those of the whole level.
    pub(super) fn record(&mut self, splits: Vec<Split>) -> &[Split] {
        let mut splits = splits.into_iter();
        self.splits =
            self.level.iter().map(|node| node.as_ref().and_then(|_| splits.next()).unwrap_or_default()).collect();
        &self.splits
    }

    /// Moves on to the next level. Only left children are measured, since a right one is its parent less its sibling.
    pub(super) async fn descend(&mut self, sharing: &mut Sharing, channels: &mut Channels<'_>) -> Result<()> {
        let mut level = std::mem::take(&mut self.level);
        if let ([Some(root)], []) = (&mut level[..], &self.splits[..]) {
            root.lefts = self.measure(sharing, channels, &[&root.vector]).await?.remove(0);
            self.level = level;
            return Ok(());
        }
        let parents = Vec::from_iter(
            level.into_iter().zip(&self.splits).map(|(node, &split)| node.filter(|_| split != Split::None)),
        );
        let split =
            parents.iter().zip(&self.splits).filter_map(|(parent, &split)| Some((&parent.as_ref()?.vector[..], split)));
        let vectors = self.left_vectors(&mut sharing.pair(channels), &Vec::from_iter(split)).await?;
        let lefts = self.measure(sharing, channels, &Vec::from_iter(vectors.iter().map(Vec::as_slice))).await?;
        let mut children = vectors.into_iter().zip(lefts).map(|(vector, lefts)| Branch { vector, lefts });
        for mut parent in parents {
            let left = parent.as_ref().and_then(|_| children.next());
            if let (Some(parent), Some(left)) = (&mut parent, &left) {
                subtract(&mut parent.vector, &left.vector);
                subtract(&mut parent.lefts, &left.lefts);
            }
            self.level.extend([left, parent]);
        }
        Ok(())
    }

    /// Each parent's vector times its split's bits.
    async fn left_vectors(&self, pair: &mut Pair<'_>, parents: &[(&[Share], Split)]) -> Result<Vec<Vec<Share>>> {
        let (side, lanes, bits) = (pair.side(), self.width, Scale::WIDEST.result_bits());
        let mut vectors = Vec::from_iter(parents.iter().map(|(vector, _)| Vec::with_capacity(vector.len())));
        for rows in batches(0..self.table.training, parents.len() * lanes) {
            let selections = parents.iter().map(|&(vector, split)| {
                let (chooser, choices) = match split {
                    Split::Own(condition) => (side, bits::goes_left(&self.table, condition, rows.clone())),
                    _ => (side.other(), Vec::new()),
                };
                Selection { chooser, choices, values: vector[rows.start * lanes..rows.end * lanes].into(), lanes, bits }
            });
            let products = pair.select(&Vec::from_iter(selections)).await?;
            vectors.iter_mut().zip(products).for_each(|(vector, products)| vector.extend(products));
        }
        Ok(vectors)
    }

    /// The [`Branch::lefts`] of some nodes' vectors: their histograms, and running sums of those.
    async fn measure(
        &self,
        sharing: &mut Sharing,
        channels: &mut Channels<'_>,
        vectors: &[&[Share]],
    ) -> Result<Vec<Vec<Share>>> {
        let (side, count) = (side_of(channels), vectors.len() * self.width);
        let matrix =
            TableMatrix::of(&self.table, self.columns[side as usize].iter().map(|&(column, _)| column as usize));
        let others = self.inputs[side.other() as usize].clone();
        let sums = sharing.products(channels, (&matrix, others), (vectors, self.width), Scale::WIDEST).await?.concat();
        let mut lefts = vec![Vec::new(); vectors.len()];
        for vector in 0..count {
            let mut bins = sums[vector..].iter().step_by(count).copied();
            for &(column, shape) in self.columns.iter().flatten() {
                let histogram = Vec::from_iter(bins.by_ref().take(shape.bins.into()));
                each_split((column, shape), &histogram, |_, left| lefts[vector / self.width].push(left));
            }
        }
        Ok(lefts)
    }
}
