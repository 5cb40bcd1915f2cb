//! TreeSHAP: the exact Shapley values of a forest, where an absent player's splits are followed by their covers.
//!
//! The game is that of Lundberg, Erion and Lee (2018). It is solved a leaf at a time, as in Yang's Fast TreeSHAP
//! (2021): what a leaf gives each player depends only on which of the players on its path the row satisfies. Neighbouring leaves
//! share most of their splits, so a row's values for several are looked up at once.

use base::node::NodeId;
use std::sync::OnceLock;

use super::bits::words_for;
use super::forest::{Tree, children};
use super::scoring::Action;

/// The most splits in a cluster of several leaves.
const CLUSTER_SPLITS: usize = 8;

/// One split on the way to a leaf.
#[derive(Clone, Copy)]
struct Turn {
    owner: NodeId,
    condition: usize,
    is_left: bool,
    /// Its player's place among the leaf's.
    place: usize,
}

#[derive(Clone, Default)]
pub(super) struct Leaf {
    value: f64,
    turns: Vec<Turn>,
    /// The different players on its path, each with the share of the cover that its splits let through.
    players: Vec<(usize, f64)>,
}

/// A tree's leaves, with their values in margins of this `unit`. `players` go by node of the tree.
pub(super) fn leaves(tree: &Tree, actions: &[Action], players: &[usize], unit: f64) -> Vec<Leaf> {
    let (mut leaves, mut pending) = (Vec::new(), vec![(0, Leaf::default())]);
    while let Some((node, path)) = pending.pop() {
        match actions.get(node) {
            None => {}
            Some(&Action::Add(value)) => leaves.push(Leaf { value: unit * f64::from(value), ..path }),
            Some(&Action::Test(owner, condition)) => {
                for (child, is_left) in children(node).into_iter().zip([true, false]) {
                    let mut path = path.clone();
                    let place = path.place_of(players[node]);
                    path.players[place].1 *= tree.0.get(child).map_or(0.0, |child| child.cover) / tree.0[node].cover;
                    path.turns.push(Turn { owner, condition, is_left, place });
                    pending.push((child, path));
                }
            }
        }
    }
    leaves
}

impl Leaf {
    fn place_of(&mut self, player: usize) -> usize {
        self.players.iter().position(|&(known, _)| known == player).unwrap_or_else(|| {
            self.players.push((player, 1.0));
            self.players.len() - 1
        })
    }

    /// What it adds to the margin of a row of which nothing is known.
    pub(super) fn expected(&self) -> f64 {
        self.value * self.players.iter().map(|(_, share)| share).product::<f64>()
    }

    /// Each player's value, for a row that satisfies the players whose bits are set in `pattern`.
    fn values(&self, pattern: usize) -> Vec<f64> {
        let (count, satisfied) = (self.players.len(), |place: usize| (pattern >> place & 1) as f64);
        let value = |place: usize| {
            // By size: the sum, over the coalitions of the others, of how much of the row reaches the leaf.
            let mut reached = vec![0.0; count];
            reached[0] = 1.0;
            for (other, &(_, share)) in self.players.iter().enumerate().filter(|&(other, _)| other != place) {
                for size in (0..count).rev() {
                    let joined = size.checked_sub(1).map_or(0.0, |smaller| reached[smaller] * satisfied(other));
                    reached[size] = reached[size] * share + joined;
                }
            }
            // Shapley's weight is size! (count − 1 − size)! / count!.
            let (mut weight, mut sum) = (1.0 / count as f64, reached[0] / count as f64);
            for (size, reached) in reached.iter().enumerate().skip(1) {
                weight *= size as f64 / (count - size) as f64;
                sum += weight * reached;
            }
            self.value * (satisfied(place) - self.players[place].1) * sum
        };
        (0..count).map(value).collect()
    }
}

