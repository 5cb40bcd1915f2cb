//! TreeSHAP: the exact Shapley values of a forest, where an absent player's splits are followed by their covers.
//!
//! The game is that of Lundberg, Erion and Lee (2018). It is solved a leaf at a time, as in Yang's Fast TreeSHAP
//! (2021): what a leaf gives each player depends only on which of the players on its path the row satisfies.

use base::node::NodeId;

use super::bits::words_for;
use super::forest::{Tree, children};
use super::scoring::Action;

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

    /// Adds its values to those of some rows that `is_wanted`. `sums` has a base and each player for each row.
    pub(super) fn add_to(&self, rows: &RowBits<'_>, sums: &mut [f64], width: usize, is_wanted: impl Fn(usize) -> bool) {
        let mut known = vec![Vec::new(); 1 << self.players.len()];
        let mut masks = vec![0; self.players.len()];
        for (word, sums) in sums.chunks_mut(64 * width).enumerate() {
            masks.fill(u64::MAX);
            for turn in &self.turns {
                let left = rows.bits[turn.owner][turn.condition * words_for(rows.count) + rows.first_word + word];
                masks[turn.place] &= if turn.is_left { left } else { !left };
            }
            for (row, sums) in sums.chunks_mut(width).enumerate().filter(|(row, _)| is_wanted(64 * word + row)) {
                let pattern = masks.iter().rev().fold(0, |pattern, mask| pattern << 1 | (mask >> row & 1) as usize);
                if known[pattern].is_empty() {
                    known[pattern] = self.values(pattern);
                }
                self.players.iter().zip(&known[pattern]).for_each(|(&(player, _), value)| sums[1 + player] += value);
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
