//! Vector oblivious linear evaluation (VOLE) over a small field: Roy, "SoftSpokenOT", 2022, sections 3.1 and 3.2, for parties that
//! follow the protocol.
//!
//! Each *column* has 64 seeds. The *owner* has them all, and its peer all but the one at a secret place Δ. For each row, the owner gets a
//! bit u and six bits v, and its peer w = v ⊕ u·Δ. One bit on the link then turns u into a bit of the owner's choice. In the extension of
//! Ishai et al., which has two seeds, that bit buys one secret bit of Δ. Here it buys six.

use base::{ranges, simd};
use rayon::prelude::*;

use super::columns::{WIDTH, transpose};
use super::extension::ChosenKeys;
use crate::block::{self, Block, Permutation, mask};
use crate::channel::Malformed;
use crate::random::SecretRandom;

pub(crate) const COLUMNS: usize = 160;
pub(crate) const FIELD_BITS: usize = 6;
const SEEDS: usize = 1 << FIELD_BITS;
/// One for each level of each column's tree of seeds.
pub(crate) const TRANSFERS: usize = COLUMNS * FIELD_BITS;
/// Setting a generator up costs as much as thousands of its bits, so rows are made in batches of at least, and at most, so many.
const LEAST_ROWS: usize = 1 << 12;
const BATCH_ROWS: usize = 1 << 14;
/// The blocks that hold a row.
const SQUARES: usize = ((FIELD_BITS + 1) * COLUMNS).div_ceil(WIDTH);

/// A bit for each column.
pub(crate) type Word = [u32; COLUMNS / 32];
/// A word for each bit of v or of w.
pub(crate) type Planes = [Word; FIELD_BITS];

#[derive(Clone, Copy, Default)]
pub(crate) struct Row {
    pub(crate) planes: Planes,
    /// It means nothing but at the owner.
    pub(crate) u: Word,
}

/// Either party's end. It gives each row once.
pub(crate) struct Vole {
    /// By column. At the owner's peer, a seed's place is XORed with Δ, so the first is the one that it lacks.
    seeds: Vec<Vec<Block>>,
    /// The blocks of each generator that are spent.
    spent: u64,
    /// Made ahead, and given out from the end.
    spare: Vec<Row>,
}

/// A node's two children, in the tree of Goldreich, Goldwasser and Micali.
fn children(node: Block) -> [Block; 2] {
    bytemuck::cast(*blake3::keyed_hash(b"cotangent small-field VOLE seeds", &node.to_le_bytes()).as_bytes())
}

fn sum_of_side(nodes: &[Block], side: usize) -> Block {
    nodes.iter().skip(side).step_by(2).fold(0, |sum, node| sum ^ node)
}

impl Vole {
    /// At the owner, with both `keys` of each transfer. Also gives its message: for each level, the sums of its left and of its right
    /// nodes, each under one key.
    pub(crate) fn own(keys: &[Vec<Block>; 2], random: &mut SecretRandom) -> (Self, Vec<u8>) {
        let mut message = Vec::new();
        let tree = |(column, root): (usize, Block)| {
            (column * FIELD_BITS..).take(FIELD_BITS).fold(vec![root], |parents, transfer| {
                let nodes = Vec::from_iter(parents.into_iter().flat_map(children));
                message.extend([0, 1].map(|side| sum_of_side(&nodes, side) ^ keys[side][transfer]));
                nodes
            })
        };
        let seeds = random.blocks(COLUMNS).into_iter().enumerate().map(tree).collect();
        (Self { seeds, spent: 0, spare: Vec::new() }, block::to_bytes(&message).into())
    }

    /// At its peer, whose path to Δ takes the side that each transfer did not choose. Also gives Δ.
    pub(crate) fn punctured(transfers: &ChosenKeys, message: &[u8]) -> Result<(Self, Planes), Malformed> {
        let sums = block::from_bytes(message, 2 * TRANSFERS)?;
        let mut delta = Planes::default();
        let tree = |column: usize| {
            (0..FIELD_BITS).fold(vec![0], |parents, level| {
                let transfer = column * FIELD_BITS + level;
                let goes_right = std::hint::black_box(!mask(transfers.choices[transfer].into()));
                delta[FIELD_BITS - 1 - level][column / 32] |= (goes_right as u32 & 1) << (column % 32);
                let turned = |[left, right]: [Block; 2]| [left, right].map(|node| node ^ (left ^ right) & goes_right);
                let mut nodes = Vec::from_iter(parents.into_iter().map(children).flat_map(turned));
                let chosen = turned([sums[2 * transfer], sums[2 * transfer + 1]])[1] ^ transfers.keys[transfer];
                nodes[1] ^= chosen ^ sum_of_side(&nodes, 1);
                nodes
            })
        };
        let seeds = (0..COLUMNS).map(tree).collect();
        Ok((Self { seeds, spent: 0, spare: Vec::new() }, delta))
    }

