//! What trees cost the link to one worker under `none` and `labels`.

use mpc::Cost;

use crate::family::protection::forecast::{self, Forecast};
use crate::family::trees::columns::inputs_in;
use crate::family::trees::gradients::limits;
use crate::family::trees::packing::Packing;
use crate::family::trees::{Trees, growth};
use crate::family::{Protect, Setup};
use crate::objective::separate_scores;
use crate::protocol::trees::ColumnShape;

/// For a worker with these `shapes`, among `all` columns. A worker is not told that number, and takes each party to have
/// as many as itself.
pub(in crate::family::trees) fn forecast(
    settings: &Trees,
    setup: &Setup,
    shapes: &[ColumnShape],
    all: Option<usize>,
) -> Forecast {
    if shapes.is_empty() {
        return Forecast::default();
    }
    let table = setup.quantized();
    let protect = setup.protect.min(Protect::Labels);
    let all = all.unwrap_or(shapes.len() * settings.participants.iter().filter(|party| party.has_table).count());
    let inputs = inputs_in(shapes) * settings.columns(all, setup) / all;
    let packing = Packing::new(setup.rows.training, limits(setup));
    let vector = forecast::product(protect, packing.scale(table.training, 1, 1), table.training, inputs);

    let level = |(level, splits): (usize, f64)| {
        let own_share = shapes.len() as f64 / all as f64;
        let has_own = 1.0 - libm::pow(1.0 - own_share, splits);
        let bits = Cost { bytes: splits * own_share * table.rows as f64 / 8.0, exchanges: 2.0 * has_own };
        vector.lanes((packing.lanes() * (1_usize << level).div_ceil(2)) as f64) + bits
    };
    let tree: Cost = growth::splits(settings, setup).into_iter().enumerate().map(level).sum();
    let trees = forecast::steps(settings.steps) * separate_scores(setup.shape.outputs);
    Forecast { start: forecast::start(protect, inputs_in(shapes)), steps: tree.times(trees as f64) }
}
