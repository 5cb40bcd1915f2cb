//! Trees under `both`: scores, gradients and histograms stay in shares, and splits are chosen there. The two parties
//! run the same steps, the coordinator when its learner calls and the worker when it is asked.

mod choice;
mod forecast;
mod growing;
mod paths;
mod scores;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::{SessionState, To};
use table::Quantized;

use self::choice::{Chooser, Known};
use self::growing::Growing;
pub(super) use self::paths::{final_scores, positions_to_score};
pub(super) use self::scores::Labelled;
use self::scores::Scores;
use super::columns;
use super::forest::{Forest, Node, Split, Tree};
use super::gradients::limits;
use super::packing::Packing;
use super::protection::{Chosen, OpenNode, Protection, WorkerProtection};
use super::settings::{Trees, has_thin_leaves};
use super::split::{Totals, Widths};
use crate::family::Setup;
use crate::family::protection::{TableMatrix, check_memory, start_session, warn_of_few_rows};
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::shares::Purpose;
use crate::protocol::trees::{ColumnShape, Request};

const IMPOSSIBLE_TOTALS: &str = "its shares give totals that no rows could have";

pub(super) struct SharedTrees {
    session: SessionState,
    table: Arc<Quantized>,
    /// By side.
    shapes: [Vec<ColumnShape>; 2],
    depth: usize,
    packing: Packing,
    chooser: Chooser,
    scores: Scores,
    /// The tree in the making, and its number.
    tree: Option<(Growing, usize)>,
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
        let depth = settings.depth(setup);
        let limits = limits(setup);
        let packing = Packing::new(table.training, limits);
        let chooser = Chooser::new(Widths::new(table.training, limits), packing);
        let vectors = (table.training * packing.width() * size_of::<u64>()) << (depth - 1);
        check_memory(vectors, "the shares of a level's vectors", "Lower `depth`")?;
        forecast::of(settings, setup, &shapes, &chooser).announce(channels, settings.steps);
        warn_of_few_rows(channels, has_thin_leaves(depth, table.training));

        let inputs = shapes.each_ref().map(|shapes| columns::inputs_in(shapes));
        let session = start_session(channels, &TableMatrix::all(&table), inputs).await?;
        let scores = Scores::new(setup, limits, labelled);
        Ok(Self { session, table, shapes, depth, packing, chooser, scores, tree: None })
    }

    /// Gives the root's packed totals at the coordinator.
    async fn begin(&mut self, channels: &mut Channels<'_>, number: usize, columns: [Vec<u32>; 2]) -> Result<Vec<i64>> {
        let session = &mut self.session.on(channels);
        let root = self.scores.gradients(session, number).await?;
        let lanes = self.packing.width();
        let sums = root.sums((0..lanes).map(|lane| (lane..root.count()).step_by(lanes)));
        self.tree = Some((Growing::new(self.table.clone(), &self.shapes, columns, root), number));
        Ok(session.reveal(Purpose::RootTotals, To::First(&sums)).await?.signed())
    }

    /// Splits the next level. Gives each node's split, and at the coordinator the left totals of those that have one,
    /// and whether `monotone` binds them.
    async fn split(
        &mut self,
        channels: &mut Channels<'_>,
        known: Option<Known<'_>>,
    ) -> Result<(Vec<Split>, Vec<choice::Left>)> {
        let (tree, _) = self.tree.as_mut().expect("a tree was begun");
        let session = &mut self.session.on(channels);
        tree.descend(session).await?;
        let winners = self.chooser.winners(session, &tree.candidates, &tree.lefts(), known).await?;
        let (splits, lefts) = Chooser::reveal(session, &tree.candidates, winners).await?;
        Ok((tree.record(splits).to_vec(), lefts))
    }

    async fn end(&mut self, channels: &mut Channels<'_>, tree: &Tree) -> Result<()> {
        let (_, number) = self.tree.take().expect("a tree was begun");
        self.scores.add_tree(&mut self.session.on(channels), number, tree).await
    }

    /// The coordinator gets the loss, and the worker nothing.
    async fn reveal_loss(&mut self, channels: &mut Channels<'_>) -> Result<Vec<u64>> {
        let session = &mut self.session.on(channels);
        let loss = self.scores.loss(session).await?;
        Ok(session.reveal(Purpose::ValidationLoss, To::First(&loss)).await?.unsigned())
    }

    /// The worker's side of the learner's loop over a tree's levels.
    async fn follow_tree(
        &mut self,
        channels: &mut Channels<'_>,
        number: usize,
        columns: [Vec<u32>; 2],
    ) -> Result<Tree> {
        let are_known = columns.iter().zip(&self.shapes).all(|(columns, all)| columns::are_among(columns, all.len()));
        if !are_known || columns.iter().all(Vec::is_empty) {
            return Err(channels.unexpected(NodeId::COORDINATOR, "some of the parties' columns"));
        }
        self.begin(channels, number, columns).await?;
        let mut tree = List(Vec::new());
        for _ in 0..self.depth {
            let (splits, _) = self.split(channels, None).await?;
            tree.0.extend(splits.iter().map(|&split| Node { split, ..Node::default() }));
            if splits.iter().all(|&split| split == Split::None) {
                break;
            }
        }
        self.end(channels, &tree).await.map(|()| tree)
    }
}

