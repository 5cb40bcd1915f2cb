//! The tweakable correlation-robust hash of Guo, Katz, Wang and Yu ("Efficient and Secure Multiparty Computation from
//! Fixed-Key Block Ciphers", 2020, section 7.4): H(x, i) = π(π(x) ⊕ i) ⊕ π(x).

use std::sync::LazyLock;

use base::simd;

use super::{ChosenKeys, SentKeys};
use crate::block::{Block, Permutation, words, xor_into};

static PI: LazyLock<Permutation> = LazyLock::new(|| Permutation::fixed("hash"));

/// Turns correlated transfers into random ones. There is one for each Δ, and it numbers the transfers, so no tweak is
/// used for two.
#[derive(Default)]
pub(super) struct Hasher {
    next_tweak: u64,
}

pub(super) fn hash(blocks: &mut [Block], first_tweak: u64) {
    const AT_ONCE: usize = 512;
    let mut tweaked = [0; AT_ONCE];
    simd::vectorized(
        #[inline(always)]
        || {
            for (blocks, first) in blocks.chunks_mut(AT_ONCE).zip((first_tweak..).step_by(AT_ONCE)) {
                let tweaked = &mut tweaked[..blocks.len()];
                PI.apply(blocks);
                for (at, (tweaked, block)) in words(tweaked).iter_mut().zip(words(blocks)).enumerate() {
                    *tweaked = [block[0] ^ (first + at as u64), block[1]];
                }
                PI.apply(tweaked);
                xor_into(blocks, tweaked);
            }
        },
    );
}

/// For each random key in turn, a pad of `length` blocks: its hashes with the tweaks from 0, under a π of their own.
pub(crate) fn stretch(keys: &[Block], length: usize) -> Vec<Block> {
    static PI: LazyLock<Permutation> = LazyLock::new(|| Permutation::fixed("stretch"));
    let mut seeds = keys.to_vec();
    let mut pads = Vec::with_capacity(keys.len() * length);
    PI.apply(&mut seeds);
    seeds.iter().for_each(|seed| pads.extend((0..length).map(|tweak| seed ^ tweak as Block)));
    PI.apply(&mut pads);
    pads.chunks_exact_mut(length).zip(seeds).for_each(|(pad, seed)| pad.iter_mut().for_each(|block| *block ^= seed));
    pads
}

impl Hasher {
    fn tweaks(&mut self, count: usize) -> u64 {
        self.next_tweak += count as u64;
        self.next_tweak - count as u64
    }

    pub(super) fn sent(&mut self, correlated: Vec<Block>, delta: Block) -> SentKeys {
        let first = self.tweaks(correlated.len());
        let shifted = correlated.iter().map(|key| key ^ delta).collect();
        let mut keys = [correlated, shifted];
        keys.iter_mut().for_each(|keys| hash(keys, first));
        SentKeys { keys }
    }

    pub(super) fn chosen(&mut self, mut correlated: Vec<Block>) -> ChosenKeys {
        let first = self.tweaks(correlated.len());
        let choices = correlated.iter().map(|&key| key as u8 & 1).collect();
        hash(&mut correlated, first);
        ChosenKeys { choices, keys: correlated }
    }
}
