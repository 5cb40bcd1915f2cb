//! The leaves that rows reach, in shares, with neither party learning a row's path.
//!
//! Call a node's *default* the leaf that a row would reach from there if all the worker's splits sent it right. The
//! coordinator knows every default. A row's leaf is the root's default, plus, for each of the worker's splits on its
//! path that sends it left, the left default less the right. Whether a split is such a one is a bit of the worker's
//! times a bit of the coordinator's, so each takes one multiplexer.

use std::mem::take;
use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use mpc::{Selection, Session, Shares, Side};
use table::Quantized;

use super::choices;
use crate::align::SharedBits;
use crate::family::Setup;
use crate::family::protection::{BATCH_VALUES, COORDINATOR_SIDE, WORKER_SIDE, batches, reveal_sums};
use crate::family::trees::bits;
use crate::family::trees::forest::{Forest, Split, Tree, children};
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;
use crate::protocol::trees::Request;

/// Where ids are hidden, the worker's choices are shared for about so many splits and lines at once, but for at least so many
/// splits. That bounds their memory.
const SHARED_BITS: usize = 1 << 30;
const LEAST_SPLITS: usize = 1024;

/// One party's way down some trees, for some rows.
struct Walk<'a> {
    side: Side,
    table: &'a Quantized,
    rows: Range<usize>,
    /// The score whose tree is being visited.
    score: usize,
    /// How many of the worker's splits it has passed.
    splits: usize,
    /// For each of the worker's splits: its score, and then for each row the worker's bit and the coordinator's value.
    scores: Vec<usize>,
    choices: Vec<u8>,
    values: Vec<i64>,
    /// Two stacks, whose entries have a value for each row. A served batch is small, and would spend its time
    /// allocating.
    defaults: Vec<i64>,
    passes: Vec<u8>,
}

impl<'a> Walk<'a> {
    fn new(side: Side, table: &'a Quantized, rows: Range<usize>) -> Self {
        let passes = vec![1; rows.len()];
        Self {
            side,
            table,
            rows,
            score: 0,
            splits: 0,
            scores: Vec::new(),
            choices: Vec::new(),
            values: Vec::new(),
            defaults: Vec::new(),
            passes,
        }
    }

    /// At the coordinator: pushes the node's defaults. The top of `passes` says which rows its own splits let reach it.
    fn visit(&mut self, tree: &Tree, place: usize) {
        let node = tree.0.get(place).copied().unwrap_or_default();
        let count = self.rows.len();
        let first = self.defaults.len();
        let reaching = self.passes.len() - count..self.passes.len();
        match node.split {
            Split::None => return self.defaults.resize(first + count, node.value.into()),
            Split::Own(condition) => {
                let goes_left = bits::goes_left(self.table, condition, self.rows.clone());
                for (child, flip) in children(place).into_iter().zip([0, 1]) {
                    self.push_passes(&goes_left, flip);
                    self.visit(tree, child);
                    self.passes.truncate(reaching.end);
                }

                let (lefts, rights) = self.defaults[first..].split_at_mut(count);
                for ((left, right), bit) in lefts.iter_mut().zip(&*rights).zip(goes_left) {
                    *left = right + (*left - right) * i64::from(bit);
                }
            }
            Split::Of(_) => {
                children(place).into_iter().for_each(|child| self.visit(tree, child));
                let (lefts, rights) = self.defaults[first..].split_at_mut(count);
                let rows = lefts.iter().zip(&*rights).zip(&self.passes[reaching]);
                self.scores.push(self.score);
                self.values.extend(rows.map(|((left, right), &passes)| (left - right) * i64::from(passes)));
                lefts.swap_with_slice(rights);
            }
        }
        self.defaults.truncate(first + count);
    }

