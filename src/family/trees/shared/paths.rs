//! The leaves that rows reach, in shares, with neither party learning a row's path.
//!
//! Call a node's *default* the leaf that a row would reach from there if all the worker's splits sent it right. The
//! coordinator knows every default. A row's leaf is the root's default, plus, for each of the worker's splits on its
//! path that sends it left, the left default less the right. Whether a split is such a one is a bit of the worker's
//! times a bit of the coordinator's, so each takes one `select`.

use std::mem::take;
use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use mpc::shares::{Pair, Selection, Share, Side, Supply};
use table::Quantized;

use crate::family::protection::{BATCH_VALUES, batches, open};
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
    values: Vec<Share>,
    /// Two stacks, whose entries have a value for each row. A served batch is small, and would spend its time
    /// allocating.
    defaults: Vec<i64>,
    passes: Vec<u8>,
}

impl Walk<'_> {
    /// Pushes the node's defaults, which are zero at the worker. The top of `passes` says which rows this party's
    /// splits let reach it.
    fn visit(&mut self, tree: &Tree, place: usize) {
        let (node, count) = (tree.0.get(place).copied().unwrap_or_default(), self.rows.len());
        let (first, reaching) = (self.defaults.len(), self.passes.len() - count..self.passes.len());
        match node.split {
            Split::None => return self.defaults.resize(first + count, node.value.into()),
            Split::Own(condition) => {
                let goes_left = bits::goes_left(self.table, condition, self.rows.clone());
                for (child, flip) in children(place).into_iter().zip([0, 1]) {
                    self.push_passes(&goes_left, flip);
                    self.visit(tree, child);
                    self.passes.truncate(reaching.end);
                }
                if self.side == Side::Worker {
                    self.scores.push(self.score);
                    self.choices.extend(self.passes[reaching].iter().zip(&goes_left).map(|(passes, bit)| passes & bit));
                    self.values.resize(self.values.len() + count, Share::ZERO);
                }
                let (lefts, rights) = self.defaults[first..].split_at_mut(count);
                for ((left, right), bit) in lefts.iter_mut().zip(&*rights).zip(goes_left) {
                    *left = right + (*left - right) * i64::from(bit);
                }
            }
            Split::Of(_) => {
                children(place).into_iter().for_each(|child| self.visit(tree, child));
                let (lefts, rights) = self.defaults[first..].split_at_mut(count);
                if self.side == Side::Coordinator {
                    let rows = lefts.iter().zip(&*rights).zip(&self.passes[reaching]);
                    self.scores.push(self.score);
                    self.values
                        .extend(rows.map(|((left, right), &passes)| Share::own((left - right) * i64::from(passes))));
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

    /// Adds what the splits so far change to the `sums`, which go by score and then by row. That takes one exchange.
    async fn select(&mut self, pair: &mut Pair<'_>, bits: u32, sums: &mut [&mut [Share]]) -> Result<()> {
        if self.scores.is_empty() {
            return Ok(());
        }
        let (choices, values) = (take(&mut self.choices), take(&mut self.values).into());
        let changes = pair.select(&[Selection { chooser: Side::Worker, choices, values, lanes: 1, bits }]).await?;
        for (score, changes) in self.scores.drain(..).zip(changes[0].chunks(self.rows.len())) {
            sums[score].iter_mut().zip(changes).for_each(|(sum, &change)| *sum += change);
        }
        Ok(())
    }
}

/// By score and then by row: the sum of the leaves that the row reaches in that score's `trees`, modulo 2^`bits`.
pub(super) async fn leaf_sums(
    pair: &mut Pair<'_>,
    table: &Quantized,
    trees: &[&[&Tree]],
    positions: Range<usize>,
    bits: u32,
) -> Result<Vec<Vec<Share>>> {
    let mut all = vec![vec![Share::ZERO; positions.len()]; trees.len()];
    let numbered = || trees.iter().enumerate().flat_map(|(score, trees)| trees.iter().map(move |&tree| (score, tree)));
    let most_splits = numbered().map(|(_, tree)| tree.0.iter().filter(|node| node.split != Split::None).count()).max();
    for rows in batches(positions.clone(), most_splits.unwrap_or(0)) {
        let mut sums =
            Vec::from_iter(all.iter_mut().map(|sums| &mut sums[rows.start - positions.start..][..rows.len()]));
        let passes = vec![1; rows.len()];
        let mut walk = Walk {
            side: pair.side(),
            table,
            rows,
            score: 0,
            scores: Vec::new(),
            choices: Vec::new(),
            values: Vec::new(),
            defaults: Vec::new(),
            passes,
        };
        for (score, tree) in numbered() {
            walk.score = score;
            walk.visit(tree, 0);
            sums[score].iter_mut().zip(walk.defaults.drain(..)).for_each(|(sum, default)| *sum += Share::own(default));
            if walk.values.len() >= BATCH_VALUES {
                walk.select(pair, bits, &mut sums).await?;
            }
        }
        walk.select(pair, bits, &mut sums).await?;
    }
    Ok(all)
}

/// Gives the coordinator a forest's sums of leaves at some positions, by score and then by row.
pub(in crate::family::trees) async fn final_scores(
    channels: &mut Channels<'_>,
    supply: &mut Supply,
    (forest, table): (&Forest, &Quantized),
    scores: usize,
    positions: Range<usize>,
) -> Result<Vec<Vec<i32>>> {
    let trees = Vec::from_iter((0..scores).map(|score| forest.trees_of(score, scores)));
    let trees = Vec::from_iter(trees.iter().map(Vec::as_slice));
    let sums = leaf_sums(&mut Pair::new(supply, channels), table, &trees, positions, i32::BITS).await?;
    let mut all = vec![Vec::new(); scores];
    for (sums, opened) in sums.iter().zip(&mut all) {
        for sums in sums.chunks(BATCH_VALUES) {
            opened.extend(
                open(channels, Purpose::FinalScores, [sums, &[]], i32::BITS).await?.into_iter().map(|sum| sum as i32),
            );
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
