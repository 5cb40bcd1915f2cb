//! The tally of a regression: sums of errors and of their squares, and the mean label in each decile of the predictions.

use base::error::Result;
use base::ranges;
use mpc::{BitShares, Shares, Side, Variants, unsigned_worths};

use super::counting::{self, Band};
use super::keys::{KEY_BITS, keys_of};
use super::opening::Tally;
use super::plan::{DECILES, JudgedLabels, MARGIN_PLACES, SETS, SUM_WIDTH, SharedMargins};
use crate::objective::metrics::{self, Estimate, Headline};
use crate::objective::ranking::{Ranking, Tie};
use crate::objective::{Assessment, Scores};

/// Margins and labels are held within this size, in units of a share. That is about 2,000 deviations.
pub(crate) const AMOUNT_LIMIT: i64 = 1 << 24;
/// The bits of the difference between two of those.
const ERROR_WIDTH: u32 = 27;

/// How amounts and the units of shares stand to each other.
#[derive(Clone, Copy)]
struct Units {
    size: f64,
    zero: f64,
}

impl Units {
    fn of(self, amount: f64) -> f64 {
        (amount - self.zero) / self.size
    }

    fn held(self, amount: f64) -> i64 {
        (self.of(amount).round() as i64).clamp(-AMOUNT_LIMIT, AMOUNT_LIMIT)
    }

    /// What the limit takes off an amount's size, and off its square. Beside such an amount a margin hardly counts.
    fn excess(self, amount: f64) -> [f64; 2] {
        let size = base::order::larger(self.of(amount).abs(), AMOUNT_LIMIT as f64);
        [size - AMOUNT_LIMIT as f64, size * size - (AMOUNT_LIMIT * AMOUNT_LIMIT) as f64]
    }

    /// The amount of a number that a key stands for.
    fn amount(self, number: f64) -> f64 {
        self.zero + self.size * number * f64::from(1 << MARGIN_PLACES)
    }
}

/// The bands of each decile, from the lowest. Equal scores stay together, so some may have none.
fn deciles(bands: &[Band]) -> Vec<&[Band]> {
    let rows = bands.iter().map(Band::rows).sum::<u64>();
    // A band goes by its middle row. These count half rows.
    let middles =
        bands.iter().scan(0, |below, band| Some(std::mem::replace(below, *below + 2 * band.rows()) + band.rows()));
    let middles = Vec::from_iter(middles);
    let first = |decile: usize| middles.partition_point(|&middle| middle * (DECILES as u64) < 2 * rows * decile as u64);
    (0..DECILES).map(|decile| &bands[first(decile)..first(decile + 1)]).collect()
}

impl Tally<'_, '_> {
    /// By row: the square of its error, and its size.
    async fn errors(&mut self, margins: &Shares, units: Units) -> Result<[Shares; 2]> {
        let circuit = Variants::new(|builder| {
            let [a, b] = Side::BOTH.map(|side| builder.input(side, ERROR_WIDTH));
            let mut error = builder.add(&b, &a, 0);
            let sign = error.pop().expect("it has a sign");
            error.into_iter().map(|bit| builder.xor(bit, sign)).chain([sign]).collect()
        });
        let worths = [unsigned_worths(ERROR_WIDTH - 1), vec![1]].concat();
        let mut errors = margins.clone().narrow(ERROR_WIDTH);
        errors -= &self.own(self.shape.rows, ERROR_WIDTH, |known, row| units.held(known.labels[row]));
        let [mut squares, mut all_sizes] = [(); 2].map(|()| Shares::zeros(0, u64::BITS));
        for rows in self.shape.batches() {
            let bits = self.session.evaluate(circuit.for_lanes(rows.len()), &[errors.pick(rows)]).await?;
            let sizes = self.session.b2a(&bits, &worths, u64::BITS).await?;
            squares.append(self.session.squares(&sizes).await?);
            all_sizes.append(sizes);
        }
        Ok([squares, all_sizes])
    }

    /// For each of the `edges` between deciles: the sum of the first part's labels whose keys lie below it.
    async fn labels_below(&mut self, keys: &BitShares, edges: &[usize], units: Units) -> Result<Vec<i64>> {
        const EDGES: usize = DECILES - 1;
        let mut sums = Shares::zeros(EDGES, SUM_WIDTH);
        for rows in self.shape.batches() {
            let count = rows.len();
            let numbers = self.session.b2a(&keys.pick(rows.clone()), &unsigned_worths(KEY_BITS), KEY_BITS + 2).await?;
            let mut gaps = numbers.pick((0..count * EDGES).map(|at| at % count));
            gaps -= &self.own(gaps.count(), KEY_BITS + 2, |_, at| edges[at / count] as i64);
            let labels = self.own(gaps.count(), SUM_WIDTH, |known, at| {
                let row = rows.start + at % count;
                units.held(known.labels[row]) * i64::from(known.parts[row] == Some(0))
            });
            let is_below = self.session.is_negative(gaps).await?;
            sums +=
                &self.session.multiply_by_bits(&is_below, &labels).await?.sums(ranges::cut(0..count * EDGES, count));
        }
        self.reveal(&sums).await
    }