    /// Adds the multiplexers of a `tree`, and leaves the terms that this party has by itself as the `defaults`. Where ids are
    /// hidden, the worker's choices are `shared`.
    fn add(&mut self, tree: &Tree, shared: Option<&SharedBits>) {
        let count = self.rows.len();
        let splits = self.splits..self.splits + choices::count(tree, self.side);
        self.splits = splits.end;
        if self.side == COORDINATOR_SIDE {
            let first = self.values.len();
            self.visit(tree, 0);
            let Some(shared) = shared else { return };
            let values = self.values[first..].chunks_mut(count);
            return splits
                .zip(values)
                .for_each(|(split, values)| shared.divide(split, self.rows.clone(), values, &mut self.defaults));
        }
        self.scores.extend(splits.clone().map(|_| self.score));
        self.values.resize(self.values.len() + splits.len() * count, 0);
        match shared {
            Some(shared) => splits.for_each(|split| self.choices.extend(shared.of(split, self.rows.clone()))),
            None => {
                let planes = choices::planes([tree], self.table, self.rows.clone());
                planes
                    .chunks(bits::words_for(count))
                    .for_each(|plane| self.choices.extend(bits::as_bytes(plane, count)));
            }
        }
    }

    /// Pushes which rows reach the left child or, with a `flip` of 1, the right one.
    fn push_passes(&mut self, goes_left: &[u8], flip: u8) {
        let top = self.passes.len();
        self.passes.resize(top + goes_left.len(), 0);
        let (parent, child) = self.passes[top - goes_left.len()..].split_at_mut(goes_left.len());
        for ((child, parent), bit) in child.iter_mut().zip(&*parent).zip(goes_left) {
            *child = parent & (bit ^ flip);
        }
    }

    /// Takes what the splits so far change, for the batch with this number.
    fn take_changes(&mut self, batch: usize, width: u32) -> Changes {
        let values = Shares::own(take(&mut self.values), width);
        Changes { batch, scores: take(&mut self.scores), choices: take(&mut self.choices), values }
    }
}

/// The multiplexers of a [`Walk`], until they are run.
struct Changes {
    batch: usize,
    scores: Vec<usize>,
    choices: Vec<u8>,
    values: Shares,
}

/// Adds some changes to the `sums`, which go by batch, score and row. That takes one exchange.
async fn apply(session: &mut Session<'_>, pending: &mut Vec<Changes>, sums: &mut [Vec<Shares>]) -> Result<()> {
    pending.retain(|changes| !changes.scores.is_empty());
    if pending.is_empty() {
        return Ok(());
    }
    let selections = pending.iter_mut().map(|Changes { choices, values, .. }| {
        Selection::new(WORKER_SIDE, take(choices), values, 0..values.count(), 1)
    });
    let products = session.multiplex(&Vec::from_iter(selections)).await?;
    for (changes, products) in pending.drain(..).zip(products) {
        for (split, score) in changes.scores.into_iter().enumerate() {
            let sums = &mut sums[changes.batch][score];
            sums.add_from(&products, split * sums.count());
        }
    }
    Ok(())
}

