//! What each tree of a round may split by. It is drawn from the seed, and follows from no row.

use base::node::NodeId;
use base::random::{Dither, Stream};
use table::BinOrder;

use crate::protocol::trees::{ColumnShape, Condition, Thresholds};

pub(super) struct Plan {
    /// The tree's place in the forest.
    pub(super) number: usize,
    /// By party: the columns that it considers, ascending.
    pub(super) columns: Vec<Vec<u32>>,
    pub(super) thresholds: Thresholds,
    offsets: Dither,
}

/// By party, of those that have so many `counts`: the `wanted` columns of tree number `tree`.
pub(super) fn draw_columns(seed: u64, tree: usize, counts: &[usize], wanted: usize) -> Vec<Vec<u32>> {
    let of_party = |(party, &count): (usize, &usize)| (0..count as u32).map(move |column| (party, column));
    let mut all = Vec::from_iter(counts.iter().enumerate().flat_map(of_party));
    Stream::new(seed, &format!("columns {tree}")).shuffle(&mut all);
    all.truncate(wanted);
    all.sort_unstable();
    let mut columns = vec![Vec::new(); counts.len()];
    all.into_iter().for_each(|(party, column)| columns[party].push(column));
    columns
}

/// Each way to split by a column that is tried, in the order that breaks ties. Drawn thresholds are evenly spaced, from an
/// `offset` that is a fraction of 2³². Their number does not depend on it.
pub(super) fn conditions(column: u32, shape: ColumnShape, thresholds: Thresholds, offset: u32) -> Vec<Condition> {
    let condition = |bin: u8, missing_left| Condition { column, bin, missing_left };
    if shape.order == BinOrder::Unordered {
        return (0..shape.bins).map(|bin| condition(bin, false)).collect();
    }
    let has_missing = shape.order == BinOrder::AscendingThenMissing;
    let (edges, usual) = (shape.edges(), shape.usual_edges());
    let count = usual.len() as u64;
    let tried = if let Thresholds::Drawn(most) = thresholds { count.min(most.into()) } else { count };
    let drawn =
        (0..tried).map(|place| usual.start + (((place << 32) + u64::from(offset)) * count / (tried << 32)) as u8);
    let mut all = Vec::new();
    // A special code is unlike its neighbours, so no nearby edge can stand in for its own.
    for bin in (0..usual.start).chain(drawn).chain(usual.end..edges) {
        all.push(condition(bin, false));
        all.extend(has_missing.then(|| condition(bin, true)));
    }
    // The missing values are always tried against all others.
    all.extend(has_missing.then(|| condition(edges, false)));
    all
}

impl Plan {
    pub(super) fn new(seed: u64, number: usize, columns: Vec<Vec<u32>>, thresholds: Thresholds) -> Self {
        Self { number, columns, thresholds, offsets: Dither::new(seed, &format!("thresholds {number}")) }
    }

    /// Those that are tried for one `column` of a `party`, at a `node` of the tree.
    pub(super) fn conditions(&self, node: usize, party: NodeId, column: u32, shape: ColumnShape) -> Vec<Condition> {
        let offset = self.offsets.word(node << 40 | party.index() << 32 | column as usize);
        conditions(column, shape, self.thresholds, offset as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawn_thresholds_are_evenly_spaced_and_reach_every_edge() {
        let tried = |bins, order, offset| {
            let all = conditions(0, ColumnShape::plain(bins, order), Thresholds::Drawn(4), offset);
            Vec::from_iter(all.iter().map(|it| i32::from(it.bin) * if it.missing_left { -1 } else { 1 }))
        };
        assert_eq!(tried(33, BinOrder::Ascending, 0), [0, 8, 16, 24]);
        assert_eq!(tried(33, BinOrder::Ascending, u32::MAX), [7, 15, 23, 31]);
        assert_eq!(tried(4, BinOrder::Ascending, u32::MAX), [0, 1, 2]);
        assert_eq!(tried(10, BinOrder::AscendingThenMissing, u32::MAX), [1, -1, 3, -3, 5, -5, 7, -7, 8]);
        assert_eq!(tried(2, BinOrder::AscendingThenMissing, 5), [0]);
        assert_eq!(tried(6, BinOrder::Unordered, 5), [0, 1, 2, 3, 4, 5]);
        let with_codes = ColumnShape { codes: [2, 1], ..ColumnShape::plain(24, BinOrder::Ascending) };
        assert!(conditions(0, with_codes, Thresholds::Drawn(2), 0).iter().map(|it| it.bin).eq([0, 1, 2, 12, 22]));
    }
}
