//! How trees, scorecards and linear models see a party's columns: as bins, or as small whole numbers.
//!
//! A quantizer is fitted on the training rows and stored with the shard. Its edges and names stay with the party.

use serde::{Deserialize, Serialize};

use super::Prepared;
use super::prepared::Scaled;
use super::sample::evenly;

/// A standardised number of 1 is quantized as this.
pub const NUMBER_UNIT: f64 = 256.0;
/// No quantized number is larger than this in size.
pub const NUMBER_LIMIT: i16 = 2047;
/// The most training rows that edges and counts are taken from.
const SAMPLE_ROWS: usize = 200_000;

/// What a model asks of a quantizer.
#[derive(Clone, Copy, Debug)]
pub struct QuantizerPlan {
    /// The most bins in a column, up to 255. Without it, numbers are standardised and every category has a bin.
    pub bins: Option<usize>,
    /// The fewest training rows in a bin, or away from a number's usual value.
    pub least_rows: usize,
    /// Whether the last column is a constant.
    pub has_constant: bool,
}

/// How the bins of a column relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, bincode::Encode, bincode::Decode)]
#[serde(rename_all = "kebab-case")]
pub enum BinOrder {
    Ascending,
    /// The last bin holds the missing values.
    AscendingThenMissing,
    Unordered,
}

/// One quantized column. Its `source` is its place among the prepared table's numbers, or among its categories.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "as", rename_all = "kebab-case")]
pub(super) enum Rule {
    /// A standardised 1 in every row, for an intercept.
    Constant,
    Number {
        name: String,
        source: usize,
    },
    /// A value's bin is the number of edges below it. Missing values go to bin `missing`, which may be one more.
    Ranges {
        name: String,
        source: usize,
        edges: Vec<f64>,
        missing: u8,
    },
    /// Each prepared category's bin. A value that training never saw is in none.
    Categories {
        name: String,
        source: usize,
        bins: Vec<u8>,
    },
}

impl Rule {
    /// Its column's name. The constant has none.
    pub(super) fn name(&self) -> Option<&str> {
        match self {
            Self::Constant => None,
            Self::Number { name, .. } | Self::Ranges { name, .. } | Self::Categories { name, .. } => Some(name),
        }
    }

    /// The number of its bins and their order, unless it is a number.
    pub(super) fn bins(&self) -> Option<(usize, BinOrder)> {
        match self {
            Self::Constant | Self::Number { .. } => None,
            Self::Ranges { edges, missing, .. } if usize::from(*missing) > edges.len() => {
                Some((usize::from(*missing) + 1, BinOrder::AscendingThenMissing))
            }
            Self::Ranges { edges, .. } => Some((edges.len() + 1, BinOrder::Ascending)),
            Self::Categories { bins, .. } => {
                Some((bins.iter().max().map_or(0, |&last| usize::from(last) + 1), BinOrder::Unordered))
            }
        }
    }

    pub(super) fn fits(&self, table: &Prepared) -> bool {
        let has_source = match self {
            Self::Constant => true,
            Self::Number { source, .. } | Self::Ranges { source, .. } => *source < table.scaled.len(),
            Self::Categories { source, bins, .. } => {
                table.one_hots.get(*source).is_some_and(|column| column.inputs.len() == bins.len())
            }
        };
        has_source && self.bins().is_none_or(|(count, _)| count <= u8::MAX.into())
    }
}