/// Neighbouring leaves. What they give a row follows from its *pattern*: a bit for each of their splits, set if it goes left.
#[derive(Default)]
pub(super) struct Cluster {
    splits: Vec<(NodeId, usize)>,
    players: Vec<usize>,
    /// Each with its values by the players that a row satisfies, once they are needed.
    leaves: Vec<(Leaf, Vec<OnceLock<Vec<f64>>>)>,
    /// The same by pattern, for all its players.
    known: Vec<OnceLock<Vec<f64>>>,
}

/// Groups `leaves` in their order.
pub(super) fn clusters(leaves: Vec<Leaf>) -> Vec<Cluster> {
    let mut clusters = Vec::<Cluster>::new();
    for leaf in leaves {
        let splits = Vec::from_iter(leaf.turns.iter().map(|turn| (turn.owner, turn.condition)));
        let has_room = |last: &Cluster| {
            last.splits.len() + splits.iter().filter(|it| !last.splits.contains(it)).count() <= CLUSTER_SPLITS
        };
        if !clusters.last().is_some_and(has_room) {
            clusters.push(Cluster::default());
        }
        let last = clusters.last_mut().expect("there is one");
        splits.into_iter().for_each(|split| _ = place_in(&mut last.splits, split));
        leaf.players.iter().for_each(|&(player, _)| _ = place_in(&mut last.players, player));
        let known = vec![OnceLock::new(); 1 << leaf.players.len()];
        last.leaves.push((leaf, known));
    }
    clusters.iter_mut().for_each(|cluster| cluster.known = vec![OnceLock::new(); 1 << cluster.splits.len()]);
    clusters
}

/// The place of an `item`, which is added if it is new.
fn place_in<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl Cluster {
    fn values(&self, pattern: usize) -> Vec<f64> {
        let goes_left = |turn: &Turn| {
            let place = self.splits.iter().position(|&split| split == (turn.owner, turn.condition));
            pattern >> place.expect("it has its leaves' splits") & 1 == 1
        };
        let mut sums = vec![0.0; self.players.len()];
        for (leaf, known) in &self.leaves {
            let broken = leaf.turns.iter().filter(|turn| goes_left(turn) != turn.is_left);
            let satisfied = broken.fold(known.len() - 1, |all, turn| all & !(1 << turn.place));
            for ((player, _), value) in leaf.players.iter().zip(known[satisfied].get_or_init(|| leaf.values(satisfied)))
            {
                sums[self.players.iter().position(|it| it == player).expect("and their players")] += value;
            }
        }
        sums
    }

    /// Adds its values to those of some rows that `is_wanted`. `sums` has a base and each player for each row.
    pub(super) fn add_to(&self, rows: &RowBits<'_>, sums: &mut [f64], width: usize, is_wanted: impl Fn(usize) -> bool) {
        for (word, sums) in sums.chunks_mut(64 * width).enumerate() {
            let mut patterns = [0_u16; 64];
            for (place, &(owner, condition)) in self.splits.iter().enumerate() {
                let left = rows.bits[owner][condition * words_for(rows.count) + rows.first_word + word];
                for (patterns, byte) in patterns.as_chunks_mut::<8>().0.iter_mut().zip(left.to_le_bytes()) {
                    patterns
                        .iter_mut()
                        .enumerate()
                        .for_each(|(row, pattern)| *pattern |= u16::from(byte & 1 << row != 0) << place);
                }
            }
            for (row, sums) in sums.chunks_mut(width).enumerate().filter(|(row, _)| is_wanted(64 * word + row)) {
                let pattern = usize::from(patterns[row]);
                let values = self.known[pattern].get_or_init(|| self.values(pattern));
                self.players.iter().zip(values).for_each(|(player, value)| sums[1 + player] += value);
            }
        }
    }
}

/// The split bits of so many rows, by party and condition, and where some of those rows begin.
pub(super) struct RowBits<'a> {
    pub(super) bits: &'a [Vec<u64>],
    pub(super) count: usize,
    pub(super) first_word: usize,
}
