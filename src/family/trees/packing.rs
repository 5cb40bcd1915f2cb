//! How g and h become the entries of vectors, and sums of those become totals again.

use mpc::product::Scale;

use super::split::Totals;

/// The width of an entry, and of any sum of those.
pub(super) const SUM_BITS: u32 = Scale::WIDEST.result_bits();
/// A packed entry is g · 2²³ + h.
pub(super) const H_BITS: u32 = 23;
/// A sum has 48 bits, which leaves G 25 with its sign.
const G_BITS: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    /// One vector holds both.
    Together,
    /// There are too many rows for that.
    Apart,
}

impl Packing {
    /// `limits` bound one row. H keeps a spare top bit, and G room for the rounding in a split's score.
    pub(super) fn new(rows: usize, limits: Totals) -> Self {
        let fits = rows as i64 * limits.h < 1 << (H_BITS - 1) && rows as i64 * (limits.g + 1) < 1 << G_BITS;
        if fits { Self::Together } else { Self::Apart }
    }

    /// The vectors for one node.
    pub(super) fn width(self) -> usize {
        if self == Self::Together { 1 } else { 2 }
    }

    /// Writes the entries of one row, one for each vector.
    #[inline]
    pub(super) fn pack(self, Totals { g, h }: Totals, entries: &mut [u64]) {
        match self {
            Self::Together => entries[0] = ((g << H_BITS) + h) as u64,
            Self::Apart => entries[..2].copy_from_slice(&[g as u64, h as u64]),
        }
    }

    /// `sums` are those of one node's vectors.
    pub(super) fn unpack(self, sums: &[i64]) -> Totals {
        match self {
            Self::Together => Totals { g: sums[0] >> H_BITS, h: sums[0] & ((1 << H_BITS) - 1) },
            Self::Apart => Totals { g: sums[0], h: sums[1] },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_sums_of_the_most_rows_unpack() {
        let limits = Totals { g: 31, h: 15 };
        assert_eq!([279_620, 279_621].map(|rows| Packing::new(rows, limits)), [Packing::Together, Packing::Apart]);
        for (rows, g, h) in
            [(279_620, -31, 15), (279_620, 31, 15), (258_111, -64, 1), (279_621, -31, 15), (100_000_000, -64, 1)]
        {
            let packing = Packing::new(rows as usize, Totals { g: i64::abs(g), h });
            let mut entries = vec![0; packing.width()];
            packing.pack(Totals { g, h }, &mut entries);
            let sums =
                Vec::from_iter(entries.iter().map(|entry| Scale::WIDEST.signed(entry.wrapping_mul(rows as u64))));
            assert_eq!(packing.unpack(&sums), Totals { g: rows * g, h: rows * h });
        }
    }
}