/// Sends a request at once, so that the worker can begin its half of the work.
fn ask(channels: &mut Channels<'_>, request: &Request) -> Result<()> {
    channels.broadcast(request).and_then(|()| channels.flush())
}

#[async_trait(?Send)]
impl Protection for SharedTrees {
    async fn begin_tree(&mut self, channels: &mut Channels<'_>, tree: usize, columns: Vec<Vec<u32>>) -> Result<Totals> {
        let columns: [Vec<u32>; 2] = columns.try_into().expect("`both` has one worker");
        ask(channels, &Request::Grow { columns: columns.clone().map(List) })?;
        let root = self.packing.unpack(&self.begin(channels, tree, columns).await?);
        if self.chooser.widths.can_hold(root) {
            Ok(root)
        } else {
            Err(self.session.on(channels).blame(IMPOSSIBLE_TOTALS))
        }
    }

    async fn split_level(
        &mut self,
        channels: &mut Channels<'_>,
        nodes: &[Option<OpenNode>],
    ) -> Result<Vec<Option<Chosen>>> {
        let with_rows = Vec::from_iter(nodes.iter().flatten());
        let widths = self.chooser.widths;
        let (splits, lefts) = self.split(channels, Some(&with_rows)).await?;
        let (mut lefts, mut chosen) = (lefts.into_iter(), Vec::new());
        for (node, split) in nodes.iter().zip(splits) {
            let left = (split != Split::None).then(|| lefts.next().expect("each split has totals"));
            let left = left.map(|left| (left.totals, left.is_monotone));
            let is_possible = |(node, (left, _)): (&OpenNode, (Totals, bool))| {
                node.rules[0].allows(node.totals, left)
                    && [left, node.totals - left].iter().all(|&side| widths.can_hold(side))
            };
            if !node.as_ref().zip(left).is_none_or(is_possible) {
                return Err(self.session.on(channels).blame(IMPOSSIBLE_TOTALS));
            }
            chosen.push(left.map(|(left, is_monotone)| Chosen { split, left, is_monotone }));
        }
        Ok(chosen)
    }

    async fn end_tree(&mut self, channels: &mut Channels<'_>, tree: &Tree) -> Result<()> {
        self.end(channels, tree).await
    }

    async fn validation_loss(&mut self, channels: &mut Channels<'_>) -> Result<u64> {
        ask(channels, &Request::Validate)?;
        Ok(self.reveal_loss(channels).await?[0])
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
        let positions = if positions.is_empty() { self.table.rows..self.table.rows } else { positions };
        ask(channels, &Request::Score { first: positions.start as u32, count: positions.len() as u32 })?;
        final_scores(&mut self.session.on(channels), forest, &self.table, self.scores.count(), positions).await
    }

    fn show_gradients(&self, _: &mut Attack) {}
}

#[async_trait(?Send)]
impl WorkerProtection for SharedTrees {
    async fn answer(&mut self, channels: &mut Channels<'_>, request: Request, forest: &mut Forest) -> Result<()> {
        match request {
            Request::Grow { columns } => {
                let tree = self.follow_tree(channels, forest.trees().len(), columns.map(|list| list.0)).await?;
                forest.trees_mut().push(tree);
                Ok(())
            }
            Request::Validate => self.reveal_loss(channels).await.map(drop),
            Request::Rescore => self.scores.take_from(&mut self.session.on(channels), forest).await,
            request => {
                let positions = positions_to_score(channels, &request, &self.table)?;
                final_scores(&mut self.session.on(channels), forest, &self.table, self.scores.count(), positions)
                    .await
                    .map(drop)
            }
        }
    }
}