    pub(super) async fn amounts(
        &mut self,
        SharedMargins { by_score, unit }: &SharedMargins,
    ) -> Result<Vec<Assessment>> {
        let (deviation, zero) = self.known.map_or((1.0, 0.0), |known| known.target.margin_scale(None));
        let units = Units { size: deviation * unit, zero };
        let mut keys = BitShares::own([], KEY_BITS);
        for rows in self.shape.batches() {
            keys.append(keys_of(self.session, by_score[0].pick(rows), MARGIN_PLACES).await?);
        }
        let bands = self.count_bands(&keys, None).await?;
        let deciles = deciles(bands.first().map_or(&[], |bands| bands));
        let ends = deciles.iter().scan(0, |end, bands| {
            *end = bands.last().map_or(*end, |band| band.keys.end);
            Some(*end)
        });
        let below = self.labels_below(&keys, &Vec::from_iter(ends), units).await?;
        let errors = self.errors(&by_score[0], units).await?;
        let sums = self.sums(&errors, true).await?;

        let Some(known) = self.known else { return Ok(Vec::new()) };
        let (of_parts, of_groups) = sums.split_at(2 * SETS);
        let of_part = |(part, (bands, &sums)): (usize, (&Vec<Band>, &[i64; 2]))| {
            let labels = Vec::from_iter(known.rows_of(part).map(|row| known.labels[row]));
            let mean = |sum: i64, power: usize| {
                let excess = labels.iter().map(|&label| units.excess(label)[power - 1]).sum::<f64>();
                (sum as u64 as f64 + excess) / labels.len() as f64
            };
            let scores =
                Scores::of_errors(mean(sums[0], 2) * units.size * units.size, mean(sums[1], 1) * units.size, &labels);
            let has_total = labels.iter().all(|&label| label >= 0.0);
            let mut ranking = counting::ranking(bands, |number| units.amount(number));
            ranking.outcomes = labels.iter().sum();
            Assessment::new(None, scores, ranking, has_total)
        };
        let mut parts = Vec::from_iter(bands.iter().zip(of_parts.as_chunks().0).enumerate().map(of_part));
        parts[0].take_deciles_from(&by_decile(known, &deciles, &below, units));
        parts[0].residuals = parts[0].deciles.iter().map(|it| (it.predicted, it.observed - it.predicted)).collect();
        parts[0].headline = headline(known, &self.shape.group_of_rows(), of_groups, units);
        Ok(parts)
    }
}

/// The first part's rows, where each has the mean label of its decile. `below` are the sums of labels below each edge.
fn by_decile(known: &JudgedLabels<'_>, deciles: &[&[Band]], below: &[i64], units: Units) -> Vec<Ranking> {
    let all = known.rows_of(0).map(|row| units.held(known.labels[row])).sum::<i64>();
    let below = [&[0], below, &[all]].concat();
    let decile = |(bands, ends): (&&[Band], &[i64])| {
        let rows = bands.iter().map(Band::rows).sum::<u64>();
        let mean = units.zero + units.size * ends[1].wrapping_sub(ends[0]) as f64 / rows as f64;
        let ties = counting::ranking(bands, |number| units.amount(number)).ties;
        Ranking::of_ties(ties.into_iter().map(|tie| Tie { outcomes: mean * tie.rows as f64, ..tie }).collect())
    };
    deciles.iter().zip(below.windows(2)).map(decile).collect()
}

/// `sums` are those of the squared errors in each group.
fn headline(known: &JudgedLabels<'_>, groups: &[u8], sums: &[i64], units: Units) -> Option<Headline> {
    let mut squares = Vec::from_iter(sums.iter().map(|&sum| sum as u64 as f64));
    known.rows_of(0).for_each(|row| squares[usize::from(groups[row])] += units.excess(known.labels[row])[1]);
    squares.iter_mut().for_each(|sum| *sum *= units.size * units.size);
    let squares = Estimate::mean_of_groups(squares, known.rows_of(0).map(|row| groups[row]).collect())?;
    Some(Headline { name: "rmse".into(), estimate: metrics::root(squares), is_error: true })
}
