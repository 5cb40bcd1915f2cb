//! The sender's side: it evaluates its ids' functions as their bins arrive, so its memory follows its own size alone
//! (Kolesnikov, Kumaresan, Rosulek and Trieu, 2016, section 5).

use std::ops::Range;

use super::cuckoo::{Bins, CHOICES};
use super::oprf::OprfSender;
use super::sealing::{Seal, Sealer};
use super::{Hashes, MESSAGE_ITEMS, Sizes};
use crate::block::Block;
use crate::channel::Malformed;

/// One of an id's bins.
struct Entry {
    position: u32,
    bin: u32,
}

/// The sender, once it knows the receiver's bins.
pub struct Sender {
    functions: OprfSender,
    hashes: Vec<Block>,
    bins: Bins,
    /// By the message that queries their bins.
    entries: Vec<Vec<Entry>>,
    value_bytes: usize,
    values: Vec<u8>,
    /// By value, if they are kept.
    seals: Vec<Seal>,
}

impl Sender {
    /// Takes the `seed` of the receiver's bins. It `keeps_keys` if records are to be sealed.
    pub fn new(functions: OprfSender, Hashes(hashes): Hashes, sizes: Sizes, seed: Block, keeps_keys: bool) -> Self {
        let bins = Bins::new(sizes.receiver, seed);
        let mut entries = Vec::from_iter(sizes.queries().map(|_| Vec::new()));
        for (position, own) in (0..).zip(bins.of(&hashes)) {
            own.into_iter().for_each(|bin| entries[bin as usize / MESSAGE_ITEMS].push(Entry { position, bin }));
        }
        let value_bytes = sizes.value_bytes();
        let seals = vec![Seal::default(); if keeps_keys { sizes.sender * CHOICES } else { 0 }];
        Self {
            functions,
            hashes,
            bins,
            entries,
            value_bytes,
            values: vec![0; sizes.sender * CHOICES * value_bytes],
            seals,
        }
    }

    /// Takes the receiver's queries for the next `bins`.
    pub fn evaluate(&mut self, bins: Range<usize>, queries: &[u8]) -> Result<(), Malformed> {
        let functions = self.functions.functions(bins.len(), queries)?;
        let width = self.value_bytes;
        let choice = |entry: &Entry| self.bins.choice(entry.bin as usize);
        for entries in std::mem::take(&mut self.entries[bins.start / MESSAGE_ITEMS]).chunks(4 * MESSAGE_ITEMS) {
            let places = Vec::from_iter(entries.iter().map(|entry| entry.bin % MESSAGE_ITEMS as u32));
            let inputs =
                Vec::from_iter(entries.iter().map(|it| self.hashes[it.position as usize] | choice(it) as Block));
            for (entry, value) in entries.iter().zip(functions.evaluate(&places, &inputs)) {
                let place = entry.position as usize * CHOICES + choice(entry);
                self.values[place * width..][..width].copy_from_slice(&value.tag.to_le_bytes()[..width]);
                if let Some(seal) = self.seals.get_mut(place) {
                    *seal = Seal::new(entry.bin, value.key);
                }
            }
        }
        Ok(())
    }

    /// Once every bin has been queried: gives what makes the message for its ids at some positions. Also gives the keys, where
    /// so many `ids` in turn are those of one row.
    pub fn finish(self, ids: usize) -> (impl Fn(Range<usize>) -> Vec<u8>, Sealer) {
        let Self { values, value_bytes, seals, bins, .. } = self;
        let message = move |ids: Range<usize>| {
            values[ids.start * CHOICES * value_bytes..ids.end * CHOICES * value_bytes].to_vec()
        };
        (message, Sealer::new(seals, ids * CHOICES, bins.count()))
    }
}
