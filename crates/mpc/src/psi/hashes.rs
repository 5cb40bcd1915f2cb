//! What stands for an id in matching: 126 bits of its hash. The lowest two are left for which of its bins it is in.

use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;

use crate::block::{Block, block_of};
use crate::random::SecretRandom;

/// The position of an id that the sender lacks.
pub const ABSENT: u32 = u32::MAX;

static ID_KEY: LazyLock<[u8; 32]> = LazyLock::new(|| blake3::derive_key("cotangent alignment 2 ids", &[]));

fn hash_under(key: &[u8; 32], bytes: &[u8]) -> Block {
    block_of(blake3::keyed_hash(key, bytes).as_bytes()) & !3
}

/// Anyone can compute it.
pub fn hash(id: &str) -> Block {
    hash_under(&ID_KEY, id.as_bytes())
}

/// Those of a party's ids, by position. Each is worked out when it is needed.
pub struct Hashes<'a> {
    count: usize,
    of_position: Box<dyn Fn(usize) -> Block + Sync + 'a>,
}

impl<'a> Hashes<'a> {
    /// Those of so many ids, which `id` gives by their positions. A position without one gets a hash that matches nothing.
    pub fn of(count: usize, id: impl Fn(usize) -> Option<&'a str> + Sync + 'a, random: &mut SecretRandom) -> Self {
        let secret = random.bytes();
        let of_position = move |at: usize| id(at).map_or_else(|| hash_under(&secret, &(at as u64).to_le_bytes()), hash);
        Self { count, of_position: Box::new(of_position) }
    }

    /// Random stand-ins for ids.
    pub fn of_aliases(aliases: &'a [Block]) -> Self {
        Self { count: aliases.len(), of_position: Box::new(|at| aliases[at] & !3) }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn at(&self, positions: Range<usize>) -> Vec<Block> {
        positions.into_par_iter().with_min_len(4096).map(&self.of_position).collect()
    }
}
