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
use base::ranges;
use mpc::{Selection, Session, Shares, Side, To};
use table::Quantized;

use crate::family::protection::{BATCH_VALUES, COORDINATOR_SIDE, WORKER_SIDE, batches};
use crate::family::trees::bits;
use crate::family::trees::forest::{Forest, Split, Tree, children};
use crate::protocol::channels::Channels;
use crate::protocol::shares::Purpose;
use crate::protocol::trees::Request;

/// One party's way down some trees, for some rows.
struct Walk<'a> {
    side: Side,
    table: &'a Quantized,
    rows: Range<usize>,
    /// The score whose tree is being visited.
    score: usize,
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
            scores: Vec::new(),
            choices: Vec::new(),
            values: Vec::new(),
            defaults: Vec::new(),
            passes,
        }
    }

    /// Pushes the node's defaults, which are zero at the worker. The top of `passes` says which rows this party's
    /// splits let reach it.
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
                if self.side == WORKER_SIDE {
                    self.scores.push(self.score);
                    self.choices.extend(self.passes[reaching].iter().zip(&goes_left).map(|(passes, bit)| passes & bit));
                    self.values.resize(self.values.len() + count, 0);
                }
                let (lefts, rights) = self.defaults[first..].split_at_mut(count);
                for ((left, right), bit) in lefts.iter_mut().zip(&*rights).zip(goes_left) {
                    *left = right + (*left - right) * i64::from(bit);
                }
            }
            Split::Of(_) => {
                children(place).into_iter().for_each(|child| self.visit(tree, child));
                let (lefts, rights) = self.defaults[first..].split_at_mut(count);
                if self.side == COORDINATOR_SIDE {
                    let rows = lefts.iter().zip(&*rights).zip(&self.passes[reaching]);
                    self.scores.push(self.score);
                    self.values.extend(rows.map(|((left, right), &passes)| (left - right) * i64::from(passes)));
                }
                lefts.swap_with_slice(rights);
            }
        }
        self.defaults.truncate(first + count);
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
            walk.visit(tree, 0);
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

/// A forest's sums of leaves at some positions, by score and then by row.
pub(in crate::family::trees) async fn forest_sums(
    session: &mut Session<'_>,
    forest: &Forest,
    table: &Quantized,
    scores: usize,
    positions: Range<usize>,
) -> Result<Vec<Shares>> {
    let trees = Vec::from_iter((0..scores).map(|score| forest.trees_of(score, scores)));
    Ok(leaf_sums(session, table, &trees, &[(positions, i32::BITS)]).await?.swap_remove(0))
}

/// Gives the coordinator a forest's sums of leaves at some positions, by score and then by row.
pub(in crate::family::trees) async fn final_scores(
    session: &mut Session<'_>,
    forest: &Forest,
    table: &Quantized,
    scores: usize,
    positions: Range<usize>,
) -> Result<Vec<Vec<i32>>> {
    let mut all = vec![Vec::new(); scores];
    for (sums, revealed) in forest_sums(session, forest, table, scores, positions).await?.iter().zip(&mut all) {
        for rows in ranges::cut(0..sums.count(), BATCH_VALUES) {
            let sums = session.reveal(Purpose::FinalScores, To::First(&sums.pick(rows))).await?;
            revealed.extend(sums.signed().into_iter().map(|sum| sum as i32));
        }
    }
    Ok(all)
}

/// At the worker: the positions that a request to score names. It refuses training rows, and any other request.
pub(in crate::family::trees) fn positions_to_score(
    channels: &Channels<'_>,
    request: &Request,
    table: &Quantized,
) -> Result<Range<usize>> {
    match *request {
        Request::Score { first, count }
            if first as usize >= table.training && first as usize + count as usize <= table.rows =>
        {
            Ok(first as usize..first as usize + count as usize)
        }
        _ => Err(channels.unexpected(NodeId::COORDINATOR, "a request to score rows that did not train the model")),
    }
}
