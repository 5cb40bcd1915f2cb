//! Keeps markers, outliers and heavy tails from spoiling a column of numbers. See docs/tables.md.

use serde::{Deserialize, Serialize};
/// With fewer values, nothing can be called unusual.
const LEAST_VALUES: usize = 20;
/// The most markers at each end of a column, such as 97, 98 and 99.
const MOST_MARKERS: usize = 3;
/// A group of values far from the rest may be taken for outliers up to this share of them.
const FAR_GROUP_PERCENT: usize = 10;
/// A tail is heavy if its last percentile starts so many quartile ranges from the median.
const HEAVY_TAIL: f64 = 10.0;

/// It is fitted on the training rows, and stored with the shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Robust {
    /// Values that stand for a missing one.
    pub(super) markers: Vec<f64>,
    /// Values beyond these are taken to be at them. A tiny table has none.
    pub(super) fences: Option<[f64; 2]>,
    /// For a heavy tail: the median and the quartile range, beyond which values count by their logarithm.
    pub(super) bend: Option<[f64; 2]>,
    /// It held nothing but 0 and 1.
    pub(super) is_binary: bool,
    /// Where far groups begin, below and above the rest. Their values are marked, and otherwise count as the mean.
    #[serde(default)]
    pub(super) gaps: [Option<f64>; 2],
}

impl Robust {
    /// No value is missing.
    pub(super) fn fit(mut values: Vec<f64>, may_have_markers: bool, is_date: bool) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let is_binary = values.iter().all(|value| [0.0, 1.0].contains(value));
        let (mut markers, mut gaps) = (Vec::new(), [None; 2]);
        if values.len() < LEAST_VALUES {
            return Self { markers, fences: None, bend: None, is_binary, gaps };
        }
        for sign in [1.0, -1.0] {
            if may_have_markers {
                markers
                    .extend(take_top_markers(&mut values, sign, is_date).into_iter().map(|marker| sign * marker + 0.0));
            }
            mirror(&mut values);
        }
        for (side, sign) in [(1, 1.0), (0, -1.0)] {
            gaps[side] = take_top_group(&mut values).map(|gap| sign * gap);
            mirror(&mut values);
        }
        Self { markers, fences: fences(&values), bend: bend(&values), is_binary, gaps }
    }

    /// A missing value stays missing.
    #[inline]
    pub(super) fn apply(&self, value: f64) -> f64 {
        let value = match self.fences {
            _ if self.markers.contains(&value) => return f64::NAN,
            _ if self.gaps[0].is_some_and(|gap| value < gap) || self.gaps[1].is_some_and(|gap| value > gap) => {
                return f64::NAN;
            }
            Some([low, _]) if value < low => low,
            Some([_, high]) if value > high => high,
            _ => value,
        };
        self.bend.map_or(value, |[median, spread]| median + spread * libm::asinh((value - median) / spread))
    }
}

/// Keeps them sorted.
fn mirror(values: &mut [f64]) {
    values.reverse();
    values.iter_mut().for_each(|value| *value = 0.0 - *value);
}

/// The value that has this share of the sorted ones above it, and the one that has it below. Neither is at the very
/// end, unless they are few.
fn ends(sorted: &[f64], percent: usize) -> [f64; 2] {
    let skipped = (sorted.len() * percent / 100).max(usize::from(sorted.len() >= LEAST_VALUES));
    [sorted[skipped], sorted[sorted.len() - 1 - skipped]]
}

fn has_many_values(sorted: &[f64]) -> bool {
    sorted.chunk_by(|a, b| a == b).nth(LEAST_VALUES - 1).is_some()
}

/// Whether it is written as the codes of a survey are: 97, 998 or 8888.
fn is_like_code(value: f64) -> bool {
    let digits = value.abs().to_string().into_bytes();
    let is_repeated = digits.iter().all(|&digit| digit == digits[0]) && digits[0] >= b'7';
    digits.len() > 1 && (is_repeated || digits[..digits.len() - 1].iter().all(|&digit| digit == b'9'))
}

