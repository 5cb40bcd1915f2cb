//! Scoring rows with a forest, where the coordinator is sent each worker's split bits.

use crate::protocol::crew::members;
use std::ops::Range;
use std::sync::Arc;

use base::error::Result;
use base::node::NodeId;
use rayon::prelude::*;
use table::Quantized;

use super::bits::{Conditions, words_for};
use super::forest::{Forest, Split, children};
use crate::align::Route;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::trees::{Reply, Request};

/// The most bits in one reply, unless that is under a word for each condition.
const REPLY_BITS: usize = 1 << 27;
/// The most rows that one request names.
const REQUEST_ROWS: usize = 1 << 18;

/// What a node does with a row.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Add(i32),
    /// Look at this condition of that party.
    Test(NodeId, usize),
}

/// A forest, with the number of each split's condition among those of its owner.
pub(super) struct Router {
    /// By tree and node.
    pub(super) trees: Vec<Vec<Action>>,
    own_conditions: Conditions,
    /// By party: how many conditions it has.
    counts: Vec<usize>,
}

impl Router {
    pub(super) async fn start(channels: &mut Channels<'_>, forest: &Forest) -> Result<Self> {
        let own_conditions = Conditions::of(forest);
        let mut numbers = vec![own_conditions.of_split.clone()];
        channels.broadcast(&Request::ListConditions)?;
        for worker in channels.peers() {
            // The splits of a worker that is away have two conditions, which never and always hold.
            numbers.push(if channels.is_away(worker) {
                vec![1]
            } else {
                receive_conditions(channels, worker, forest).await?
            });
        }
        let counts = numbers.iter().map(|numbers| numbers.iter().max().map_or(0, |&last| last as usize + 1)).collect();
        Ok(Self { trees: actions(forest, &numbers), own_conditions, counts })
    }

    /// Cuts some positions into those that one request may name.
    pub(super) fn stretches(
        &self,
        route: &Route,
        positions: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let length = (REPLY_BITS / self.counts.iter().sum::<usize>().max(1)).clamp(64, REQUEST_ROWS) / 64 * 64;
        route.stretches(positions, length)
    }

    /// By party and then by condition: which of a stretch's `rows` go left.
    pub(super) async fn bits(
        &self,
        channels: &mut Channels<'_>,
        route: &Route,
        own: &Quantized,
        rows: Range<usize>,
    ) -> Result<Vec<Vec<u64>>> {
        let asked = channels.present().filter(|&worker| self.counts[worker] > 0);
        let request = Request::Bits { first: rows.start as u32, count: route.told(rows.len()) };
        asked.clone().try_for_each(|worker| channels.send(worker, &request))?;
        channels.flush()?;
        let mut bits = vec![Vec::new(); self.counts.len()];
        bits[NodeId::COORDINATOR] = self.own_conditions.bits(own, rows.clone());
        for worker in members(channels.away) {
            bits[worker] = [0, u64::MAX].map(|word| vec![word; words_for(rows.len())]).concat();
        }
        for worker in asked {
            bits[worker] = route.receive_bits(channels, worker, rows.len(), self.counts[worker]).await?;
        }
        Ok(bits)
    }
}

/// The sums of the leaves that the rows at some positions reach, by score and then by row.
pub(super) async fn leaf_sums(
    channels: &mut Channels<'_>,
    router: &Router,
    route: &Route,
    own: &Quantized,
    scores: usize,
    positions: Range<usize>,
) -> Result<Vec<Vec<i32>>> {
    let mut sums = vec![Vec::with_capacity(positions.len()); scores];
    for rows in router.stretches(route, positions) {
        let bits = router.bits(channels, route, own, rows.clone()).await?;
        for (score, sums) in sums.iter_mut().enumerate() {
            sums.extend(walk(router.trees.iter().skip(score).step_by(scores), &bits, rows.len()));
        }
    }
    Ok(sums)
}

