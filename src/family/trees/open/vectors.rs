//! The vectors whose products with the bins are a level's histograms.

use std::ops::Range;

use mpc::product::Vectors;

use crate::family::trees::packing::Packing;
use crate::family::trees::split::Totals;

/// The vectors of one level: the root's, or those of each left child, which are zero outside it. A right child's sums
/// are its parent's less its sibling's.
pub(super) struct LevelVectors<'a> {
    pub(super) packing: Packing,
    /// The level's nodes.
    pub(super) level: Range<usize>,
    /// By training row: its g and h, and the node that it has reached.
    pub(super) gradients: &'a [(i32, u8)],
    pub(super) nodes: &'a [u16],
}

impl Vectors for LevelVectors<'_> {
    fn count(&self) -> usize {
        self.level.len().div_ceil(2) * self.packing.lanes()
    }

    fn fill(&self, rows: Range<usize>, values: &mut [u64]) {
        let rows = self.gradients[rows.clone()].iter().zip(&self.nodes[rows]);
        for (values, (&(g, h), &node)) in values.chunks_exact_mut(self.count()).zip(rows) {
            // A row that ended in a leaf above, or went right, writes zeros. That is quicker than a branch.
            let place = usize::from(node).saturating_sub(self.level.start);
            let is_member = i64::from((usize::from(node) >= self.level.start) & (place % 2 == 0));
            let totals = Totals { g: i64::from(g) * is_member, h: i64::from(h) * is_member };
            self.packing.pack(totals, &mut values[place / 2 * self.packing.lanes()..]);
        }
    }
}
