//! The tally of more than two classes. Each has a logit against the rest, so their probabilities are normalised on shares.

use std::ops::Range;

use base::error::Result;
use base::ranges;
use mpc::{BitShares, Shares};

use super::counting::{self, Band};
use super::curve::{self, Curve, LARGE_PLACES, SMALL_PLACES};
use super::keys::{KEY_BITS, keys_of};
use super::opening::Tally;
use super::plan::{JudgedLabels, MARGIN_PLACES, MARGIN_WIDTH, SETS, SUM_WIDTH};
use crate::objective::margins::softplus;
use crate::objective::metrics::{Estimate, Headline};
use crate::objective::{Assessment, Scores};

/// Classes are compared by their logarithms, moved up by so many places. Their logits then only break ties.
const TIE_PLACES: u32 = 6;

/// The logarithm of a probability is at most 0, but for rounding.
fn probability(logarithm: f64) -> f64 {
    libm::exp(base::order::smaller(logarithm, 0.25))
}

/// The logarithm of the positive class's share, where bands are to be narrowest. Without such a class, that is at certainty.
fn centre(known: &JudgedLabels<'_>) -> f64 {
    let Some(positive) = known.positive else { return 0.0 };
    let positives = known.rows_of(0).filter(|&row| known.labels[row] as usize == positive).count();
    libm::log((positives as f64 + 1.0) / (known.rows_of(0).count() as f64 + 1.0))
}

/// Figures of some rows, in shares.
struct RowFigures {
    keys: BitShares,
    outcomes: Shares,
    confusion: Shares,
    /// Whether the class is right, the logarithm of the label's probability, and Brier's score less 1.
    summed: [Shares; 3],
}

impl RowFigures {
    fn append(&mut self, more: Self) {
        self.keys.append(more.keys);
        self.outcomes.append(more.outcomes);
        self.confusion.append(more.confusion);
        self.summed.iter_mut().zip(more.summed).for_each(|(all, more)| all.append(more));
    }
}

impl Tally<'_, '_> {
    async fn through(&mut self, values: Shares, places: u32, curve: &Curve) -> Result<Shares> {
        let keys = keys_of(self.session, values, places).await?;
        curve::apply(self.session, &keys, |_| curve, SUM_WIDTH).await
    }

    /// Each row's value, once for each class.
    fn for_each_class(&self, values: &Shares) -> Shares {
        values.pick((0..values.count() * self.shape.outputs).map(|at| at / self.shape.outputs))
    }

    fn by_row(&self, values: &Shares) -> Shares {
        values.sums(ranges::cut(0..values.count(), self.shape.outputs))
    }

    /// By row: the logarithm of the sum of the probabilities, given their `logarithms` less the row's largest.
    async fn log_totals(&mut self, logarithms: Shares) -> Result<Shares> {
        let ratios = self.through(logarithms, LARGE_PLACES, &Curve::of(SMALL_PLACES, probability)).await?;
        let mut others = self.by_row(&ratios);
        others -= &self.own(others.count(), SUM_WIDTH, |_, _| 1 << SMALL_PLACES);
        // Keys end at 32, so the sums of many classes are scaled down.
        let halvings = self.shape.outputs.div_ceil(32).next_power_of_two().ilog2().min(4);
        let logarithm = |others: f64| libm::log1p(base::order::larger(others * f64::from(1 << halvings), -0.5));
        let others = others.narrow(MARGIN_WIDTH);
        self.through(others, SMALL_PLACES + halvings, &Curve::of(LARGE_PLACES, logarithm)).await
    }

