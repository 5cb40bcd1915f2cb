//! Cutting a party's ids into parts by their hashes, so that matching works on little memory at a time.

use base::error::{Error, Result};
use base::ranges;

use super::cuckoo::{Bins, CHOICES};
use super::hashes::{ABSENT, Hashes};
use crate::block::Block;

/// So many ids are hashed at once.
const AT_ONCE: usize = 1 << 16;

/// An id's hash, and its position in its party's list.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// In words, so that an entry needs no padding.
    hash: [u32; 4],
    pub(super) position: u32,
}

impl Entry {
    /// What an empty bin's function is asked is no id's input.
    pub(super) const EMPTY: Self = Self { hash: [CHOICES as u32, 0, 0, 0], position: ABSENT };

    pub(super) fn new(hash: Block, position: u32) -> Self {
        Self { hash: bytemuck::cast(hash), position }
    }

    pub(super) fn hash(self) -> Block {
        bytemuck::cast(self.hash)
    }
}

pub(super) fn bad_luck() -> Error {
    Error::failed(
        "the ids' hashes fell too unevenly to be matched, which happens once in a trillion runs. Run it again",
    )
}

/// Each part has `length` entries. Its ids come first, and may take up to `room` of those. The rest are empty.
pub(super) fn deal(hashes: &Hashes<'_>, bins: Bins, room: usize, length: usize) -> Result<Vec<Entry>> {
    let mut entries = vec![Entry::EMPTY; bins.parts * length];
    let mut counts = vec![0; bins.parts];
    for positions in ranges::cut(0..hashes.count(), AT_ONCE) {
        let hashes = hashes.at(positions.clone());
        for ((&hash, (part, _)), position) in hashes.iter().zip(bins.of(&hashes)).zip(positions) {
            if counts[part] == room {
                return Err(bad_luck());
            }
            entries[part * length + counts[part]] = Entry::new(hash, position as u32);
            counts[part] += 1;
        }
    }
    Ok(entries)
}
