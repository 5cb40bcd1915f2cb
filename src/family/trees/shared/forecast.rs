//! What trees cost the links under `both`.

use crate::family::trees::gradients::limits;
use crate::family::trees::packing::Packing;
use crate::objective::separate_scores;
use crate::protocol::crew::{Crew, members};
use crate::protocol::trees::ColumnShape;
use base::node::NodeId;
use mpc::Cost;
use mpc::product::Scale;

use super::choice::{BATCH_CANDIDATES, Chooser};
use super::growing::Ground;
use super::scores::Scores;
use crate::family::protection::forecast::{self, Forecast};
use crate::family::protection::{LOOKUP_VALUES, batch_rows, batches};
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
    /// Of a node.
    candidates: usize,
    /// By node: its share of the columns.
    shares: Vec<f64>,
    crew: Crew,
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
        (together, crew): (usize, Crew),
    ) -> Self {
        let thresholds = settings.thresholds(setup);
        let of_side =
            |shapes: &Vec<_>| shapes.iter().map(|&shape| conditions(0, shape, thresholds, 0).len()).sum::<usize>();
        let all: usize = ground.shapes.iter().map(of_side).sum();
        let columns = ground.shapes.iter().map(Vec::len).sum();
        Self {
            ground,
            scores,
            together,
            splits: growth::splits(settings, setup),
            candidates: (all * settings.columns(columns, setup)).div_ceil(columns),
            shares: ground.shapes.iter().map(|shapes| shapes.len() as f64 / columns as f64).collect(),
            crew,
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
        let mut cost = Cost::exchange(1, width).lanes(self.splits.iter().sum::<f64>() * (1.0 - self.shares[0]));
        let workers = || self.shares[1..].iter().filter(|&&share| share > 0.0);
        for (level, splits) in self.splits.iter().enumerate() {
            // Each other worker with a split above takes an AND.
            let is_above = |share: &f64| 1.0 - libm::pow(1.0 - share, level as f64);
            let others = |own: &f64| workers().map(is_above).sum::<f64>() - is_above(own);
            let ands = Cost::exchange(2, 1).lanes(splits * workers().map(|own| own * others(own)).sum::<f64>());
            cost = if (1..workers().count()).contains(&level) { cost + ands } else { cost.beside(ands) };
        }
        cost
    }

    /// For the trees of so many `steps` and `scores`, side by side.
    fn group(&self, chooser: &mut Chooser, steps: usize, scores: usize) -> Cost {
        let Ground { table, shapes, lanes, scale, .. } = self.ground;
        let trees = (steps * scores) as f64;
        let lead = self.crew.lead;
        let followed = members(self.crew.followers).map(|follower| self.shares[follower]).sum::<f64>();
        let to_lead = forecast::product(Protect::Both, *scale, table.training, shapes[lead].len());
        let all_others = shapes.iter().map(Vec::len).sum::<usize>() - shapes[lead].len();
        let product =
            to_lead.beside(forecast::product(Protect::Both, *scale, table.training, all_others)).lanes(*lanes as f64);
        let cells = scores * table.training;
        let mut cost = in_batches(self.scores.costs()[0], cells as f64, batch_rows(cells, LOOKUP_VALUES))
            + product.lanes(scores as f64);

        let mut nodes = trees;
        for (level, splits) in self.splits.iter().enumerate() {
            let each = chooser.cost(self.candidates, steps << level);
            cost = cost
                + in_batches(each, nodes, (BATCH_CANDIDATES / self.candidates).max(1))
                + Cost::MESSAGE.lanes(nodes);
            let parents = splits * trees;
            if level + 1 < self.splits.len() {
                let children = Cost::exchange(1, scale.width() * *lanes as u32)
                    .lanes(parents * (1.0 + followed) * table.training as f64);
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
        let validation = in_batches(self.scores.costs()[1], held_out, batch_rows(held_out as usize, LOOKUP_VALUES))
            + Cost::MESSAGE.times(2.0);
        let validations = if held_out > 0.0 { steps.div_ceil(settings.period(setup)) } else { 0 };
        let final_scores = Cost { exchanges: 0.0, ..self.leaves(i32::BITS).lanes(held_out * steps as f64) };
        let inputs = self.ground.shapes.iter().map(|shapes| columns::inputs_in(shapes)).sum();
        let with_lead = Forecast {
            start: forecast::start(Protect::Both, inputs) + setup.tally_shape().cost(),
            steps: rounds + validation.times(validations as f64) + final_scores,
        };
        let followers = members(self.crew.followers).filter(|_| setup.node.is_coordinator());
        let link = |node: NodeId| {
            of_follower(settings, setup, &self.ground.shapes[node], self.shares[node], self.ground.scale)
        };
        with_lead + followers.map(link).sum()
    }
}

/// For the link to a follower with these `shapes`, which are this `share` of all columns.
pub(super) fn of_follower(
    settings: &Trees,
    setup: &Setup,
    shapes: &[ColumnShape],
    share: f64,
    scale: Scale,
) -> Forecast {
    if shapes.is_empty() {
        return Forecast::default();
    }
    let (table, splits, inputs) = (setup.quantized(), growth::splits(settings, setup), columns::inputs_in(shapes));
    let (steps, parallel) = (forecast::steps(settings.steps), settings.parallel_trees(setup));
    let all = (shapes.len() as f64 / share).round() as usize;
    let considered = settings.columns(all, setup) as f64 / all as f64;
    // A tree may consider none of its columns.
    let takes_part = 1.0 - libm::pow(1.0 - considered, shapes.len() as f64);
    let product = forecast::followed_product(scale, table.training, (inputs as f64 * considered) as usize).bytes;
    let lanes = Packing::new(setup.rows.training, limits(setup)).lanes() as f64;
    let (parents, all_splits) = (splits[..splits.len() - 1].iter().sum::<f64>(), splits.iter().sum::<f64>());
    let bits =
        share * (parents * table.training as f64 + all_splits * (table.rows + table.order.held_out().len()) as f64);
    let tree = lanes * product * (takes_part * parents + 1.0 / parallel as f64) + bits / 8.0;
    let bytes = tree * (steps * separate_scores(setup.shape.outputs)) as f64;
    let exchanges = 4.0 * (splits.len() * steps.div_ceil(parallel)) as f64;
    Forecast { start: forecast::start_of_follower(inputs), steps: Cost { bytes, exchanges } }
}
