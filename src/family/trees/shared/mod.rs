//! Trees under `both`: scores, gradients and histograms stay in shares, and splits are chosen there. The two parties
//! run the same steps, the coordinator when its learner calls and the worker when it is asked.

mod choice;
mod choices;
mod forecast;
mod growing;
mod keys;
mod paths;
mod scores;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use base::ranges;
use mpc::{Shares, To};

use self::choice::Chooser;
use self::forecast::Sizes;
use self::growing::{Ground, Growing};
use self::keys::Keys;
use self::paths::final_scores;
pub(super) use self::paths::{forest_sums, positions_to_score};
pub(super) use self::scores::Labelled;
use self::scores::Scores;
use super::columns;
use super::forest::{Forest, Node, Split, Tree, add_level};
use super::gradients::{floor, limits};
use super::packing::Packing;
use super::plan::Plan;
use super::protection::{Chosen, OpenNode, Protection, WorkerProtection};
use super::settings::{PARALLEL_LIMIT, Trees, has_thin_leaves};
use super::split::{Totals, Widths};
use crate::family::protection::forecast::announce;
use crate::family::protection::{TableMatrix, TrainingSession, check_memory, start_session, warn_of_few_rows};
use crate::family::{Guard, Judging, Opened, Setup};
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::shares::Purpose;
use crate::protocol::trees::{ColumnShape, Request, Sum, Thresholds};

const IMPOSSIBLE_TOTALS: &str = "a share was wrong, and gives totals that no rows could have";

/// The trees of as many scores grow side by side as have vectors of so many bytes.
const GROUP_BYTES: usize = 512 << 20;
/// What a split counts for against `sums`.
const NUMBERS_OF_SPLIT: u64 = 2;

pub(super) struct SharedTrees {
    session: TrainingSession,
    guard: Arc<dyn Guard>,
    judging: Judging,
    ground: Arc<Ground>,
    seed: u64,
    depth: usize,
    /// The scores whose trees grow side by side.
    together: usize,
    packing: Packing,
    chooser: Chooser,
    scores: Scores,
    /// The trees in the making, and how their last level was split.
    growing: Option<(Growing, Vec<Split>)>,
}

impl SharedTrees {
    pub(super) async fn start(
        settings: &Trees,
        channels: &mut Channels<'_>,
        setup: &Setup,
        shapes: [Vec<ColumnShape>; 2],
        labelled: Option<Labelled>,
    ) -> Result<Self> {
        let table = setup.quantized();
        let (depth, parallel) = (settings.depth(setup), settings.parallel_trees(setup));
        let limits = limits(setup);
        let packing = Packing::new(setup.rows.training, limits);
        let vectors = (parallel * table.training * packing.lanes() * size_of::<u64>()) << (depth - 1);
        check_memory(vectors, "the shares of a level's vectors", "Lower `depth` or `parallel_trees`")?;

        let inputs = shapes.each_ref().map(|shapes| columns::inputs_in(shapes));
        let floor = floor(settings.parties[NodeId::worker(0)].min_leaf, setup);
        let most_bins = shapes.iter().flatten().fold(0, |most, shape| shape.bins.max(most));
        // A bin is at most two candidates. A node's histogram is made of the root's, and of a child's in each level.
        let mut chooser = Chooser::new(
            Keys::new(Widths::new(setup.rows.training, limits), packing, floor),
            2 * (inputs[0] + inputs[1]),
        );
        let ground = Ground {
            table: table.clone(),
            shapes,
            lanes: packing.lanes(),
            scale: packing.scale(table.training, most_bins.into(), depth),
        };
        let scores = Scores::new(setup, limits, labelled);
        let together = (GROUP_BYTES / vectors).clamp(1, scores.count());

        let sizes = Sizes::new(settings, setup, &ground, &scores, together);
        announce(channels, settings.steps, sizes.forecast(settings, setup, &mut chooser));
        warn_of_few_rows(channels, has_thin_leaves(depth, setup.rows.shared));
        let session =
            start_session(channels, &TableMatrix::all(&table), inputs, sizes.most_transfers(parallel), &setup.session)
                .await?;
        Ok(Self {
            session,
            guard: setup.guard.clone(),
            judging: setup.judging,
            ground: ground.into(),
            seed: settings.seed,
            depth,
            together,
            packing,
            chooser,
            scores,
            growing: None,
        })
    }

    /// The places of a round's trees, in the groups that grow side by side. Each goes by score and then by step.
    fn groups(&self, trees: usize) -> Vec<Vec<usize>> {
        let count = self.scores.count();
        let of_scores = |scores: Range<usize>| scores.flat_map(|score| (score..trees).step_by(count)).collect();
        ranges::cut(0..count, self.together).map(of_scores).collect()
    }

    /// What so many full `trees` open at most. The coordinator learns G and H of each split's left child, and the worker the
    /// column and the bin of each of its own.
    fn most_opened(&self, trees: usize) -> Opened {
        let numbers = NUMBERS_OF_SPLIT * (trees as u64) * ((1 << self.depth) - 1);
        Opened { to_coordinator: numbers, to_worker: numbers }
    }

