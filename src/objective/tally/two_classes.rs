//! The tally of two classes. Every figure but the accuracy follows from the counts of rows by band and class.

use base::error::Result;
use mpc::{BitShares, Shares};

use super::counting::{self, Band};
use super::curve::{self, Curve, SMALL_PLACES};
use super::keys::{FINE_BITS, KEY_BITS, keys_of};
use super::opening::Tally;
use super::plan::{JudgedLabels, MARGIN_PLACES, MARGIN_WIDTH, SUM_WIDTH};
use super::weights::WholeWeights;
use crate::objective::metrics::{Estimate, Headline};
use crate::objective::{Assessment, Scores};

fn is_positive(known: &JudgedLabels<'_>, row: usize) -> bool {
    known.labels[row] as usize == known.positive.unwrap_or(1)
}

/// The logit of the positive class's share. Bands are narrowest there, which is also where KS tends to be.
fn centre(known: &JudgedLabels<'_>) -> f64 {
    let count = |outcome| known.rows_of(0).filter(|&row| is_positive(known, row) == outcome).count() as f64 + 0.5;
    libm::log(count(true) / count(false))
}

/// The rows of the first part, by outcome.
fn totals(bands: &[Band]) -> [f64; 2] {
    [0, 1].map(|outcome| bands.iter().map(|band| band.weight_of(outcome)).sum())
}

/// The share of the other class that a row with this `outcome` is ranked rightly against, less one half: DeLong's
/// placement. It is weighted so that the rarer class has 1.
fn placements(bands: &[Band], outcome: usize) -> Curve {
    let totals = totals(bands).map(|total| total + f64::MIN_POSITIVE);
    let other = 1 - outcome;
    let weight = base::order::smaller(totals[0], totals[1]) / totals[outcome] * if outcome == 1 { 1.0 } else { -1.0 };
    let placement = |key: f64| {
        let below = |band: &Band| ((key - band.keys.start as f64) / band.keys.len() as f64).clamp(0.0, 1.0);
        weight * (bands.iter().map(|band| band.weight_of(other) * below(band)).sum::<f64>() / totals[other] - 0.5)
    };
    Curve::of_lines(SMALL_PLACES, |broad| {
        let [start, end] = [broad, broad + 1].map(|edge| (edge << FINE_BITS) as f64);
        let line = |key: f64| placement(start) + (placement(end) - placement(start)) * (key - start) / (end - start);
        // The line is moved to be right on average, for the rows where the narrow bands have them.
        let within = || bands.iter().filter(|band| band.keys.start >> FINE_BITS == broad);
        let middle = |band: &Band| (band.keys.start + band.keys.end) as f64 / 2.0;
        let gaps = within().map(|band| band.weight_of(outcome) * (placement(middle(band)) - line(middle(band))));
        let gap = gaps.sum::<f64>() / (within().map(|band| band.weight_of(outcome)).sum::<f64>() + f64::MIN_POSITIVE);
        [line(start) + gap, line(end) + gap]
    })
}

