//! The choice in the multiplexer of each worker's split: whether the workers' conditions bring a row there, and send it left.
//!
//! A worker gives a plane of bits for each of its own splits, by its own conditions alone. Whether those let a row reach another
//! worker's split is a XOR of some of those planes. So a choice takes one AND for each other worker that has a split above it.

use std::collections::HashMap;
use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use mpc::Session;
use table::Quantized;

use crate::align::SharedBits;
use crate::family::protection::COORDINATOR_SIDE;
use crate::family::trees::bits::{self, words_for};
use crate::family::trees::forest::{Split, Tree, children};
use crate::protocol::trees::Condition;

/// By node of a tree: the party whose bits decide its split, if it has one.
pub(super) type Owners = Vec<Option<NodeId>>;

/// The way that a path takes at a worker's split.
#[derive(Clone, Copy)]
struct Turn {
    split: usize,
    is_left: bool,
}

pub(super) struct WorkerSplit {
    pub(super) owner: NodeId,
    /// The score that its tree adds to.
    pub(super) score: usize,
    /// Among its owner's.
    plane: usize,
    /// The owner's last turn on the way here, and among the `turns` each other worker's.
    above: Option<Turn>,
    others: Range<usize>,
}

/// The workers' splits in some trees. Each comes before those below it, from the left.
pub(super) struct Choices {
    pub(super) splits: Vec<WorkerSplit>,
    turns: Vec<Turn>,
    /// By tree: where its splits end.
    pub(super) ends: Vec<usize>,
    /// By node: how many are its own.
    pub(super) counts: Vec<usize>,
}

impl Choices {
    /// For so many `parties`. Each tree comes with its score.
    pub(super) fn new<'a>(trees: impl Iterator<Item = (usize, &'a Owners)>, parties: usize) -> Self {
        let mut all = Self { splits: Vec::new(), turns: Vec::new(), ends: Vec::new(), counts: vec![0; parties] };
        let mut last_turns = vec![None; parties];
        for (score, owners) in trees {
            all.visit((score, owners), 0, &mut last_turns);
            all.ends.push(all.splits.len());
        }
        all
    }

    fn visit(&mut self, tree @ (score, owners): (usize, &Owners), place: usize, last_turns: &mut [Option<Turn>]) {
        let Some(&Some(owner)) = owners.get(place) else { return };
        if owner.is_coordinator() {
            return children(place).into_iter().for_each(|child| self.visit(tree, child, last_turns));
        }
        let (split, first, above) = (self.splits.len(), self.turns.len(), last_turns[owner.index()].take());
        self.turns.extend(last_turns.iter().flatten());
        self.splits.push(WorkerSplit {
            owner,
            score,
            plane: self.counts[owner],
            above,
            others: first..self.turns.len(),
        });
        self.counts[owner] += 1;
        for (child, is_left) in children(place).into_iter().zip([true, false]) {
            last_turns[owner.index()] = Some(Turn { split, is_left });
            self.visit(tree, child, last_turns);
        }
        last_turns[owner.index()] = above;
    }

    /// Whether any split lies below another worker's.
    pub(super) fn are_mixed(&self) -> bool {
        !self.turns.is_empty()
    }

    /// At the coordinator: whether the lead has the whole choice of a `split`.
    pub(super) fn is_the_leads(&self, split: usize, shared: &[SharedBits]) -> bool {
        let WorkerSplit { owner, others, .. } = &self.splits[split];
        others.is_empty() && shared[*owner].are_the_leads()
    }

    /// XORs into some `shares` those of whether one worker's conditions let each row take a `turn`. `one` is this party's share of 1.
    fn add_turn(&self, turn: Option<Turn>, shared: &[SharedBits], (first, one): (usize, u8), shares: &mut [u8]) {
        let Some(Turn { split, is_left }) = turn else { return shares.iter_mut().for_each(|share| *share ^= one) };
        let WorkerSplit { owner, plane, above, .. } = self.splits[split];
        shared[owner].add_to(plane, first, shares);
        if !is_left {
            self.add_turn(above, shared, (first, one), shares);
        }
    }

    /// For each of some `parts`, which are some splits and some rows: this party's shares of the choices, by split and then by row.
    pub(super) async fn shares(
        &self,
        session: &mut Session<'_>,
        shared: &[SharedBits],
        parts: &[[Range<usize>; 2]],
    ) -> Result<Vec<Vec<u8>>> {
        let of_part = |[splits, rows]: &[Range<usize>; 2]| {
            let mut shares = vec![0; splits.len() * rows.len()];
            for (split, shares) in self.splits[splits.clone()].iter().zip(shares.chunks_mut(rows.len())) {
                shared[split.owner].add_to(split.plane, rows.start, shares);
            }
            shares
        };
        let mut all = Vec::from_iter(parts.iter().map(of_part));
        let one = u8::from(session.side() == COORDINATOR_SIDE);
        for round in (0..).take_while(|_| self.are_mixed()) {
            let (mut places, mut factors) = (Vec::new(), Vec::new());
            for ([splits, rows], shares) in parts.iter().zip(&mut all) {
                for (split, shares) in self.splits[splits.clone()].iter().zip(shares.chunks_mut(rows.len())) {
                    let Some(&turn) = self.turns[split.others.clone()].get(round) else { continue };
                    let first = factors.len();
                    factors.resize(first + rows.len(), 0);
                    self.add_turn(Some(turn), shared, (rows.start, one), &mut factors[first..]);
                    places.push(shares);
                }
            }
            if places.is_empty() {
                break;
            }
            let products =
                session.and_choices(&Vec::from_iter(places.iter().flat_map(|it| it.iter().copied())), &factors).await?;
            places.into_iter().flatten().zip(products).for_each(|(share, product)| *share = product);
        }
        Ok(all)
    }
}

/// At a worker: a plane of bits for each of its splits in some `trees`.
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
            Split::Of(_) | Split::Away { .. } => {
                return children(place).into_iter().for_each(|child| self.visit(tree, child));
            }
            Split::Own(condition) => condition,
        };
        let words = words_for(self.positions.len());
        let left = *self.known.entry(condition).or_insert_with(|| {
            bits::append(self.table, condition, self.positions.clone(), &mut self.lefts);
            self.lefts.len() - words
        });
        let top = self.passes.len() - words;
        self.planes.extend(self.passes[top..].iter().zip(&self.lefts[left..]).map(|(passes, left)| passes & left));
        for (child, flip) in children(place).into_iter().zip([0, u64::MAX]) {
            (0..words).for_each(|word| self.passes.push(self.passes[top + word] & (self.lefts[left + word] ^ flip)));
            self.visit(tree, child);
            self.passes.truncate(top + words);
        }
    }
}
