//! Which class each row is given, on shares, and the table of confusion.

use std::ops::Range;

use base::error::Result;
use mpc::{Shares, Tournament};

use super::opening::Tally;
use super::plan::{MARGIN_WIDTH, SUM_WIDTH};

/// No weight moves a class further than this, in logits.
const WEIGHT_LIMIT: f64 = 32.0;

impl Tally<'_, '_> {
    /// By row and then by class: what the weights of the decision add to the logarithm of a probability, which has so many
    /// binary `places`.
    pub(super) fn decision_shifts(&self, rows: usize, places: u32) -> Shares {
        let weights = self.known.map_or(&[][..], |known| known.target.decision_weights());
        let heaviest = weights.iter().copied().fold(0.0, base::order::larger);
        let shift = |weight: &f64| libm::log(weight / heaviest).clamp(-WEIGHT_LIMIT, 0.0) * f64::from(1 << places);
        let shifts = Vec::from_iter(weights.iter().map(|weight| shift(weight).round() as i64));
        let classes = self.shape.outputs;
        self.own(rows * classes, MARGIN_WIDTH, |_, at| shifts.get(at % classes).copied().unwrap_or(0))
    }

    /// For the first class with the largest key in each of some `rows`: its one of the `values`, and whether it is the row's
    /// label. `keys` and `values` go by row and then by class.
    pub(super) async fn choose(&mut self, rows: Range<usize>, keys: Shares, values: Shares) -> Result<[Shares; 2]> {
        let classes = self.shape.outputs;
        let is_label = self.own(keys.count(), SUM_WIDTH, |known, at| {
            (known.labels[rows.start + at / classes] as usize == at % classes).into()
        });
        let tournament = &mut Tournament::new(rows.len(), MARGIN_WIDTH, 3 * SUM_WIDTH);
        let [_, chosen @ ..] =
            self.session.argmax(tournament, [keys, values, is_label], vec![classes; rows.len()]).await?;
        Ok(chosen)
    }

    /// For each of some `rows`: its cell in the table of confusion, and whether its class is right.
    pub(super) async fn decide(&mut self, rows: Range<usize>, keys: Shares) -> Result<[Shares; 2]> {
        let classes = self.shape.outputs;
        let bits = self.shape.class_bits();
        let place = |class: usize| class.min((1 << bits) - 1) as i64;
        let cells = self.own(keys.count(), 2 * bits, |known, at| {
            place(known.labels[rows.start + at / classes] as usize) << bits | place(at % classes)
        });
        self.choose(rows, keys, cells).await
    }

    /// By label and then by the class that was given, for the first part and as many classes as have a place of their own.
    pub(super) async fn confusion(&mut self, cells: &Shares) -> Result<Vec<Vec<usize>>> {
        let side = 1 << self.shape.class_bits();
        let shown = if self.shape.outputs > side { side - 1 } else { self.shape.outputs };
        let counts = self.count(cells, 1, false).await?;
        Ok(counts.chunks(side).take(shown).map(|row| row[..shown].iter().map(|it| it.0 as usize).collect()).collect())
    }
}
