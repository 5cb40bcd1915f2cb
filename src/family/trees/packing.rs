//! How g and h become the entries of vectors, and sums of those become totals again.

use mpc::product::{Load, Scale};

use super::split::{Totals, Widths};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Packing {
    /// The width of an entry, and of any sum of those.
    pub(super) width: u32,
    /// If one vector holds both, g is shifted up by so many bits, and h added. Zero if there are too many rows for that.
    pub(super) g_shift: u32,
}

impl Packing {
    /// `limits` bound the mean row. H keeps a spare top bit, and G room for the rounding in a split's score.
    pub(super) fn new(rows: usize, limits: Totals) -> Self {
        let Widths { difference, curvature, .. } = Widths::new(rows, limits);
        let g_shift = if difference + curvature <= Scale::MOST_BITS { curvature } else { 0 };
        Self { width: difference + g_shift, g_shift }
    }

    /// The vectors for one node.
    pub(super) fn lanes(self) -> usize {
        if self.g_shift == 0 { 2 } else { 1 }
    }

    /// For products over so many `rows`, of which so many `bins` of one column are added up, and so many `vectors`.
    pub(super) fn scale(self, rows: usize, bins: usize, vectors: usize) -> Scale {
        let load = Load { rows, inputs: bins, squares: rows as u64, vectors };
        Scale::new(self.width, load).expect("the limits on rows, bins and depth leave room")
    }

    /// Writes the entries of one row, one for each vector.
    #[inline]
    pub(super) fn pack(self, Totals { g, h }: Totals, entries: &mut [u64]) {
        match self.g_shift {
            0 => entries[..2].copy_from_slice(&[g as u64, h as u64]),
            shift => entries[0] = ((g << shift) + h) as u64,
        }
    }

    /// `sums` are those of one node's vectors.
    pub(super) fn unpack(self, sums: &[i64]) -> Totals {
        match self.g_shift {
            0 => Totals { g: sums[0], h: sums[1] },
            shift => Totals { g: sums[0] >> shift, h: sums[0] & ((1 << shift) - 1) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_sums_of_the_most_rows_unpack() {
        let limits = Totals { g: 31, h: 15 };
        assert_eq!([279_620, 279_621].map(|rows| Packing::new(rows, limits).g_shift), [23, 0]);
        for (rows, g, h) in [
            (279_620, -31, 15),
            (279_620, 31, 15),
            (65_531, -16_384, 1),
            (279_621, -31, 15),
            (100_000_000, -16_384 * 63, 63),
        ] {
            let packing = Packing::new(rows as usize, Totals { g: i64::abs(g), h });
            let mut entries = vec![0; packing.lanes()];
            packing.pack(Totals { g, h }, &mut entries);
            let sums = Vec::from_iter(
                entries
                    .iter()
                    .map(|entry| packing.scale(rows as usize, 255, 10).signed(entry.wrapping_mul(rows as u64))),
            );
            assert_eq!(packing.unpack(&sums), Totals { g: rows * g, h: rows * h });
        }
    }
}
