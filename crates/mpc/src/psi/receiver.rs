//! The receiver's side: it queries one function for each bin, and looks for their values among the sender's
//! (Kolesnikov, Kumaresan, Rosulek and Trieu, 2016, section 5).

use std::ops::Range;

use rayon::prelude::*;

use super::cuckoo::{Bins, CHOICES, EMPTY};
use super::oprf::{self, Answer};
use super::{ABSENT, Hashes, Hit, Sizes};
use crate::block::Block;
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// What an empty bin's function is asked, which is no id's input.
const FILLER: Block = CHOICES as Block;

/// The receiver's ids in their bins. One placement serves every sender.
pub struct Placed {
    bins: Bins,
    hashes: Vec<Block>,
    /// By bin.
    rows: Vec<u32>,
}

impl Placed {
    /// No sender has seen the seed yet, so one that fails is drawn again.
    pub fn new(Hashes(hashes): Hashes, random: &mut SecretRandom) -> Self {
        loop {
            let bins = Bins::new(hashes.len(), random.blocks(1)[0]);
            if let Some(rows) = bins.place(&hashes) {
                return Self { bins, hashes, rows };
            }
        }
    }

    /// By bin: the id that is placed there, or [`ABSENT`].
    pub fn ids_in_bins(&self) -> &[u32] {
        &self.rows
    }

    /// What sends ids to bins.
    pub fn seed(&self) -> Block {
        self.bins.seed
    }
}

/// The receiver, with one sender.
pub struct Receiver<'a> {
    placed: &'a Placed,
    functions: oprf::Receiver,
    value_bytes: usize,
    index: Index,
    /// For each of its ids: which of the sender's values is its own, as far as those have been looked up.
    found: Vec<u32>,
    /// For each of its ids, if they are kept.
    keys: Vec<Block>,
}

impl<'a> Receiver<'a> {
    /// Takes the `columns` and the `seed` that the sender's functions began with. It `keeps_keys` if records are to be opened.
    pub fn new(
        placed: &'a Placed,
        sizes: Sizes,
        answer: Answer,
        columns: &[u8],
        seed: Block,
        keeps_keys: bool,
    ) -> Result<Self, Malformed> {
        let functions = oprf::Receiver::new(answer, columns, seed)?;
        let value_bytes = sizes.value_bytes();
        let index = Index::new(sizes.receiver, value_bytes);
        let keys = vec![0; if keeps_keys { sizes.receiver } else { 0 }];
        Ok(Self { placed, functions, value_bytes, index, found: vec![ABSENT; sizes.receiver], keys })
    }

    /// Queries the next `bins`. It has the message sent first, and works out their values while the sender works too.
    pub async fn query<T>(&mut self, bins: Range<usize>, send: impl AsyncFnOnce(Vec<u8>) -> T) -> T {
        let rows = &self.placed.rows[bins.clone()];
        let input = |(bin, &row): (usize, &u32)| {
            self.placed.hashes.get(row as usize).map_or(FILLER, |hash| hash | self.placed.bins.choice(bin) as Block)
        };
        let (message, values) = self.functions.query(&Vec::from_iter(bins.zip(rows).map(input)));
        let sent = send(message).await;
        let taken = rows.iter().enumerate().filter(|(_, row)| **row != EMPTY);
        for (value, row) in Vec::from_iter(taken.map(|(place, &row)| (values.at(place), row))) {
            self.index.insert(value.tag, row);
            self.keys.get_mut(row as usize).into_iter().for_each(|key| *key = value.key);
        }
        sent
    }

    /// Takes the values of the sender's ids at some positions.
    pub fn look_up(&mut self, positions: Range<usize>, mut bytes: Vec<u8>) -> Result<(), Malformed> {
        let width = self.value_bytes;
        if bytes.len() != positions.len() * CHOICES * width {
            return Err(Malformed("other than three values for each of its ids"));
        }
        // With this, every value can be read as a whole block.
        bytes.extend([0; size_of::<Block>()]);
        let value = |at: usize| Block::from_le_bytes(*bytes[at * width..].first_chunk().expect("the end was padded"));
        let all = (0..positions.len() * CHOICES).into_par_iter().with_min_len(8192);
        for (row, place) in all.filter_map(|at| Some((self.index.row(value(at))?, at))).collect::<Vec<_>>() {
            if std::mem::replace(&mut self.found[row as usize], (positions.start * CHOICES + place) as u32) != ABSENT {
                return Err(Malformed("the same id's value twice"));
            }
        }
        Ok(())
    }

    /// Once all values have been looked up. For each of its ids: where that stands among the sender's, or [`ABSENT`].
    pub fn positions(&self) -> Vec<u32> {
        self.found.iter().map(|&value| if value == ABSENT { ABSENT } else { value / CHOICES as u32 }).collect()
    }

    /// For each of its ids: what opens the record of its match, if it has one and the keys were kept.
    pub fn hits(&self) -> Vec<Hit> {
        self.found.iter().zip(&self.keys).map(|(&seal, &key)| Hit::new(seal, key)).collect()
    }
}

/// From a function's value to the receiver's row. Values are pseudorandom, so they are their own hashes.
struct Index {
    /// A row plus one in the top 32 bits, over its value. Zero is a free slot.
    slots: Vec<Block>,
    value_mask: Block,
}

impl Index {
    const ROW_SHIFT: u32 = 96;

    fn new(rows: usize, value_bytes: usize) -> Self {
        Self { slots: vec![0; rows + rows / 2 + 1], value_mask: (1 << (8 * value_bytes)) - 1 }
    }

    /// The slot that holds a value, or else the free one where it would go.
    #[inline]
    fn slot(&self, value: Block) -> usize {
        let mut slot = (value as u32 as usize * self.slots.len()) >> 32;
        while self.slots[slot] != 0 && (self.slots[slot] ^ value) & self.value_mask != 0 {
            slot = if slot + 1 == self.slots.len() { 0 } else { slot + 1 };
        }
        slot
    }

    #[inline]
    fn insert(&mut self, value: Block, row: u32) {
        let slot = self.slot(value);
        self.slots[slot] = Block::from(row + 1) << Self::ROW_SHIFT | value & self.value_mask;
    }

    #[inline]
    fn row(&self, value: Block) -> Option<u32> {
        ((self.slots[self.slot(value)] >> Self::ROW_SHIFT) as u32).checked_sub(1)
    }
}