/// `sums` are those of the [`placements`] in each group.
fn headline(
    (known, weights): (&JudgedLabels<'_>, &WholeWeights),
    bands: &[Band],
    auc: f64,
    groups: &[u8],
    sums: &[i64],
) -> Headline {
    let totals = totals(bands);
    let rows = totals[0] + totals[1];
    let unit = rows / base::order::smaller(totals[0], totals[1]) / f64::from(1 << SMALL_PLACES) / weights.unit;
    let mut influences = Vec::from_iter(sums.iter().map(|&sum| sum as f64 * unit));
    for (row, weight) in known.rows_of(0).zip(weights.of_set(known, 0)) {
        influences[usize::from(groups[row])] -=
            (auc - 0.5) * weight * rows / totals[usize::from(is_positive(known, row))];
    }
    // The order within a band is not known. This is the variance of Mann and Whitney's statistic there.
    let variance = |band: &Band| {
        let pairs = (band.counts[0] * band.counts[1]).max(1) as f64;
        let weight = band.weight_of(0) * band.weight_of(1);
        weight * weight / pairs * (band.rows() + 1) as f64 / 12.0
    };
    let doubt = bands.iter().filter(|band| !band.is_tie).map(variance).sum::<f64>().sqrt() / totals[0] / totals[1];
    let groups = known.rows_of(0).map(|row| groups[row]).collect();
    Headline { name: "auc".into(), estimate: Estimate::of_groups(auc, influences, groups, doubt), is_error: false }
}

impl Tally<'_, '_> {
    pub(super) async fn two_classes(&mut self, margins: &Shares) -> Result<Vec<Assessment>> {
        let centre = self.known.map_or(0.0, centre);
        let shift = (centre * f64::from(1 << MARGIN_PLACES)).round() as i64;
        // The margin is the second class's logit. If the first is the positive one, twice the margin is taken off.
        let twice = margins.clone().shift_up(1).narrow(MARGIN_WIDTH);
        let mut logits = margins.clone();
        logits -= &self.keep(&twice, |known, _| known.positive == Some(0)).await?;
        logits -= &self.own(self.shape.rows, MARGIN_WIDTH, |_, _| shift);

        let mut keys = BitShares::own([], KEY_BITS);
        let mut decisions = [Shares::zeros(0, 2), Shares::zeros(0, SUM_WIDTH)];
        for rows in self.shape.batches() {
            keys.append(keys_of(self.session, logits.pick(rows.clone()), MARGIN_PLACES).await?);
            let mut pairs = margins.sums(rows.clone().flat_map(|row| [None, Some(row)]));
            pairs += &self.decision_shifts(rows.len(), MARGIN_PLACES);
            decisions.iter_mut().zip(self.decide(rows, pairs).await?).for_each(|(all, more)| all.append(more));
        }
        let [cells, is_right] = decisions;
        let outcomes = self.own(self.shape.rows, SUM_WIDTH, |known, row| is_positive(known, row).into());
        let bands = self.count_bands(&keys, Some(&outcomes)).await?;
        let placements = self.sums_of_placements(&keys, bands.first().map_or(&[], |bands| bands)).await?;
        let right = self.sums(&[is_right], false).await?;
        let confusion = self.confusion(&cells).await?;

        let Some(known) = self.known else { return Ok(Vec::new()) };
        let probability = |logit: f64| 1.0 / (1.0 + libm::exp(-logit - centre));
        let of_part = |(bands, &right): (&Vec<Band>, &i64)| {
            let ranking = counting::ranking(bands, probability);
            let accuracy = Some(right as f64 / self.weights.unit / ranking.weight);
            let scores = Scores { accuracy, ..counting::with_precision(ranking.scores_of_two_classes(), bands) };
            Assessment::new(Some(known.positive.unwrap_or(1)), scores, ranking, true)
        };
        let mut parts = Vec::from_iter(bands.iter().zip(&right).map(of_part));
        let groups = self.shape.group_of_rows();
        parts[0].headline =
            parts[0].scores.auc.map(|auc| headline((known, &self.weights), &bands[0], auc, &groups, &placements));
        parts[0].confusion = confusion;
        Ok(parts)
    }

    /// By group, for the rows of the first part, which has these `bands`.
    async fn sums_of_placements(&mut self, keys: &BitShares, bands: &[Band]) -> Result<Vec<i64>> {
        let curves = [placements(bands, 0), placements(bands, 1), Curve::of_lines(SMALL_PLACES, |_| [0.0; 2])];
        let choice = |known: &JudgedLabels<'_>, row| {
            if known.parts[row] == Some(0) { is_positive(known, row).into() } else { 2_u8 }
        };
        let choices =
            Vec::from_iter(self.known.iter().flat_map(|known| (0..self.shape.rows).map(|row| choice(known, row))));
        let mut values = Shares::zeros(0, SUM_WIDTH);
        for rows in self.shape.batches() {
            let curve_of = |at: usize| &curves[usize::from(choices[rows.start + at])];
            values.append(curve::apply(self.session, &keys.pick(rows.clone()), curve_of, SUM_WIDTH).await?);
        }
        let values = self.weigh(&values).await?;
        self.reveal(&self.by_group(&values)).await
    }
}