    /// The `logits` go by row and then by class.
    async fn row_figures(&mut self, rows: Range<usize>, logits: Shares, centre: f64) -> Result<RowFigures> {
        let classes = self.shape.outputs;
        let unnormalised = Curve::of(LARGE_PLACES, |logit| -softplus(-logit));
        let mut logarithms = self.through(logits.clone(), MARGIN_PLACES, &unnormalised).await?;
        let mut order = logarithms.clone().shift_up(TIE_PLACES).narrow(MARGIN_WIDTH);
        order += &logits;
        let [largest, is_likeliest_right] = self.choose(rows.clone(), order.clone(), logarithms.clone()).await?;
        order += &self.decision_shifts(rows.len(), LARGE_PLACES + TIE_PLACES);
        let [confusion, is_right] = self.decide(rows.clone(), order).await?;

        logarithms -= &self.for_each_class(&largest);
        let log_totals = self.log_totals(logarithms.clone()).await?;
        logarithms -= &self.for_each_class(&log_totals);

        let is_label =
            |known: &JudgedLabels<'_>, at: usize| known.labels[rows.start + at / classes] as usize == at % classes;
        let errors = [0.0, 2.0].map(|twice| Curve::of(SMALL_PLACES, |it| probability(it) * (probability(it) - twice)));
        let choices = Vec::from_iter(self.known.iter().flat_map(|it| (0..logits.count()).map(|at| is_label(it, at))));
        let keys = keys_of(self.session, logarithms.clone(), LARGE_PLACES).await?;
        let errors = curve::apply(self.session, &keys, |at| &errors[usize::from(choices[at])], SUM_WIDTH).await?;
        let of_label = self.keep(&logarithms, is_label).await?;

        // The score is of the positive class if there is one, and else of the likeliest. The worker does not learn which.
        let of_positive = self.keep(&logarithms, |known, at| known.positive == Some(at % classes)).await?;
        let of_likeliest = Shares::concat([log_totals, is_likeliest_right]);
        let of_likeliest = self.keep(&of_likeliest, |known, _| known.positive.is_none()).await?;
        let mut scores = self.by_row(&of_positive);
        scores -= &of_likeliest.pick(0..rows.len());
        scores -= &self.own(rows.len(), SUM_WIDTH, |_, _| (centre * f64::from(1 << LARGE_PLACES)).round() as i64);
        let mut outcomes = of_likeliest.pick(rows.len()..2 * rows.len());
        outcomes += &self
            .own(rows.len(), SUM_WIDTH, |it, at| (it.positive == Some(it.labels[rows.start + at] as usize)).into());

        let keys = keys_of(self.session, scores, LARGE_PLACES).await?;
        Ok(RowFigures { keys, outcomes, confusion, summed: [is_right, self.by_row(&of_label), self.by_row(&errors)] })
    }

    pub(super) async fn many_classes(&mut self, margins: &[Shares]) -> Result<Vec<Assessment>> {
        let centre = self.known.map_or(0.0, centre);
        let none = || Shares::zeros(0, SUM_WIDTH);
        let confusion = Shares::zeros(0, 2 * self.shape.class_bits());
        let mut all = RowFigures {
            keys: BitShares::own([], KEY_BITS),
            outcomes: none(),
            confusion,
            summed: [none(), none(), none()],
        };
        for rows in self.shape.batches() {
            let count = rows.len();
            let by_class = Shares::concat(margins.iter().map(|margins| margins.pick(rows.clone())));
            let logits = by_class.pick((0..count).flat_map(|row| (row..by_class.count()).step_by(count)));
            all.append(self.row_figures(rows, logits, centre).await?);
        }
        let bands = self.count_bands(&all.keys, Some(&all.outcomes)).await?;
        let sums = self.sums(&all.summed, true).await?;
        let confusion = self.confusion(&all.confusion).await?;

        let Some(known) = self.known else { return Ok(Vec::new()) };
        let of_part = |(bands, &[right, logarithms, errors]): (&Vec<Band>, &[i64; 3])| {
            let ranking = counting::ranking(bands, |score| libm::exp(base::order::smaller(score + centre, 0.0)));
            let mean = |sum: i64, places: u32| sum as f64 / f64::from(1 << places) / self.weights.unit / ranking.weight;
            let scores = Scores {
                accuracy: Some(mean(right, 0)),
                nll: Some(base::order::larger(-mean(logarithms, LARGE_PLACES), 0.0)),
                brier: Some(base::order::larger(1.0 + mean(errors, SMALL_PLACES), 0.0)),
                ..known.positive.map(|_| counting::with_precision(ranking.scores_of_order(), bands)).unwrap_or_default()
            };
            Assessment::new(known.positive, scores, ranking, known.positive.is_some())
        };
        let (of_parts, of_groups) = sums.split_at(3 * SETS);
        let mut parts = Vec::from_iter(bands.iter().zip(of_parts.as_chunks().0).map(of_part));
        let groups = self.shape.group_of_rows();
        let groups = Vec::from_iter(known.rows_of(0).map(|row| groups[row]));
        let estimate = Estimate::mean_of_groups(
            of_groups.iter().map(|&sum| sum as f64 / self.weights.unit).collect(),
            groups,
            &self.weights.of_set(known, 0),
        );
        parts[0].headline = estimate.map(|estimate| Headline { name: "accuracy".into(), estimate, is_error: false });
        parts[0].confusion = confusion;
        Ok(parts)
    }
}
