//! How g and h become the entries of vectors, and sums of those become totals again.

use mpc::product::Scale;

use super::split::{Totals, Widths};

/// The width of an entry, and of any sum of those.
pub(super) const SUM_BITS: u32 = Scale::WIDEST.result_bits();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    /// One vector holds both: g, shifted up by so many bits, plus h.
    Together { h_bits: u32 },
    /// There are too many rows for that.
    Apart,
}

impl Packing {
    /// `limits` bound the mean row. H keeps a spare top bit, and G room for the rounding in a split's score.
    pub(super) fn new(rows: usize, limits: Totals) -> Self {
        let Widths { difference, curvature, .. } = Widths::new(rows, limits);
        if difference + curvature <= SUM_BITS { Self::Together { h_bits: curvature } } else { Self::Apart }
    }

    /// The vectors for one node.
    pub(super) fn width(self) -> usize {
        if self == Self::Apart { 2 } else { 1 }
    }

    /// How far g is shifted up in its entry.
    pub(super) fn g_shift(self) -> u32 {
        if let Self::Together { h_bits } = self { h_bits } else { 0 }
    }

    /// Writes the entries of one row, one for each vector.
    #[inline]
    pub(super) fn pack(self, Totals { g, h }: Totals, entries: &mut [u64]) {
        match self {
            Self::Together { h_bits } => entries[0] = ((g << h_bits) + h) as u64,
            Self::Apart => entries[..2].copy_from_slice(&[g as u64, h as u64]),
        }
    }

    /// `sums` are those of one node's vectors.
    pub(super) fn unpack(self, sums: &[i64]) -> Totals {
        match self {
            Self::Together { h_bits } => Totals { g: sums[0] >> h_bits, h: sums[0] & ((1 << h_bits) - 1) },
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
        assert_eq!(
            [279_620, 279_621].map(|rows| Packing::new(rows, limits)),
            [Packing::Together { h_bits: 23 }, Packing::Apart]
        );
        for (rows, g, h) in
            [(279_620, -31, 15), (279_620, 31, 15), (65_531, -16_384, 1), (279_621, -31, 15), (100_000_000, -16_384, 1)]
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
