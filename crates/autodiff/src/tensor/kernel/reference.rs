//! The specification of products and distances, one number at a time. It is also the scalar path.

use std::ops::Range;

use super::{Chain, Layout, Real};

pub(super) fn evaluate<T: Real>(chain: Chain, [m, k, n]: [usize; 3], a: &[T], b: &[T], rows: Range<usize>) -> Vec<T> {
    let factors = |i: usize, p: usize, j: usize| match chain {
        Chain::Product(Layout::Plain) => (a[i * k + p], b[p * n + j]),
        Chain::Product(Layout::TransposeLeft) => (a[p * m + i], b[p * n + j]),
        Chain::Product(Layout::TransposeRight) => (a[i * k + p], b[j * k + p]),
        Chain::SquaredDistance => {
            let gap = a[i * k + p] - b[j * k + p];
            (gap, gap)
        }
    };
    let output = |i, j| (0..k).map(|p| factors(i, p, j)).fold(T::ZERO, |sum, (left, right)| left.fused(right, sum));
    (rows.start * n..rows.end * n).map(|at| output(at / n, at % n)).collect()
}
