//! The worker's choice in the multiplexer of each of its splits: whether its own conditions bring a row there, and send it left.

use std::collections::HashMap;
use std::ops::Range;

use mpc::Side;
use table::Quantized;

use crate::family::protection::WORKER_SIDE;
use crate::family::trees::bits::{self, words_for};
use crate::family::trees::forest::{Split, Tree, children};
use crate::protocol::trees::Condition;

/// How many splits of a tree are the worker's, as the party on this `side` knows it.
pub(super) fn count(tree: &Tree, side: Side) -> usize {
    fn below(tree: &Tree, place: usize, side: Side) -> usize {
        let split = tree.0.get(place).map_or(Split::None, |node| node.split);
        let own = usize::from(matches!(split, Split::Own(_)) == (side == WORKER_SIDE));
        if split == Split::None {
            0
        } else {
            own + children(place).map(|child| below(tree, child, side)).iter().sum::<usize>()
        }
    }
    below(tree, 0, side)
}

/// At the worker: a plane of bits for each of its splits in some `trees`. Those below a node come before it, from the left.
pub(super) fn planes<'a>(
    trees: impl IntoIterator<Item = &'a Tree>,
    table: &Quantized,
    positions: Range<usize>,
) -> Vec<u64> {
    let passes = vec![u64::MAX; words_for(positions.len())];
    let mut walk = Walk { table, positions, known: HashMap::default(), lefts: Vec::new(), passes, planes: Vec::new() };
    trees.into_iter().for_each(|tree| walk.visit(tree, 0));
    walk.planes
}

struct Walk<'a> {
    table: &'a Quantized,
    positions: Range<usize>,
    /// Where each condition's bits are among the `lefts`. Trees share many.
    known: HashMap<Condition, usize, foldhash::fast::RandomState>,
    lefts: Vec<u64>,
    /// A stack of planes. Its top has the rows that reach the node.
    passes: Vec<u64>,
    planes: Vec<u64>,
}

impl Walk<'_> {
    fn visit(&mut self, tree: &Tree, place: usize) {
        let condition = match tree.0.get(place).map_or(Split::None, |node| node.split) {
            Split::None => return,
            Split::Of(_) => return children(place).into_iter().for_each(|child| self.visit(tree, child)),
            Split::Own(condition) => condition,
        };
        let words = words_for(self.positions.len());
        let left = *self.known.entry(condition).or_insert_with(|| {
            bits::append(self.table, condition, self.positions.clone(), &mut self.lefts);
            self.lefts.len() - words
        });
        let top = self.passes.len() - words;
        for (child, flip) in children(place).into_iter().zip([0, u64::MAX]) {
            (0..words).for_each(|word| self.passes.push(self.passes[top + word] & (self.lefts[left + word] ^ flip)));
            self.visit(tree, child);
            self.passes.truncate(top + words);
        }
        self.planes.extend(self.passes[top..].iter().zip(&self.lefts[left..]).map(|(passes, left)| passes & left));
    }
}