async fn receive_conditions(channels: &mut Channels<'_>, worker: NodeId, forest: &Forest) -> Result<Vec<u32>> {
    let splits = forest.splits().filter(|&split| split == Split::Of(worker)).count();
    match channels.receive(worker, "list its conditions").await? {
        Reply::Conditions(List(numbers))
            if numbers.len() == splits && (0..).zip(&numbers).all(|(at, &number)| number <= at) =>
        {
            Ok(numbers)
        }
        _ => Err(channels.unexpected(worker, "a condition for each of its splits")),
    }
}

/// `numbers` go by node, and give the condition of each of its splits.
fn actions(forest: &Forest, numbers: &[Vec<u32>]) -> Vec<Vec<Action>> {
    let mut numbers: Vec<_> = numbers.iter().map(|numbers| numbers.iter()).collect();
    let mut test = |owner: NodeId| Action::Test(owner, *numbers[owner].next().expect("each split has one") as usize);
    let mut action = |split, value| match split {
        Split::None => Action::Add(value),
        Split::Own(_) => test(NodeId::COORDINATOR),
        Split::Of(owner) => test(owner),
        Split::Away { owner, goes_left } => Action::Test(owner, goes_left.into()),
    };
    forest.trees().iter().map(|tree| tree.0.iter().map(|node| action(node.split, node.value)).collect()).collect()
}

/// Takes 64 rows at a time down every tree. `bits` go by node and then by condition.
fn walk<'a>(trees: impl Iterator<Item = &'a Vec<Action>> + Clone + Sync, bits: &[Vec<u64>], rows: usize) -> Vec<i32> {
    let (words, mut sums) = (words_for(rows), vec![0_i32; rows]);
    sums.par_chunks_mut(64).enumerate().with_min_len(16).for_each(|(word, sums)| {
        let mut pending = Vec::new();
        for tree in trees.clone() {
            pending.push((0, u64::MAX >> (64 - sums.len())));
            while let Some((node, mut members)) = pending.pop() {
                match tree.get(node) {
                    Some(&Action::Test(owner, condition)) if members != 0 => {
                        let (left, [left_child, right_child]) = (bits[owner][condition * words + word], children(node));
                        pending.extend([(left_child, members & left), (right_child, members & !left)]);
                    }
                    Some(&Action::Add(value)) => {
                        while members != 0 {
                            let sum = &mut sums[members.trailing_zeros() as usize];
                            *sum = sum.wrapping_add(value);
                            members &= members - 1;
                        }
                    }
                    _ => {}
                }
            }
        }
    });
    sums
}

/// A worker's side of [`leaf_sums`].
#[derive(Default)]
pub(super) struct BitServer {
    /// Those of a finished forest need not be listed again for each batch of rows.
    pub(super) listed: Option<Arc<Conditions>>,
    pub(super) route: Route,
}

impl BitServer {
    /// Answers a request, if it is one about scoring. Every condition of the `forest` fits the `table`.
    pub(super) async fn answer(
        &mut self,
        channels: &mut Channels<'_>,
        request: &Request,
        forest: &Forest,
        table: &Quantized,
    ) -> Result<()> {
        match (request, &self.listed) {
            (Request::ListConditions, _) => {
                let listed = self.listed.insert(Conditions::of(forest).into());
                channels.send(NodeId::COORDINATOR, &Reply::Conditions(List(listed.of_split.clone())))
            }
            (&Request::Bits { first, count }, Some(listed)) => {
                let positions = first as usize..first as usize + count as usize;
                if positions.end > table.rows || listed.distinct.len() * positions.len().saturating_sub(64) > REPLY_BITS
                {
                    return Err(
                        channels.unexpected(NodeId::COORDINATOR, "rows among the aligned ones, and not too many")
                    );
                }
                self.route.send_bits(channels, positions, listed.distinct.len(), |rows| listed.bits(table, rows)).await
            }
            _ => Err(channels.unexpected(NodeId::COORDINATOR, "a request to score rows")),
        }
    }
}