    /// The next `count` rows. Both ends must ask for the same counts.
    pub(crate) fn take(&mut self, count: usize) -> Vec<Row> {
        if let Some(lacking @ 1..) = count.checked_sub(self.spare.len()) {
            let first = self.spare.len();
            self.spare.resize(first + lacking.max(LEAST_ROWS).next_multiple_of(WIDTH), Row::default());
            let (seeds, spent) = (&self.seeds, self.spent);
            let batches = self.spare[first..].par_chunks_mut(BATCH_ROWS).enumerate();
            batches.for_each(|(batch, rows)| make_rows(seeds, spent + (batch * BATCH_ROWS / WIDTH) as u64, rows));
            self.spent += ((self.spare.len() - first) / WIDTH) as u64;
        }
        // A short batch is copied out, and a long one keeps its room.
        if 2 * count < self.spare.len() {
            return self.spare.split_off(self.spare.len() - count);
        }
        let rest = self.spare.split_off(count);
        std::mem::replace(&mut self.spare, rest)
    }
}

/// Fills some `rows` from each generator's `first` block on. Plane b is the sum of the outputs of the seeds whose place has bit b set,
/// and u is the sum of all.
fn make_rows(seeds: &[Vec<Block>], first: u64, rows: &mut [Row]) {
    let length = rows.len() / WIDTH;
    let mut matrix = vec![0; SQUARES * WIDTH * length];
    let mut sum = vec![0; length];
    let mut lefts = vec![sum.clone(); FIELD_BITS + 1];
    simd::vectorized(
        #[inline(always)]
        || {
            for (column, seeds) in seeds.iter().enumerate() {
                let plane = |bit: usize| (bit * COLUMNS + column) * length..(bit * COLUMNS + column + 1) * length;
                for (place, &seed) in seeds.iter().enumerate() {
                    Permutation::new(seed).fill(first, &mut sum);
                    // Each subtree that ends with this seed is a right one, and joins its left neighbour.
                    let height = place.trailing_ones() as usize;
                    for (bit, left) in lefts[..height].iter().enumerate() {
                        block::xor_into(&mut matrix[plane(bit)], &sum);
                        block::xor_into(&mut sum, left);
                    }
                    std::mem::swap(&mut sum, &mut lefts[height]);
                }
                matrix[plane(SEEDS.ilog2() as usize)].copy_from_slice(&lefts[FIELD_BITS]);
            }
        },
    );
    ranges::cut(0..matrix.len(), rows.len()).for_each(|square| transpose(&mut matrix[square]));
    for (at, row) in rows.iter_mut().enumerate() {
        let blocks: [Block; SQUARES] = std::array::from_fn(|square| matrix[square * WIDTH * length + at]);
        let words = bytemuck::cast_slice::<_, u32>(&blocks).as_chunks().0;
        *row = Row { planes: std::array::from_fn(|bit| words[bit]), u: words[FIELD_BITS] };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::ot::extension;

    #[test]
    fn the_peer_has_every_seed_but_one_and_its_rows_differ_by_u_times_delta() {
        let random = &mut SecretRandom::new().unwrap();
        let (mut sender, mut receiver) = extension::pair(random);
        let (chosen, columns) = receiver.extend(TRANSFERS, random);
        let (mut owner, message) = Vole::own(&sender.extend(TRANSFERS, &columns).unwrap(), random);
        let (mut peer, delta) = Vole::punctured(&chosen, &message).unwrap();
        for (column, (all, known)) in owner.seeds.iter().zip(&peer.seeds).enumerate() {
            let hole = (0..FIELD_BITS)
                .map(|bit| (delta[bit][column / 32] as usize >> (column % 32) & 1) << bit)
                .sum::<usize>();
            assert!((1..SEEDS).all(|place| known[place] == all[place ^ hole]) && !known.contains(&all[hole]));
        }
        let mut seen = HashSet::new();
        for count in [1, 5, 4090, 20_000, 3] {
            for (own, theirs) in owner.take(count).into_iter().zip(peer.take(count)) {
                let due = |bit: usize| std::array::from_fn(|at| own.planes[bit][at] ^ own.u[at] & delta[bit][at]);
                assert_eq!(theirs.planes, std::array::from_fn(due));
                assert!(seen.insert(own.u) && seen.insert(theirs.u));
            }
        }
        assert_eq!(seen.len(), 2 * 24_099);
        assert!(Vole::punctured(&chosen, &message[16..]).is_err());
    }
}