    fn opened(&self, trees: &[Tree], is_coordinator: bool) -> Opened {
        let splits =
            || trees.iter().flat_map(|tree| &tree.0).map(|node| node.split).filter(|&split| split != Split::None);
        let workers = splits().filter(|split| matches!(split, Split::Own(_)) != is_coordinator);
        let [to_coordinator, to_worker] =
            [splits().count(), workers.count()].map(|count| NUMBERS_OF_SPLIT * count as u64);
        Opened { to_coordinator, to_worker }
    }

    /// How many of a group's trees add to each of its scores.
    fn steps_in(&self, plans: &[Arc<Plan>]) -> usize {
        plans.iter().filter(|plan| plan.number % self.scores.count() == plans[0].number % self.scores.count()).count()
    }

    /// Gives each score's packed totals at the coordinator.
    async fn begin(&mut self, channels: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<i64>> {
        self.guard.open(self.most_opened(plans.len()))?;
        let first_trees = plans[0].number..plans[0].number + plans.len() / self.steps_in(plans);
        let session = &mut self.session.on(channels);
        let roots = self.scores.gradients(session, first_trees).await?;
        let lanes = self.packing.lanes();
        let sums = roots.iter().map(|root| root.sums((0..lanes).map(|lane| (lane..root.count()).step_by(lanes))));
        let totals = session.begin_reveal(Purpose::RootTotals, To::First(&Shares::concat(sums)))?;
        self.growing = Some((Growing::begin(session, self.ground.clone(), plans, &roots).await?, Vec::new()));
        Ok(session.end_reveal(totals).await?.signed())
    }

    /// Splits the next level, whose `nodes` only the coordinator knows. Gives what became of each that has rows.
    async fn split(&mut self, channels: &mut Channels<'_>, nodes: &[Option<OpenNode>]) -> Result<Vec<Option<Chosen>>> {
        let (mut growing, splits) = self.growing.take().expect("trees were begun");
        let steps = self.steps_in(growing.plans());
        let session = &mut self.session.on(channels);
        if !splits.is_empty() {
            growing.descend(session, &splits).await?;
        }
        let mut contests = growing.contests();
        contests.iter_mut().zip(nodes.iter().flatten()).for_each(|(contest, node)| contest.node = Some(node));
        let outcomes = growing.spread(self.chooser.choose(session, &contests, steps * growing.width()).await?);
        self.growing = Some((growing, outcomes.iter().map(|it| it.map_or(Split::None, |it| it.split)).collect()));
        Ok(outcomes)
    }

    async fn end(&mut self, channels: &mut Channels<'_>, trees: &[Tree]) -> Result<()> {
        let plans = self.growing.take().expect("trees were begun").0.plans().to_vec();
        self.guard.take_back(self.most_opened(trees.len()) - self.opened(trees, channels.own().is_coordinator()));
        let by_score = Vec::from_iter(trees.chunks(self.steps_in(&plans)).map(Vec::from_iter));
        let session = &mut self.session.on(channels);
        self.scores.add(session, plans[0].number % self.scores.count(), &by_score).await?;
        session.settle().await
    }

    /// The coordinator gets the loss, and the worker nothing.
    async fn reveal_sum(&mut self, channels: &mut Channels<'_>, sum: Sum) -> Result<Vec<u64>> {
        let session = &mut self.session.on(channels);
        let loss = self.scores.sum(session, sum).await?;
        Ok(session.reveal(Purpose::ValidationLoss, To::First(&loss)).await?.unsigned())
    }

    /// The worker's side of the learner's loop over the levels of some trees.
    async fn follow_trees(&mut self, channels: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<Tree>> {
        self.begin(channels, plans).await?;
        let mut trees = vec![Tree::default(); plans.len()];
        for _ in 0..self.depth {
            let outcomes = self.split(channels, &[]).await?;
            let nodes = outcomes.iter().map(|it| it.map(|it| Node { split: it.split, ..Node::default() }));
            add_level(&mut trees, &Vec::from_iter(nodes));
            if outcomes.iter().flatten().all(|it| it.split == Split::None) {
                break;
            }
        }
        self.end(channels, &trees).await.map(|()| trees)
    }

    /// The same for a round, whose trees consider these `columns`.
    async fn follow_round(
        &mut self,
        channels: &mut Channels<'_>,
        columns: Vec<[List<u32>; 2]>,
        thresholds: Thresholds,
        forest: &mut Forest,
    ) -> Result<()> {
        let are_known = |columns: &[List<u32>; 2]| {
            let are_among =
                columns.iter().zip(&self.ground.shapes).all(|(it, all)| columns::are_among(&it.0, all.len()));
            are_among && columns.iter().any(|it| !it.0.is_empty())
        };
        let steps = columns.len() / self.scores.count();
        let is_round = (1..=PARALLEL_LIMIT).contains(&steps) && steps * self.scores.count() == columns.len();
        if !is_round || !columns.iter().all(are_known) || thresholds == Thresholds::Drawn(0) {
            return Err(channels.unexpected(NodeId::COORDINATOR, "a round of trees, on some of the parties' columns"));
        }
        let plan = |(number, columns): (usize, [List<u32>; 2])| {
            Plan::new(self.seed, number, columns.map(|it| it.0).into(), thresholds)
        };
        let plans = Vec::from_iter((forest.trees().len()..).zip(columns).map(plan).map(Arc::new));
        let mut round = vec![Tree::default(); plans.len()];
        for group in self.groups(plans.len()) {
            let trees =
                self.follow_trees(channels, &Vec::from_iter(group.iter().map(|&place| plans[place].clone()))).await?;
            group.into_iter().zip(trees).for_each(|(place, tree)| round[place] = tree);
        }
        forest.trees_mut().extend(round);
        Ok(())
    }
}

/// Sends a request at once, so that the worker can begin its half of the work.
fn ask(channels: &mut Channels<'_>, request: &Request) -> Result<()> {
    channels.broadcast(request).and_then(|()| channels.flush())
}

#[async_trait(?Send)]
impl Protection for SharedTrees {
    async fn begin_round(&mut self, channels: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<Vec<usize>>> {
        let trees = plans.iter().map(|plan| [0, 1].map(|side| List(plan.columns[side].clone()))).collect();
        ask(channels, &Request::Grow { trees, thresholds: plans[0].thresholds })?;
        Ok(self.groups(plans.len()))
    }

    async fn begin_trees(&mut self, channels: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<Totals>> {
        let sums = self.begin(channels, plans).await?;
        let roots = Vec::from_iter(sums.chunks(self.packing.lanes()).map(|sums| self.packing.unpack(sums)));
        if !roots.iter().all(|&root| self.chooser.keys.widths.can_hold(root)) {
            return Err(self.session.on(channels).blame(IMPOSSIBLE_TOTALS));
        }
        Ok(roots.into_iter().flat_map(|root| std::iter::repeat_n(root, self.steps_in(plans))).collect())
    }

    async fn split_level(
        &mut self,
        channels: &mut Channels<'_>,
        nodes: &[Option<OpenNode>],
    ) -> Result<Vec<Option<Chosen>>> {
        let widths = self.chooser.keys.widths;
        let outcomes = self.split(channels, nodes).await?;
        let chosen = Vec::from_iter(outcomes.into_iter().map(|outcome| outcome.filter(|it| it.split != Split::None)));
        let is_possible = |(node, &Chosen { left, .. }): (&OpenNode, &Chosen)| {
            node.rules[0].allows(node.totals, left)
                && [left, node.totals - left].iter().all(|&side| widths.can_hold(side))
        };
        if !nodes.iter().zip(&chosen).all(|(node, chosen)| node.as_ref().zip(chosen.as_ref()).is_none_or(is_possible)) {
            return Err(self.session.on(channels).blame(IMPOSSIBLE_TOTALS));
        }
        Ok(chosen)
    }

    async fn end_trees(&mut self, channels: &mut Channels<'_>, trees: &[Tree]) -> Result<()> {
        self.end(channels, trees).await
    }

    async fn sum(&mut self, channels: &mut Channels<'_>, sum: Sum) -> Result<u64> {
        ask(channels, &Request::Sum(sum))?;
        Ok(self.reveal_sum(channels, sum).await?[0])
    }

    async fn rescore(&mut self, channels: &mut Channels<'_>, forest: &Forest) -> Result<()> {
        ask(channels, &Request::Rescore)?;
        self.scores.take_from(&mut self.session.on(channels), forest).await
    }

    async fn open_scores(
        &mut self,
        channels: &mut Channels<'_>,
        forest: &Forest,
        positions: Range<usize>,
    ) -> Result<Vec<Vec<i32>>> {
        let positions = if positions.is_empty() { self.ground.table.rows..self.ground.table.rows } else { positions };
        ask(channels, &Request::Score { first: positions.start as u32, count: positions.len() as u32 })?;
        final_scores(&mut self.session.on(channels), forest, &self.ground.table, self.scores.count(), positions).await
    }

    fn show_gradients(&self, _: &mut Attack) {}

    fn has_room(&self, trees: usize) -> bool {
        self.guard.has_room(self.most_opened(trees))
    }
}

#[async_trait(?Send)]
impl WorkerProtection for SharedTrees {
    async fn answer(&mut self, channels: &mut Channels<'_>, request: Request, forest: &mut Forest) -> Result<()> {
        match request {
            Request::Grow { trees, thresholds } => self.follow_round(channels, trees.0, thresholds, forest).await,
            Request::Sum(sum) => self.reveal_sum(channels, sum).await.map(drop),
            Request::Rescore => self.scores.take_from(&mut self.session.on(channels), forest).await,
            _ if self.judging != Judging::Scores => {
                Err(channels.unexpected(NodeId::COORDINATOR, "no request for rows' scores"))
            }
            request => {
                let positions = positions_to_score(channels, &request, self.ground.table.order.held_out())?;
                final_scores(&mut self.session.on(channels), forest, &self.ground.table, self.scores.count(), positions)
                    .await
                    .map(drop)
            }
        }
    }
}