/// For each of some `parts`, by score and then by row: the sum of the leaves that the row reaches in that score's `trees`.
/// A part is some positions, and the width of their sums.
pub(super) async fn leaf_sums(
    session: &mut Session<'_>,
    table: &Quantized,
    trees: &[Vec<&Tree>],
    parts: &[(Range<usize>, u32)],
    shared: Option<&SharedBits>,
) -> Result<Vec<Vec<Shares>>> {
    let numbered = || trees.iter().enumerate().flat_map(|(score, trees)| trees.iter().map(move |&tree| (score, tree)));
    let most_splits = numbered().map(|(_, tree)| tree.0.iter().filter(|node| node.split != Split::None).count()).max();
    let batches_of = |(part, (positions, _)): (usize, &(Range<usize>, u32))| {
        batches(positions.clone(), most_splits.unwrap_or(0)).map(move |rows| (part, rows))
    };
    let batches = Vec::from_iter(parts.iter().enumerate().flat_map(batches_of));

    let mut sums = Vec::new();
    let mut pending = Vec::new();
    for (batch, (part, rows)) in batches.iter().enumerate() {
        let width = parts[*part].1;
        sums.push(vec![Shares::zeros(rows.len(), width); trees.len()]);
        let mut walk = Walk::new(session.side(), table, rows.clone());
        for (score, tree) in numbered() {
            walk.score = score;
            walk.add(tree, shared);
            sums[batch][score].add_own(walk.defaults.drain(..));
            if walk.values.len() + pending.iter().map(|it: &Changes| it.values.count()).sum::<usize>() >= BATCH_VALUES {
                pending.push(walk.take_changes(batch, width));
                apply(session, &mut pending, &mut sums).await?;
            }
        }
        pending.push(walk.take_changes(batch, width));
    }
    apply(session, &mut pending, &mut sums).await?;

    let mut all = Vec::from_iter(parts.iter().map(|&(_, width)| vec![Shares::zeros(0, width); trees.len()]));
    for ((part, _), sums) in batches.into_iter().zip(sums) {
        all[part].iter_mut().zip(sums).for_each(|(all, sums)| all.append(sums));
    }
    Ok(all)
}

/// A stored forest's sums of leaves at some `positions`, by score and then by row.
pub(in crate::family::trees) async fn forest_sums(
    channels: &mut Channels<'_>,
    setup: &Setup,
    forest: &Forest,
    table: &Quantized,
    positions: Range<usize>,
) -> Result<Vec<Shares>> {
    let scores = separate_scores(setup.shape.outputs);
    let side = if setup.node.is_coordinator() { COORDINATOR_SIDE } else { WORKER_SIDE };
    let most_splits =
        if setup.route.is_hidden() { (SHARED_BITS / positions.len().max(1)).max(LEAST_SPLITS) } else { usize::MAX };
    let mut all = vec![Shares::zeros(positions.len(), i32::BITS); scores];
    let mut rest = forest.trees().iter().enumerate().peekable();
    while rest.peek().is_some() {
        let mut trees = vec![Vec::new(); scores];
        let mut splits = 0;
        while let Some((number, tree)) = rest.next_if(|_| splits < most_splits) {
            splits += choices::count(tree, side);
            trees[number % scores].push(tree);
        }
        let planes = |rows| choices::planes(trees.iter().flatten().copied(), table, rows);
        let shared = setup.route.share_bits(channels, positions.len(), splits, planes).await?;
        let parts = [(positions.clone(), i32::BITS)];
        let add_up = async |session: &mut Session<'_>| leaf_sums(session, table, &trees, &parts, shared.as_ref()).await;
        all.iter_mut().zip(&setup.session.run(channels, add_up).await?[0]).for_each(|(all, sums)| *all += sums);
    }
    Ok(all)
}

/// The coordinator learns the sums of a forest in training, which has so many `scores`.
pub(super) async fn final_scores(
    session: &mut Session<'_>,
    forest: &Forest,
    table: &Quantized,
    scores: usize,
    positions: Range<usize>,
) -> Result<Vec<Vec<i32>>> {
    let trees = Vec::from_iter((0..scores).map(|score| forest.trees_of(score, scores)));
    let sums = leaf_sums(session, table, &trees, &[(positions, i32::BITS)], None).await?;
    reveal_sums(session, &sums[0]).await
}

/// At the worker: the positions that a request to score names. It refuses any but those that are `allowed`, and any other request.
pub(in crate::family::trees) fn positions_to_score(
    channels: &Channels<'_>,
    request: &Request,
    allowed: Range<usize>,
) -> Result<Range<usize>> {
    match *request {
        Request::Score { first, count }
            if first as usize >= allowed.start && first as usize + count as usize <= allowed.end =>
        {
            Ok(first as usize..first as usize + count as usize)
        }
        _ => Err(channels.unexpected(NodeId::COORDINATOR, "a request to score rows that did not train the model")),
    }
}
