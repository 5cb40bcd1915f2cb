//! What trees cost the link under `both`.

use mpc::Cost;

use super::choice::{BATCH_CANDIDATES, Chooser};
use super::growing::Ground;
use super::scores::Scores;
use crate::family::protection::forecast::{self, Forecast};
use crate::family::protection::{BATCH_VALUES, LOOKUP_VALUES, batches};
use crate::family::trees::plan::conditions;
use crate::family::trees::{Trees, columns, growth};
use crate::family::{Protect, Setup};

/// The sizes of a run's trees, on average.
pub(super) struct Sizes<'a> {
    ground: &'a Ground,
    scores: &'a Scores,
    /// The scores whose trees grow side by side.
    together: usize,
    /// By level.
    splits: Vec<f64>,
    /// Of a node, and the worker's share of them.
    candidates: usize,
    workers_share: f64,
}

/// For so many `lanes`, of which a batch takes at most `most`.
fn in_batches(each: Cost, lanes: f64, most: usize) -> Cost {
    Cost { bytes: each.bytes * lanes, exchanges: each.exchanges * (lanes / most as f64).ceil() }
}

impl<'a> Sizes<'a> {
    pub(super) fn new(
        settings: &Trees,
        setup: &Setup,
        ground: &'a Ground,
        scores: &'a Scores,
        together: usize,
    ) -> Self {
        let thresholds = settings.thresholds(setup);
        let of_side =
            |shapes: &Vec<_>| shapes.iter().map(|&shape| conditions(0, shape, thresholds, 0).len()).sum::<usize>();
        let [own, workers] = ground.shapes.each_ref().map(of_side);
        let columns = ground.shapes[0].len() + ground.shapes[1].len();
        Self {
            ground,
            scores,
            together,
            splits: growth::splits(settings, setup),
            candidates: ((own + workers) * settings.columns(columns, setup)).div_ceil(columns),
            workers_share: ground.shapes[1].len() as f64 / columns as f64,
        }
    }

    /// About the most oblivious transfers that one step takes, in a round of so many `steps`.
    pub(super) fn most_transfers(&self, steps: usize) -> usize {
        /// For a candidate, or a cell of a lookup, in one layer of a circuit.
        const EACH: [usize; 2] = [100, 20];
        let trees = steps * self.together;
        let rows = self.ground.table.rows;
        let candidates = (trees * self.candidates) << (self.splits.len() - 1);
        (candidates * EACH[0]).max(self.together * rows * EACH[1]).max((trees * rows) << self.splits.len())
    }

    /// For one tree's leaves in one row, if the sum has this `width`.
    fn leaves(&self, width: u32) -> Cost {
        Cost::exchange(1, width).lanes(self.splits.iter().sum::<f64>() * self.workers_share)
    }

    /// For the trees of so many `steps` and `scores`, side by side.
    fn group(&self, chooser: &mut Chooser, steps: usize, scores: usize) -> Cost {
        let Ground { table, shapes, lanes, scale } = self.ground;
        let trees = (steps * scores) as f64;
        let products = shapes.each_ref().map(|it| forecast::product(Protect::Both, *scale, table.training, it.len()));
        let product = products[0].beside(products[1]).lanes(*lanes as f64);
        let cells = scores * table.training;
        let mut cost = in_batches(self.scores.costs()[0], cells as f64, BATCH_VALUES / LOOKUP_VALUES)
            + product.lanes(scores as f64);

        let mut nodes = trees;
        for (level, splits) in self.splits.iter().enumerate() {
            let each = chooser.cost(self.candidates, steps << level);
            cost = cost
                + in_batches(each, nodes, (BATCH_CANDIDATES / self.candidates).max(1))
                + Cost::MESSAGE.lanes(nodes);
            let parents = splits * trees;
            if level + 1 < self.splits.len() {
                let children = Cost::exchange(1, scale.width() * *lanes as u32).lanes(parents * table.training as f64);
                let exchanges = batches(0..table.training, parents as usize * lanes).count() as f64;
                cost = cost + Cost { exchanges, ..children } + product.lanes(parents);
            }
            nodes = 2.0 * parents;
        }
        let leaves = self
            .scores
            .lists()
            .into_iter()
            .map(|(positions, width)| self.leaves(width).lanes(trees * positions.len() as f64));
        cost + leaves.fold(Cost::default(), Cost::beside)
    }

    fn round(&self, chooser: &mut Chooser, steps: usize) -> Cost {
        let groups = base::ranges::cut(0..self.scores.count(), self.together);
        Cost::MESSAGE + groups.map(|scores| self.group(chooser, steps, scores.len())).sum()
    }

    pub(super) fn forecast(&self, settings: &Trees, setup: &Setup, chooser: &mut Chooser) -> Forecast {
        let table = &self.ground.table;
        let (steps, parallel) = (forecast::steps(settings.steps), settings.parallel_trees(setup));
        let mut rounds = self.round(chooser, parallel).times((steps / parallel) as f64);
        if steps % parallel > 0 {
            rounds = rounds + self.round(chooser, steps % parallel);
        }
        let held_out = (table.order.held_out().len() * self.scores.count()) as f64;
        let validation =
            in_batches(self.scores.costs()[1], held_out, BATCH_VALUES / LOOKUP_VALUES) + Cost::MESSAGE.times(2.0);
        let validations = if held_out > 0.0 { steps.div_ceil(settings.period(setup)) } else { 0 };
        let final_scores = Cost { exchanges: 0.0, ..self.leaves(i32::BITS).lanes(held_out * steps as f64) };
        let inputs = self.ground.shapes.iter().map(|shapes| columns::inputs_in(shapes)).sum();
        Forecast {
            start: forecast::start(Protect::Both, inputs) + setup.tally_shape().cost(),
            steps: rounds + validation.times(validations as f64) + final_scores,
        }
    }
}