/// A number as a linear model sees it. A missing one is at the mean.
#[inline]
pub(super) fn standardised(column: &Scaled, values: &[f64]) -> i16 {
    let limit = f64::from(NUMBER_LIMIT);
    (column.standardised(values) * NUMBER_UNIT).round_ties_even().clamp(-limit, limit) as i16
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Quantizer(pub(super) Vec<Rule>);

impl Quantizer {
    /// By quantized column. A table's column may have two, and the constant has no name.
    pub fn names(&self) -> impl Iterator<Item = Option<&str>> {
        self.0.iter().map(Rule::name)
    }

    /// The number of a quantized column's bins and their order, if it has any.
    pub fn bins(&self, column: usize) -> Option<(usize, BinOrder)> {
        self.0.get(column)?.bins()
    }

    /// A column that would have one bin is left out.
    pub fn fit(table: &Prepared, training: &[u32], plan: QuantizerPlan) -> Self {
        let sample: Vec<&[f64]> = evenly(training.iter(), SAMPLE_ROWS).map(|&row| table.row(row)).collect();
        let mut rules = Vec::new();
        for (source, column) in table.scaled.iter().enumerate() {
            if plan.bins.is_none() && varies_enough(column, &sample, plan.least_rows) {
                rules.push(Rule::Number { name: column.name.clone(), source });
            }
            // Beside a standardised number, this only tells missing values and far groups from the rest.
            rules.push(fit_ranges(source, column, &sample, plan));
        }
        for (source, column) in table.one_hots.iter().enumerate() {
            let mut counts = vec![0; column.inputs.len() + 1];
            sample.iter().for_each(|values| counts[column.place(values)] += 1);
            let bins = category_bins(&counts[..column.inputs.len()], plan);
            rules.push(Rule::Categories { name: column.name.clone(), source, bins });
        }
        rules.retain(|rule| rule.bins().is_none_or(|(count, _)| count > 1));
        rules.extend(plan.has_constant.then_some(Rule::Constant));
        Self(rules)
    }
}

fn varies_enough(column: &Scaled, sample: &[&[f64]], least_rows: usize) -> bool {
    let mut codes: Vec<i16> = sample.iter().map(|values| standardised(column, values)).collect();
    let median = *codes.select_nth_unstable(sample.len() / 2).1;
    codes.iter().filter(|&&code| code != median).count() >= least_rows
}

fn fit_ranges(source: usize, column: &Scaled, sample: &[&[f64]], plan: QuantizerPlan) -> Rule {
    let mut present: Vec<f64> =
        sample.iter().map(|values| values[column.column]).filter(|value| !value.is_nan()).collect();
    let has_missing_bin = (sample.len() - present.len()).min(present.len()) >= plan.least_rows;
    present.sort_unstable_by(f64::total_cmp);
    let parts_enough = |gap: &f64| {
        let below = present.partition_point(|value| value < gap);
        below.min(present.len() - below) >= plan.least_rows
    };
    let edges = match plan.bins {
        Some(bins) => edges(&present, bins - usize::from(has_missing_bin), plan.least_rows),
        None => column.gaps().filter(parts_enough).collect(),
    };
    // Without a bin of their own, missing values go where the median does.
    let median_bin = || present.get(present.len() / 2).map_or(0, |median| edges.partition_point(|edge| edge < median));
    let missing = if has_missing_bin { edges.len() + 1 } else { median_bin() } as u8;
    Rule::Ranges { name: column.name.clone(), source, edges, missing }
}

/// Cuts sorted values into at most `most` bins of about equal counts. A value that fills a bin gets its own, and so
/// does every value if they are few.
fn edges(sorted: &[f64], most: usize, least_rows: usize) -> Vec<f64> {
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

/// The commonest categories get a bin each, and the rest share one. If they are too few for that, they join the
/// commonest: left out, their sum would show in the difference between two columns' totals.
fn category_bins(counts: &[usize], plan: QuantizerPlan) -> Vec<u8> {
    let mut commonest = Vec::from_iter(0..counts.len());
    commonest.sort_by_key(|&category| std::cmp::Reverse(counts[category]));
    let most = plan.bins.filter(|&bins| bins < counts.len()).map_or(counts.len(), |bins| bins - 1);
    let own = commonest.iter().take(most).take_while(|&&category| counts[category] >= plan.least_rows).count();
    let rest: usize = commonest[own..].iter().map(|&category| counts[category]).sum();
    let mut bins = vec![if rest >= plan.least_rows { own as u8 } else { 0 }; counts.len()];
    commonest[..own].iter().zip(0..).for_each(|(&category, bin)| bins[category] = bin);
    bins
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
        let plan = QuantizerPlan { bins: None, least_rows: 10, has_constant: false };
        assert_eq!(category_bins(&[12, 3, 40, 6], plan), [1, 0, 0, 0]);
        assert_eq!(category_bins(&[12, 5, 40, 6], plan), [1, 2, 0, 2]);
        assert_eq!(category_bins(&[12, 15, 40, 16], QuantizerPlan { bins: Some(3), ..plan }), [2, 2, 0, 1]);
    }
}
