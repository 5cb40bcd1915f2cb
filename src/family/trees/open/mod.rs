//! Trees under `none` and `labels`: the coordinator has every row's score, and histograms are opened to it. The trees
//! of a round grow one after another.

mod forecast;
mod histograms;
mod vectors;
mod worker;

use super::plan::Plan;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::product::{Holder, Scale, Vectors};
use table::Quantized;

pub(super) use self::forecast::forecast;
use self::histograms::Histograms;
use self::vectors::LevelVectors;
pub(super) use self::worker::OpenWorker;
use super::bits::{self, words_for};
use super::columns::{inputs_in, inputs_of};
use super::forest::{Forest, Split, Tree};
use super::gradients::{Gradients, limits};
use super::packing::Packing;
use super::protection::{Chosen, OpenNode, Protection};
use super::scoring;
use super::split::{Candidate, Totals, Widths};
use crate::align::Route;
use crate::family::Setup;
use crate::family::protection::{TableMatrix, start_holder};
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};
use crate::protocol::trees::{ColumnShape, NodeView, Reply, Request, Sum};

pub(super) struct OpenTrees {
    own: Arc<Quantized>,
    training: Arc<[u32]>,
    /// Whether a worker lacks any of those.
    lacks_rows: bool,
    /// The validation rows' positions.
    validation: Vec<u32>,
    /// By node.
    shapes: Vec<Vec<ColumnShape>>,
    holder: Holder,
    gradients: Arc<Gradients>,
    packing: Packing,
    scale: Scale,
    /// By score and then by position.
    scores: Vec<Vec<i32>>,
    /// By score and then by training row: g and h as the round began.
    of_round: Vec<Vec<(i32, u8)>>,
    tree: Option<Growing>,
}

/// The tree in the making.
struct Growing {
    plan: Arc<Plan>,
    score: usize,
    /// By node: the histograms of its columns on the last level.
    histograms: Vec<Histograms>,
    /// By position: the node that the row has reached.
    nodes: Vec<u16>,
}

/// A party's best split of a node.
type Winner = Option<(NodeId, Candidate)>;

