//! Some trees in the making, side by side: each node's vector and its histograms, in shares.

use crate::align::SharedBits;
use std::collections::BTreeSet;
use std::sync::Arc;

use base::error::Result;
use base::node::NodeId;
use mpc::product::{Product, Scale};
use mpc::{NoisyShares, Selection, Session, Shares};
use table::Quantized;

use super::keys::{Contest, SharedCandidate};
use crate::family::protection::{TableMatrix, batches};
use crate::family::trees::forest::Split;
use crate::family::trees::plan::Plan;
use crate::family::trees::split::left_bins;
use crate::family::trees::{bits, columns};
use crate::protocol::trees::ColumnShape;

/// What all trees of a run are grown on.
pub(super) struct Ground {
    pub(super) table: Arc<Quantized>,
    pub(super) own: NodeId,
    /// These two go by node. A floor is a `min_leaf`, in units of h.
    pub(super) shapes: Vec<Vec<ColumnShape>>,
    pub(super) floors: Vec<i64>,
    /// The vectors for one node.
    pub(super) lanes: usize,
    pub(super) scale: Scale,
}

/// By lane: the sums in each bin of a tree's columns, party by party.
type Histograms = Vec<NoisyShares>;

/// A node that has rows.
struct Branch {
    /// By training row, `lanes` entries, which are zero outside the node.
    vector: Shares,
    histograms: Histograms,
    /// The highest of the workers whose splits lie above it.
    floor: i64,
}

/// By party, the columns that a node is measured on, and then its vector.
type Measurement<'a> = (&'a [Vec<u32>], &'a Shares);

pub(super) struct Growing {
    ground: Arc<Ground>,
    plans: Vec<Arc<Plan>>,
    /// By tree, and then by place in its level.
    level: Vec<Option<Branch>>,
}

impl Ground {
    /// By node: the bins of some `columns`.
    fn inputs_by_node(&self, columns: &[Vec<u32>]) -> Vec<Vec<usize>> {
        columns.iter().zip(&self.shapes).map(|(columns, shapes)| columns::inputs_of(columns, shapes)).collect()
    }

    /// The same among all parties' inputs.
    fn inputs(&self, columns: &[Vec<u32>]) -> Vec<usize> {
        let (mut all, mut first) = (Vec::new(), 0);
        for (own, shapes) in self.inputs_by_node(columns).into_iter().zip(&self.shapes) {
            all.extend(own.into_iter().map(|input| first + input));
            first += columns::inputs_in(shapes);
        }
        all
    }

    /// The histograms of every vector, in order. All take one exchange.
    async fn measure(&self, session: &mut Session<'_>, measurements: &[Measurement<'_>]) -> Result<Vec<Histograms>> {
        // Vectors on the same columns share a pass over their hints.
        let runs = Vec::from_iter(measurements.chunk_by(|a, b| a.0 == b.0));
        let inputs = Vec::from_iter(runs.iter().map(|run| {
            let matrix = TableMatrix::of(&self.table, run[0].0[self.own].iter().map(|&column| column as usize));
            (matrix, self.inputs_by_node(run[0].0))
        }));
        let products = Vec::from_iter(runs.iter().zip(&inputs).map(|(run, (matrix, inputs))| {
            let lists = run.iter().map(|&(_, vector)| vector).collect();
            Product { matrix, inputs, lists, lanes: self.lanes }
        }));
        let mut all = Vec::new();
        for (product, sums) in products.iter().zip(session.products(&products, self.scale).await?) {
            let count = product.lists.len() * self.lanes;
            let of_vector = |vector: usize| sums.pick((vector..sums.count()).step_by(count));
            all.extend(base::ranges::cut(0..count, self.lanes).map(|lanes| lanes.map(of_vector).collect()));
        }
        Ok(all)
    }

    /// Each parent's vector times its split's bits. Those of the followers' are `shared`, by node.
    async fn left_vectors(
        &self,
        session: &mut Session<'_>,
        parents: &[(&Shares, Split)],
        shared: &[SharedBits],
    ) -> Result<Vec<Shares>> {
        let (side, peer) = (session.side(), session.peer());
        let mut vectors =
            Vec::from_iter(parents.iter().map(|(vector, _)| Shares::streamed(vector.count(), self.scale.width())));
        for rows in batches(0..self.table.training, parents.len() * self.lanes) {
            let mut planes = vec![0; self.shapes.len()];
            let selections = parents.iter().map(|&(vector, split)| match split {
                Split::Own(condition) => Selection::new(
                    side,
                    bits::goes_left(&self.table, condition, rows.clone()),
                    vector,
                    rows.clone(),
                    self.lanes,
                ),
                Split::Of(follower) if follower != peer => {
                    let mut choices = vec![0; rows.len()];
                    shared[follower].add_to(planes[follower], rows.start, &mut choices);
                    planes[follower] += 1;
                    Selection::shared(choices, vector, rows.clone(), self.lanes)
                }
                _ => Selection::new(side.other(), Vec::new(), vector, rows.clone(), self.lanes),
            });
            let products = session.multiplex(&Vec::from_iter(selections)).await?;
            parents.iter().for_each(|(vector, _)| vector.release());
            for (vector, products) in vectors.iter_mut().zip(products) {
                vector.append(products);
                vector.release();
            }
        }
        Ok(vectors)
    }

    /// For a `node` of a tree with this `plan`.
    fn contest<'a>(&self, plan: &Plan, node: usize, Branch { histograms, floor, .. }: &Branch) -> Contest<'a> {
        let mut candidates = Vec::new();
        let mut sent_left = Vec::new();
        let mut first = 0;
        for owner in NodeId::all(self.shapes.len() - 1) {
            for &column in &plan.columns[owner] {
                let shape = self.shapes[owner][column as usize];
                for condition in plan.conditions(node, owner, column, shape) {
                    candidates.push(SharedCandidate { owner, condition, direction: shape.direction_at(condition) });
                    let (bins, missing) = left_bins(shape, condition);
                    sent_left.push((first + bins.start..first + bins.end).chain(missing.map(|bin| first + bin)));
                }
                first += usize::from(shape.bins);
            }
        }
        let lefts = histograms.iter().map(|sums| sums.sums(sent_left.iter().cloned())).collect();
        Contest { candidates, lefts, node: None, floor: *floor }
    }
}

