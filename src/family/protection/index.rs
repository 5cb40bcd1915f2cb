//! From a score in shares to its place in a row's table of 64 entries.

use mpc::{Builder, Side, Variants, Wire};

pub(in crate::family) const TABLE_BITS: u32 = 6;

/// A score is a point of a grid, which wraps, above some fine bits. A point outside the table becomes the nearest end of it.
#[derive(Clone, Copy)]
pub(in crate::family) struct TableIndex {
    pub(in crate::family) fine_bits: u32,
    pub(in crate::family) grid_bits: u32,
}

/// The number that the lowest `bits` of so many steps stand for, with its sign.
#[inline]
pub(in crate::family) fn wrapped(steps: i32, bits: u32) -> i32 {
    steps << (i32::BITS - bits) >> (i32::BITS - bits)
}

impl TableIndex {
    /// Only so many bits of a score decide its point.
    pub(in crate::family) const fn score_bits(self) -> u32 {
        self.fine_bits + self.grid_bits
    }

    #[inline]
    pub(in crate::family) fn point(self, score: i32) -> i32 {
        let half = 1 << (TABLE_BITS - 1);
        wrapped(score >> self.fine_bits, self.grid_bits).clamp(-half, half - 1)
    }

    /// The same on shares.
    pub(in crate::family) fn circuit(self) -> Variants {
        Variants::new(move |builder| self.define(builder))
    }

    fn define(self, builder: &mut Builder) -> Vec<Wire> {
        let [a, b] = Side::BOTH.map(|side| builder.input(side, self.score_bits()));
        let mut point = builder.add(&b, &a, self.fine_bits as usize);
        let sign = point.pop().expect("the grid is wider than the table");
        let end = builder.not(sign);
        let agreeing = Vec::from_iter(point.drain(TABLE_BITS as usize - 1..).map(|bit| builder.xor(bit, end)));
        let is_inside = agreeing.into_iter().reduce(|all, agrees| builder.and([all], agrees)).expect("so it is");
        let is_outside = builder.not(is_inside);
        for bit in &mut point {
            let difference = builder.xor(*bit, end);
            let change = builder.and([is_outside], difference);
            *bit = builder.xor(*bit, change);
        }
        [point, vec![sign]].concat()
    }
}