impl OpenTrees {
    /// `shapes` go by node.
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        setup: &Setup,
        shapes: Vec<Vec<ColumnShape>>,
        gradients: Arc<Gradients>,
        validation: Vec<u32>,
    ) -> Result<Self> {
        let (own, training) = (setup.quantized(), setup.training.clone());
        let inputs: Vec<usize> = shapes[1..].iter().map(|shapes| inputs_in(shapes)).collect();
        let holder = start_holder(channels, setup.protect, own.training, &inputs).await?;
        let packing = Packing::new(setup.rows.training, limits(setup));
        let scores = gradients.first_scores.iter().map(|&first| vec![first; own.rows]).collect();
        Ok(Self {
            scale: packing.scale(own.training, 1, 1),
            lacks_rows: setup.rows.shared.iter().any(|&held| (held as usize) < training.len()),
            own,
            training,
            validation,
            shapes,
            holder,
            gradients,
            packing,
            scores,
            of_round: Vec::new(),
            tree: None,
        })
    }

    /// Takes every party's histograms of a level.
    async fn measure(
        &mut self,
        channels: &mut Channels<'_>,
        tree: &mut Growing,
        nodes: &[Option<Totals>],
        widths: Widths,
    ) -> Result<()> {
        let Growing { plan, score, histograms, nodes: reached } = tree;
        let (columns, gradients) = (&plan.columns, &self.of_round[*score]);
        let asked = channels.peers().map(|worker| (worker, inputs_of(&columns[worker], &self.shapes[worker])));
        let asked: Vec<_> = asked.filter(|(_, inputs)| !inputs.is_empty()).collect();

        let level = nodes.len() - 1..2 * nodes.len() - 1;
        let vectors = LevelVectors { packing: self.packing, level, gradients, nodes: reached };
        for &(worker, _) in &asked {
            let columns = List(columns[worker].clone());
            channels.send(worker, &Request::Histograms { columns, vectors: vectors.count() as u32 })?;
        }
        let own = TableMatrix::of(&self.own, columns[NodeId::COORDINATOR].iter().map(|&column| column as usize));
        let (own_sums, replies) = self.holder.multiply(channels, &own, &asked, &vectors, self.scale).await?;
        let mut sums = vec![Vec::new(); histograms.len()];
        sums[NodeId::COORDINATOR] = own_sums;
        asked.iter().zip(replies).for_each(|(&(worker, _), products)| sums[worker] = products);

        for (party, (histograms, sums)) in NodeId::all(sums.len() - 1).zip(histograms.iter_mut().zip(sums)) {
            if !histograms.descend(&sums, self.packing, nodes, widths) {
                return Err(
                    channels.blame(party, "broke the protocol: it sent sums that are out of range, or do not add up")
                );
            }
        }
        Ok(())
    }

    /// Ties go to the first party and column.
    fn winner(&self, tree: &Growing, node: usize, OpenNode { totals, rules }: &OpenNode) -> Winner {
        let parties = NodeId::all(self.shapes.len() - 1).zip(&tree.histograms);
        let all = parties.flat_map(|(party, histograms)| {
            histograms.candidates((&tree.plan, party), node, *totals, rules[party.index()]).map(move |it| (party, it))
        });
        all.reduce(|best, other| if other.1.score > best.1.score { other } else { best })
    }

    /// Tells each worker of a level, and gives the bits of each split, by node of the level.
    async fn split_bits(&self, channels: &mut Channels<'_>, winners: &[Winner]) -> Result<Vec<Vec<u64>>> {
        for worker in channels.peers() {
            let view = |winner: &Winner| match *winner {
                None => NodeView::Leaf,
                Some((owner, candidate)) if owner == worker => NodeView::OwnSplit(candidate.condition),
                Some(_) => NodeView::OthersSplit,
            };
            channels.send(worker, &Request::Level(winners.iter().map(view).collect()))?;
        }
        let (mut bits, words) = (vec![Vec::new(); winners.len()], words_for(self.own.rows));
        let owned_by = |party| {
            winners
                .iter()
                .enumerate()
                .filter_map(move |(node, winner)| Some((node, winner.filter(|(owner, _)| *owner == party)?.1)))
        };
        for (node, candidate) in owned_by(NodeId::COORDINATOR) {
            bits::append(&self.own, candidate.condition, 0..self.own.rows, &mut bits[node]);
        }
        for worker in channels.peers().filter(|&worker| owned_by(worker).next().is_some()) {
            let all = match channels.receive(worker, "send its splits' bits").await? {
                Reply::Bits(Bulk(bits)) if bits.len() == owned_by(worker).count() * words => bits,
                _ => return Err(channels.unexpected(worker, "a bit for each split and row")),
            };
            owned_by(worker).zip(all.chunks_exact(words)).for_each(|((node, _), own)| bits[node] = own.to_vec());
        }
        Ok(bits)
    }
}

impl Growing {
    /// Moves each row of a node that was split to one of its children. Gives the totals of each node's rows that went
    /// left.
    fn descend(&mut self, bits: &[Vec<u64>], gradients: &[(i32, u8)]) -> Vec<Totals> {
        let (first, mut lefts) = (bits.len() - 1, vec![Totals::default(); bits.len()]);
        for (position, node) in self.nodes.iter_mut().enumerate() {
            let place = usize::from(*node).wrapping_sub(first);
            let Some(word) = bits.get(place).and_then(|bits| bits.get(position / 64)) else { continue };
            let goes_left = (word >> (position % 64) & 1) as u16;
            *node = 2 * *node + 2 - goes_left;
            if let Some(&(g, h)) = gradients.get(position) {
                lefts[place] = lefts[place]
                    + Totals { g: i64::from(g) * i64::from(goes_left), h: i64::from(h) * i64::from(goes_left) };
            }
        }
        lefts
    }
}