impl Growing {
    /// The `plans` have as many trees for each of the `roots`, in turn. Those share their root's histograms.
    pub(super) async fn begin(
        session: &mut Session<'_>,
        ground: Arc<Ground>,
        plans: &[Arc<Plan>],
        roots: &[Shares],
    ) -> Result<Self> {
        let by_root = || plans.chunks(plans.len() / roots.len());
        let union = |plans: &[Arc<Plan>]| {
            let of_node = |node: usize| BTreeSet::from_iter(plans.iter().flat_map(|plan| &plan.columns[node]).copied());
            Vec::from_iter((0..ground.shapes.len()).map(|node| Vec::from_iter(of_node(node))))
        };
        let unions = Vec::from_iter(by_root().map(union));
        let measurements = Vec::from_iter(unions.iter().zip(roots).map(|(columns, root)| (&columns[..], root)));
        let mut level = Vec::new();
        for (((columns, root), sums), plans) in
            measurements.iter().zip(ground.measure(session, &measurements).await?).zip(by_root())
        {
            let measured = ground.inputs(columns);
            for plan in plans {
                let places =
                    ground.inputs(&plan.columns).into_iter().map(|input| measured.partition_point(|&it| it < input));
                let histograms = sums.iter().map(|sums| sums.pick(places.clone())).collect();
                level.push(Some(Branch { vector: root.streamed_copy(), histograms, floor: 0 }));
            }
        }
        Ok(Self { ground, plans: plans.to_vec(), level })
    }

    pub(super) fn plans(&self) -> &[Arc<Plan>] {
        &self.plans
    }

    /// The places in one tree's level.
    pub(super) fn width(&self) -> usize {
        self.level.len() / self.plans.len()
    }

    /// Gives each node of the level that has rows the next of some `values`.
    pub(super) fn spread<T>(&self, values: Vec<T>) -> Vec<Option<T>> {
        let mut values = values.into_iter();
        self.level.iter().map(|node| node.as_ref().and_then(|_| values.next())).collect()
    }

    /// For each node of the level that has rows.
    pub(super) fn contests<'a>(&self) -> Vec<Contest<'a>> {
        let width = self.width();
        let contest = |(place, branch): (usize, &Option<Branch>)| {
            Some(self.ground.contest(&self.plans[place / width], width - 1 + place % width, branch.as_ref()?))
        };
        self.level.iter().enumerate().filter_map(contest).collect()
    }

    /// Moves on to the next level, by the `splits` of every place. Only left children are measured, since a right one is
    /// its parent less its sibling.
    pub(super) async fn descend(
        &mut self,
        session: &mut Session<'_>,
        splits: &[Split],
        shared: &[SharedBits],
    ) -> Result<()> {
        let width = self.width();
        let mut parents = std::mem::take(&mut self.level);
        parents.iter_mut().zip(splits).filter(|(_, split)| **split == Split::None).for_each(|(node, _)| *node = None);
        let with_split =
            || parents.iter().enumerate().filter_map(|(place, parent)| Some((place, &parent.as_ref()?.vector)));
        let vectors = Vec::from_iter(with_split().map(|(place, vector)| (vector, splits[place])));
        let vectors = self.ground.left_vectors(session, &vectors, shared).await?;
        let measurements =
            with_split().zip(&vectors).map(|((place, _), vector)| (&self.plans[place / width].columns[..], vector));
        let histograms = self.ground.measure(session, &Vec::from_iter(measurements)).await?;

        let mut children = vectors.into_iter().zip(histograms);

        for (mut parent, split) in parents.into_iter().zip(splits) {
            let mut left = None;
            if let Some(parent) = &mut parent {
                let (vector, histograms) = children.next().expect("each split was measured");
                parent.floor =
                    split.owner(self.ground.own).map_or(0, |owner| self.ground.floors[owner]).max(parent.floor);
                parent.vector.subtract_streamed(&vector);
                parent.histograms.iter_mut().zip(&histograms).for_each(|(all, left)| *all -= left);
                left = Some(Branch { vector, histograms, floor: parent.floor });
            }
            self.level.extend([left, parent]);
        }
        Ok(())
    }
}