/// A marker is repeated, and far from all other values. One that is written in nines need not be so far, nor need the
/// only negative values of a column. `sign` is -1 if the values are mirrored. A date's digits as a count of days mean
/// nothing.
fn take_top_markers(sorted: &mut Vec<f64>, sign: f64, is_date: bool) -> Vec<f64> {
    let least_rows = (sorted.len() / 2000).max(3);
    let (mut markers, mut rest) = (Vec::new(), &sorted[..]);
    for run in sorted.chunk_by(|a, b| a == b).rev().take(MOST_MARKERS).take_while(|run| run.len() >= least_rows) {
        markers.push(run[0]);
        rest = &rest[..rest.len() - run.len()];
        let &[first, .., last] = rest else { break };
        let (gap, range, has_other_sign) = (run[0] - last, last - first, last <= 0.0 && run[0] > 0.0);
        let is_nines =
            !is_date && run[0].abs() >= 99.0 && format!("{:.0}", run[0].abs()).bytes().all(|digit| digit == b'9');
        // A count that goes on from 0 to -1 and -2 holds no markers.
        let is_negative_code = sign < 0.0
            && has_other_sign
            && markers.iter().all(|marker| marker.fract() == 0.0)
            && (markers.len() == 1 || run[0] > 1.0)
            && has_many_values(rest);
        let is_far = gap > 3.0 * range || is_nines && (gap > 0.5 * range || has_other_sign);
        // Several markers become one missing value, which would lose the difference between true ones.
        let may_merge = markers.len() == 1 || !is_date && markers.iter().all(|&marker| is_like_code(marker));
        if (is_far && may_merge || is_negative_code) && !is_rounding_error(first, last) {
            sorted.truncate(rest.len());
            return markers;
        }
    }
    Vec::new()
}

/// Takes the values beyond a gap that is wider than the range of the rest, if they are too many for the fences to
/// leave out. It gives the middle of the gap.
fn take_top_group(sorted: &mut Vec<f64>) -> Option<f64> {
    let (count, low) = (sorted.len(), ends(sorted, FAR_GROUP_PERCENT)[0]);
    let sizes = (count / 100 + 1).max(5)..=count * FAR_GROUP_PERCENT / 100;
    let is_apart = |&rest: &usize| sorted[rest] - sorted[rest - 1] > sorted[rest - 1] - low;
    let rest = sizes.rev().map(|size| count - size).find(is_apart).filter(|&rest| has_many_values(&sorted[..rest]))?;
    let gap = sorted[rest - 1].midpoint(sorted[rest]);
    sorted.truncate(rest);
    Some(gap)
}

/// Whether two values differ by no more than single precision does.
pub(super) fn is_rounding_error(low: f64, high: f64) -> bool {
    high - low <= 2.5e-7 * high.abs()
}

/// Half as far again as the central 98% of the values reach. Where most values are the same, the central 90% of the
/// others are inside too.
fn fences(sorted: &[f64]) -> Option<[f64; 2]> {
    let ([mut low, mut high], median) = (ends(sorted, 1), sorted[sorted.len() / 2]);
    let others = Vec::from_iter(sorted.iter().copied().filter(|&value| value != median));
    if (1..sorted.len() / 2).contains(&others.len()) {
        let [lower, higher] = ends(&others, 5);
        (low, high) = (if lower < low { lower } else { low }, if higher > high { higher } else { high });
    }
    (low < high).then(|| [low - (high - low) / 2.0, high + (high - low) / 2.0])
}

fn bend(sorted: &[f64]) -> Option<[f64; 2]> {
    let ([low, high], [lower_quartile, upper_quartile]) = (ends(sorted, 1), ends(sorted, 25));
    let (median, spread) = (sorted[sorted.len() / 2], upper_quartile - lower_quartile);
    let is_heavy = high - median > HEAVY_TAIL * spread || median - low > HEAVY_TAIL * spread;
    (is_heavy && spread > 1e-12 * (high - low)).then_some([median, spread])
}