#[async_trait(?Send)]
impl Protection for OpenTrees {
    async fn begin_round(&mut self, _: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<Vec<usize>>> {
        let of_score =
            |(plan, scores): (&Arc<Plan>, &Vec<i32>)| self.gradients.of_tree(plan.number, &scores[..self.own.training]);
        self.of_round = plans.iter().zip(&self.scores).map(of_score).collect();
        Ok((0..plans.len()).map(|place| vec![place]).collect())
    }

    async fn begin_trees(&mut self, _: &mut Channels<'_>, plans: &[Arc<Plan>]) -> Result<Vec<Totals>> {
        let plan = plans[0].clone();
        let score = plan.number % self.scores.len();
        let histograms = plan
            .columns
            .iter()
            .zip(&self.shapes)
            .map(|(columns, shapes)| Histograms::new(columns, shapes, self.lacks_rows))
            .collect();
        self.tree = Some(Growing { plan, score, histograms, nodes: vec![0; self.own.rows] });
        Ok(vec![
            self.of_round[score]
                .iter()
                .fold(Totals::default(), |sum, &(g, h)| sum + Totals { g: g.into(), h: h.into() }),
        ])
    }

    async fn split_level(
        &mut self,
        channels: &mut Channels<'_>,
        nodes: &[Option<OpenNode>],
    ) -> Result<Vec<Option<Chosen>>> {
        let totals = Vec::from_iter(nodes.iter().map(|node| Some(node.as_ref()?.totals)));
        let widths = nodes.iter().flatten().next().expect("a level has a node with rows").rules[0].widths;
        let mut tree = self.tree.take().expect("a tree was begun");
        self.measure(channels, &mut tree, &totals, widths).await?;
        let winners: Vec<Winner> =
            nodes.iter().enumerate().map(|(place, node)| self.winner(&tree, place, node.as_ref()?)).collect();
        let bits = self.split_bits(channels, &winners).await?;
        let chosen = |(winner, left): (&Winner, Totals)| match *winner {
            None => Ok(None),
            Some((owner, candidate)) if candidate.left != left => {
                Err(channels.blame(owner, "broke the protocol: it sent bits that do not fit its own sums"))
            }
            Some((owner, Candidate { condition, is_monotone, .. })) => {
                let split = if owner.is_coordinator() { Split::Own(condition) } else { Split::Of(owner) };
                Ok(Some(Chosen { split, left, is_monotone }))
            }
        };
        let lefts = tree.descend(&bits, &self.of_round[tree.score]);
        self.tree = Some(tree);
        winners.iter().zip(lefts).map(chosen).collect()
    }

    async fn end_trees(&mut self, _: &mut Channels<'_>, trees: &[Tree]) -> Result<()> {
        let Growing { score, nodes, .. } = self.tree.take().expect("a tree was begun");
        for (score, node) in self.scores[score].iter_mut().zip(nodes) {
            *score = score.wrapping_add(trees[0].0[usize::from(node)].value);
        }
        Ok(())
    }

    async fn sum(&mut self, _: &mut Channels<'_>, sum: Sum) -> Result<u64> {
        let positions =
            if sum == Sum::ValidationLoss { &self.validation } else { &self.own.order.training_positions() };
        Ok(self.gradients.total(sum, positions, &self.scores))
    }

    async fn rescore(&mut self, channels: &mut Channels<'_>, forest: &Forest) -> Result<()> {
        self.scores = self.open_scores(channels, forest, 0..self.own.rows).await?;
        for (scores, &first) in self.scores.iter_mut().zip(&self.gradients.first_scores) {
            scores.iter_mut().for_each(|score| *score = score.wrapping_add(first));
        }
        Ok(())
    }

    async fn open_scores(
        &mut self,
        channels: &mut Channels<'_>,
        forest: &Forest,
        positions: Range<usize>,
    ) -> Result<Vec<Vec<i32>>> {
        let router = scoring::Router::start(channels, forest).await?;
        scoring::leaf_sums(channels, &router, &Route::Aligned, &self.own, self.scores.len(), positions).await
    }

    fn show_gradients(&self, attack: &mut Attack) {
        let first_told = NodeId::all(self.shapes.len() - 1).skip(1).find(|&worker| !self.shapes[worker].is_empty());
        let Some(worker) = first_told.filter(|_| !self.holder.encrypts()) else { return };
        let positions = self.own.order.training_positions();
        let vector = |(tree, scores): (usize, &Vec<i32>)| {
            let gradients = self.gradients.of_tree(tree, &scores[..self.own.training]);
            positions.iter().take(attack.rows_wanted()).map(|&position| gradients[position as usize].0.into()).collect()
        };
        attack.observe_vectors(&self.training, worker, &Vec::from_iter(self.scores.iter().enumerate().map(vector)));
    }
}
