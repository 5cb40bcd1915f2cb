//! Private set intersection (PSI). The *receiver* learns where each of its ids stands in the *sender's* list. These are
//! the steps, and the caller carries their messages. See docs/matching.md.
//!
//! Small sets take a [`Blinder`]. Others follow Kolesnikov, Kumaresan, Rosulek and Trieu (2016, section 5), with no
//! stash. The [`Receiver`] puts each of its ids in one of three bins, and learns that bin's OPRF at the id. The
//! [`Sender`] sends all three bins' values for each of its own ids.
//!
//! An id's three values travel together, and only the id's position comes out. Naming the value would show which bin it
//! took, which depends on the receiver's other ids.
//!
//! The functions' values also hold keys. Under those a [`Sealer`] can send a record for each of its rows, of which the
//! receiver opens just those of its own ids. An [`Asker`] gets the same for a single id, among a bucket of the sender's.

mod blinded;
mod buckets;
mod cuckoo;
mod oprf;
mod receiver;
mod sealing;
mod sender;

use std::sync::LazyLock;

pub use blinded::{Blinder, Tag};
pub use buckets::{Asker, Asking};
pub use oprf::{Answer, OprfSender};
use rayon::prelude::*;
pub use receiver::{Placed, Receiver};
pub use sealing::{Hit, Opener, Sealer};
pub use sender::Sender;

use self::cuckoo::Bins;
pub use self::cuckoo::CHOICES;
use crate::block::{Block, block_of};
pub use crate::ot::base::{Offer, Point};
use crate::random::SecretRandom;
use crate::window::{Stretch, stretches};

/// The position of an id that the sender lacks.
pub const ABSENT: u32 = u32::MAX;
/// The bins, or the sender's ids, in one message.
const MESSAGE_ITEMS: usize = 1 << 14;
/// A false match has a chance under 2 to the minus this.
const STATISTICAL_BITS: u32 = 40;

/// 126 bits of each id's hash. The lowest two are left for which of its bins it is in.
pub struct Hashes(pub Vec<Block>);

static ID_KEY: LazyLock<[u8; 32]> = LazyLock::new(|| blake3::derive_key("cotangent alignment 2 ids", &[]));

fn hash_under(key: &[u8; 32], bytes: &[u8]) -> Block {
    block_of(blake3::keyed_hash(key, bytes).as_bytes()) & !3
}

/// Anyone can compute it.
pub fn hash(id: &str) -> Block {
    hash_under(&ID_KEY, id.as_bytes())
}

impl Hashes {
    /// Those of so many ids, which `id` gives by their positions. A position without one gets a hash that matches nothing.
    pub fn of<'a>(count: usize, id: impl Fn(usize) -> Option<&'a str> + Sync, random: &mut SecretRandom) -> Self {
        let secret = random.bytes();
        let of_position = |at: usize| id(at).map_or_else(|| hash_under(&secret, &(at as u64).to_le_bytes()), hash);
        Self((0..count).into_par_iter().with_min_len(4096).map(of_position).collect())
    }

    /// Stand-ins for those of so many ids.
    pub fn random(count: usize, random: &mut SecretRandom) -> Self {
        Self::of_aliases(random.blocks(count))
    }

    /// Such stand-ins, as the other party has sent them.
    pub fn of_aliases(aliases: Vec<Block>) -> Self {
        Self(aliases.into_iter().map(|alias| alias & !3).collect())
    }
}

/// How many ids each party holds. The messages' sizes follow from these.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The receiver's ids.
    pub receiver: usize,
    /// The sender's ids.
    pub sender: usize,
}

impl Sizes {
    /// The bytes of a function's value that are sent: enough for every pair of values. With 10⁸ ids each, that is 12.
    fn value_bytes(self) -> usize {
        (STATISTICAL_BITS + (self.receiver * CHOICES * self.sender).next_power_of_two().ilog2()).div_ceil(8) as usize
    }

    /// How many bins the receiver's ids are placed in.
    pub fn bins(self) -> usize {
        Bins::new(self.receiver, 0).count()
    }

    /// The bins in each of the receiver's messages.
    pub fn queries(self) -> impl Iterator<Item = Stretch> {
        stretches(self.bins(), MESSAGE_ITEMS, oprf::CODE_BITS / 8)
    }

    /// The ids in each of the sender's messages.
    pub fn values(self) -> impl Iterator<Item = Stretch> {
        stretches(self.sender, MESSAGE_ITEMS, CHOICES * self.value_bytes())
    }
}
