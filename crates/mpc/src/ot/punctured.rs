//! Correlated transfers of which the receiver's choice is 1 at just one secret place: the single-point protocol of Guo,
//! Yang, Wang, Zhang, Xie, Zhang and Liu ("Half-Tree: Halving the Cost of Tree Expansion in COT and DPF", 2023, section
//! 4.1).
//!
//! The sender grows a tree in which every level adds up to Δ. For each level it sends the sum of the left children,
//! under a correlated transfer. That gives the receiver the sum of the side that it chose, so it can rebuild every node
//! but those on one path. The transfers' random choices pick that path.
//!
//! A level holds its left children first, then its right ones.

use super::hash::sigma;
use base::simd;

use crate::block::{Block, Permutation, mask, words};

#[inline(always)]
fn sum(nodes: &mut [Block]) -> Block {
    bytemuck::cast(words(nodes).iter().fold([0; 2], |sum, node| [sum[0] ^ node[0], sum[1] ^ node[1]]))
}

/// Replaces the parents, which are in `left`, by their children. Gives the sums of the left and of the right ones.
///
/// The left child of x is its [hash](super::hash) H(x), and the right child is x ⊕ H(x). Each tree has its own `cipher`.
#[inline(always)]
fn grow(cipher: &Permutation, left: &mut [Block], right: &mut [Block]) -> [Block; 2] {
    words(right).iter_mut().zip(words(left)).for_each(|(right, parent)| *right = sigma(*parent));
    cipher.apply(right);
    for (left, right) in words(left).iter_mut().zip(words(right)) {
        let (parent, turned) = (*left, sigma(*left));
        *left = [right[0] ^ turned[0], right[1] ^ turned[1]];
        *right = [parent[0] ^ left[0], parent[1] ^ left[1]];
    }
    [sum(left), sum(right)]
}

/// Fills the `leaves`, with their lowest bits cleared. It spends one of the `transfers` a level, and appends a block
/// for each to `message`.
pub(super) fn send(
    cipher: &Permutation,
    seed: Block,
    transfers: &[Block],
    delta: Block,
    leaves: &mut [Block],
    message: &mut Vec<Block>,
) {
    leaves[..2].copy_from_slice(&[seed, seed ^ delta]);
    message.push(seed ^ transfers[0]);
    simd::vectorized(
        #[inline(always)]
        || {
            for (level, transfer) in transfers.iter().enumerate().skip(1) {
                let (left, right) = leaves[..2 << level].split_at_mut(1 << level);
                message.push(grow(cipher, left, right)[0] ^ transfer);
            }
            leaves.iter_mut().for_each(|leaf| *leaf &= !1);
        },
    );
}

/// Fills the `leaves` with the sender's, but for Δ added to one.
pub(super) fn receive(cipher: &Permutation, transfers: &[Block], message: &[Block], leaves: &mut [Block]) {
    leaves[0] = 0;
    // The node that it lacks is held as zero, both of whose children are the public H(0).
    let (mut hole, [of_zero, _]) = (0, grow(cipher, &mut [0], &mut [0]));
    simd::vectorized(
        #[inline(always)]
        || {
            for (level, (&transfer, sent)) in transfers.iter().zip(message).enumerate() {
                let (left, right) = leaves[..2 << level].split_at_mut(1 << level);
                let sums = grow(cipher, left, right);
                let is_right = std::hint::black_box(mask(transfer));
                // What the hole's child on the chosen side is, less what stands there now.
                let correction = transfer ^ sent ^ (sums[0] & !is_right | sums[1] & is_right);
                add_at(left, hole, correction & !is_right | of_zero & is_right);
                add_at(right, hole, correction & is_right | of_zero & !is_right);
                hole += 1 << level & !is_right as u64;
            }
            leaves.iter_mut().for_each(|leaf| *leaf &= !1);
            // All the sender's leaves add up to Δ, but for its lowest bit.
            let missing = sum(leaves) | 1;
            add_at(leaves, hole, missing);
        },
    );
}

/// Passes over every node, since the place is secret.
#[inline(always)]
fn add_at(nodes: &mut [Block], place: u64, value: Block) {
    let value: [u64; 2] = bytemuck::cast(value);
    for (at, [low, high]) in words(nodes).iter_mut().enumerate() {
        let is_here = ((at as u64 ^ place).wrapping_sub(1) >> 63).wrapping_neg();
        (*low, *high) = (*low ^ value[0] & is_here, *high ^ value[1] & is_here);
    }
}
