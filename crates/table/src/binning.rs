//! Where a column is cut into bins.

use std::cmp::Reverse;

/// A column's edges that set special values apart, and the values between them.
pub(super) struct Outer<'a> {
    /// Both ascend.
    pub(super) below: Vec<f64>,
    pub(super) above: Vec<f64>,
    pub(super) inner: &'a [f64],
}

/// Keeps those of the `wanted` edges that leave so many rows on either side. They come from the outside inwards.
pub(super) fn outer_edges(sorted: &[f64], wanted: [Vec<f64>; 2], least_rows: usize) -> Outer<'_> {
    let [mut below, mut above] = wanted;
    let mut inner = sorted;
    let mut cuts_off = |edge: f64, is_high: bool| {
        let (low, high) = inner.split_at(inner.partition_point(|&value| value <= edge));
        let are_enough = low.len().min(high.len()) >= least_rows;
        if are_enough {
            inner = if is_high { low } else { high };
        }
        are_enough
    };
    below.retain(|&edge| cuts_off(edge, false));
    above.retain(|&edge| cuts_off(edge, true));
    above.reverse();
    Outer { below, above, inner }
}

/// Cuts sorted values into at most `most` bins of about equal counts. A value that fills a bin gets its own, and so
/// does every value if they are few.
pub(super) fn edges(sorted: &[f64], most: usize, least_rows: usize) -> Vec<f64> {
    let runs: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
    let (mut edges, mut in_bin, mut rest) = (Vec::new(), 0, sorted.len());
    for (at, pair) in runs.windows(2).enumerate() {
        let (run, next) = (pair[0], pair[1]);
        in_bin += run.len();
        rest -= run.len();
        let bins_left = most - edges.len();
        let share = (in_bin + rest) / bins_left;
        let is_full = in_bin >= share || next.len() >= share || runs.len() - at <= bins_left;
        if is_full && bins_left > 1 && in_bin.min(rest) >= least_rows {
            let middle = run[0].midpoint(next[0]);
            edges.push(if middle < next[0] { middle } else { run[0] });
            in_bin = 0;
        }
    }
    edges
}

/// Each category's bin. Up to so many of the commonest get one each, and the rest share one. If they are too few for
/// that, they join the commonest: left out, their sum would show in the difference between two columns' totals.
pub(super) fn category_bins(counts: &[usize], most: usize, least_rows: usize) -> Vec<usize> {
    let mut commonest = Vec::from_iter(0..counts.len());
    commonest.sort_by_key(|&category| Reverse(counts[category]));
    let own = commonest.iter().take(most).take_while(|&&category| counts[category] >= least_rows).count();
    let rest: usize = commonest[own..].iter().map(|&category| counts[category]).sum();
    let mut bins = vec![if rest >= least_rows { own } else { 0 }; counts.len()];
    commonest[..own].iter().zip(0..).for_each(|(&category, bin)| bins[category] = bin);
    bins
}

/// A cell takes one byte, so more than 255 bins are dealt out to several columns. Each has a last bin for the rest.
pub(super) fn in_bytes(bins: &[usize]) -> Vec<Vec<u8>> {
    let count = bins.iter().max().map_or(0, |last| last + 1);
    let length = if count <= u8::MAX.into() { u8::MAX } else { u8::MAX - 1 };
    let column = |own: std::ops::Range<usize>| {
        bins.iter().map(|bin| if own.contains(bin) { bin - own.start } else { own.len() } as u8).collect()
    };
    base::ranges::cut(0..count, length.into()).map(column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_give_equal_counts_and_heavy_or_few_values_their_own_bins() {
        assert_eq!(edges(&Vec::from_iter((0..100).map(f64::from)), 4, 1), [24.5, 49.5, 74.5]);
        assert_eq!(edges(&[[1.0; 97].as_slice(), &[2.0, 4.0, 8.0]].concat(), 4, 1), [1.5, 3.0, 6.0]);
        assert_eq!(
            edges(&[[-2.0, -1.0].as_slice(), &[0.0; 50], &[1.0, 2.0, 3.0, 4.0]].concat(), 4, 1),
            [-0.5, 0.5, 2.5]
        );
    }

    #[test]
    fn no_bin_has_fewer_rows_than_asked() {
        assert_eq!(edges(&[[0.0].as_slice(), &[1.0; 20], &[2.0; 20], &[3.0; 4]].concat(), 8, 5), [1.5]);

        assert_eq!(category_bins(&[12, 3, 40, 6], 4, 10), [1, 0, 0, 0]);
        assert_eq!(category_bins(&[12, 5, 40, 6], 4, 10), [1, 2, 0, 2]);
        assert_eq!(category_bins(&[12, 15, 40, 16], 2, 10), [2, 2, 0, 1]);
    }
}
