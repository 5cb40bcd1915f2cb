//! The coordinator's vectors for one partner, and what it makes of the statistics that come back.

use base::order::larger;
use mpc::Shares;
use table::{BinOrder, Quantized, QuantizedColumn};

use super::statistic::{SUM_BITS, WHOLE};
use crate::family::Setup;
use crate::objective::LossPoint;

/// A vector has a gradient and a Hessian for each row.
pub(super) const LANES: usize = 2;

/// No gradient is larger than that of this rank, so that a few wild rows cannot make a column look good.
const WILD_ROWS: usize = 10;
/// How often the own columns are gone through.
const PASSES: usize = 3;
/// The own columns are taken in so few groups of bins that each group has about so many rows to itself.
const ROWS_FOR_A_GROUP: usize = 10;
/// The normal distribution passes this one time in a hundred.
const RARE_DEVIATIONS: f64 = 2.326;

/// The own model's gradients and Hessians, at the training rows that one partner holds.
pub(crate) struct Residuals {
    positions: Vec<u32>,
    /// By score and then by row, in whole numbers.
    entries: Vec<Vec<[i64; LANES]>>,
    /// What one of a statistic is as a share of the own model's loss.
    unit: f64,
    /// What a bin of noise adds to a statistic on average, over all scores.
    noise: f64,
}

fn tame(points: &mut [LossPoint]) {
    let mut sizes = Vec::from_iter(points.iter().map(|point| point.gradient.abs()));
    if let Some(rank) = sizes.len().checked_sub(WILD_ROWS) {
        let most = *sizes.select_nth_unstable_by(rank, f64::total_cmp).1;
        points.iter_mut().for_each(|point| point.gradient = point.gradient.clamp(-most, most));
    }
}

/// Takes a Newton step in each of some groups of rows, which leaves no gradient there.
fn settle(points: &mut [LossPoint], group_of: impl Fn(usize) -> usize) {
    let mut totals = [[0.0; 2]; 1 << u8::BITS];
    for (row, point) in points.iter().enumerate() {
        totals[group_of(row)][0] += point.gradient;
        totals[group_of(row)][1] += point.hessian;
    }
    for (row, point) in points.iter_mut().enumerate() {
        let [g, h] = totals[group_of(row)];
        point.gradient -= point.hessian * g / larger(h, f64::MIN_POSITIVE);
    }
}

/// Trees stop early, and so leave a little of what their own columns explain. A copy of such a column must not be paid for that.
/// The `points` stand at these `positions` of the `own` table.
fn take_out_own_columns(points: &mut [LossPoint], own: &Quantized, positions: &[u32]) {
    let groups = (points.len() / (ROWS_FOR_A_GROUP * own.columns.len().max(1))).clamp(2, u8::MAX.into());
    settle(points, |_| 0);
    for column in (0..PASSES).flat_map(|_| &own.columns) {
        let QuantizedColumn::Bins { bins, count, order } = column else { continue };
        let groups = if *order == BinOrder::Unordered { *count } else { groups.min(*count) };
        settle(points, |row| usize::from(bins[positions[row] as usize]) * groups / count);
    }
}

impl Residuals {
    /// `all` go by score, and then by the `setup`'s training rows. The partner holds those for which `is_held` says so.
    pub(crate) fn new(setup: &Setup, all: &[Vec<LossPoint>], is_held: impl Fn(u32) -> bool) -> Self {
        let own = setup.quantized();
        let positions =
            own.order.positions(&Vec::from_iter(setup.training.iter().copied().filter(|&row| is_held(row))));
        let mut noise = 0.0;
        let of_score = |points: &Vec<LossPoint>| {
            let mut points =
                Vec::from_iter(setup.training.iter().zip(points).filter(|(row, _)| is_held(**row)).map(|it| *it.1));
            tame(&mut points);
            take_out_own_columns(&mut points, &own, &positions);
            // Scaling h by a factor and g by its root leaves G²/H as it is.
            let whole = larger(points.iter().map(|point| point.hessian).sum(), 1e-100);
            noise += points.iter().map(|point| point.gradient * point.gradient).sum::<f64>() / whole;
            Vec::from_iter(points.iter().map(|point| [point.gradient / whole.sqrt(), point.hessian / whole]))
        };
        let scaled = Vec::from_iter(all.iter().map(of_score));
        let size = larger(scaled.iter().flatten().map(|[g, _]| g.abs()).sum(), 1e-100);
        let whole_numbers = |&[g, h]: &[f64; 2]| [(g / size * WHOLE) as i64, (h * WHOLE) as i64];
        let entries = scaled.iter().map(|rows| rows.iter().map(whole_numbers).collect()).collect();
        let loss = larger(all.iter().flatten().map(|point| point.loss).sum(), 1e-100);
        let unit = size * size / WHOLE;
        // A Newton step takes half of G²/H off the loss.
        Self { positions, entries, unit: unit / (2.0 * loss), noise: noise / unit }
    }

    /// For one `score`, over so many `positions`. It is zero wherever the partner has no training row.
    pub(super) fn vector(&self, score: usize, positions: usize) -> Shares {
        let mut all = vec![[0; LANES]; positions];
        self.positions
            .iter()
            .zip(&self.entries[score])
            .for_each(|(&position, &entries)| all[position as usize] = entries);
        Shares::own(all.into_flattened(), SUM_BITS)
    }

    /// For a column of so many `bins`. Both are net of what noise gives on average.
    pub(super) fn gain_and_chance(&self, statistic: f64, bins: u32) -> [f64; 2] {
        let usual = self.noise * f64::from(bins - 1);
        // The classes' gradients add up to nothing, so one of several scores is not free.
        let freedom = f64::from(bins - 1) * (self.entries.len() - 1).max(1) as f64;
        // The cube root of χ² is nearly normal (Wilson and Hilferty, 1931).
        let variance = 2.0 / (9.0 * freedom);
        let rare = usual * libm::pow(1.0 - variance + RARE_DEVIATIONS * variance.sqrt(), 3.0);
        [statistic, rare].map(|figure| larger(figure - usual, 0.0) * self.unit)
    }
}
