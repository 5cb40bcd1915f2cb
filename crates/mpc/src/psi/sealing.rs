//! Sending a record for each of the sender's rows, of which the receiver can open only those of its own ids.
//!
//! Each value of an OPRF that the sender gave has a *seal*: the function's number, which is called its line, and the key in that
//! value. A record is sent under each seal of its row. If every line also has a mask of the sender's, the parties end with XOR
//! shares of the record on that line. That is the programmable OPRF of Kolesnikov, Matania, Pinkas, Rosulek and Trieu
//! ("Practical Multi-party Private Set Intersection from Symmetric-Key Techniques", 2017), with a list as its hint.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::block::{Block, Permutation};
use crate::channel::Malformed;
use crate::window::{Stretch, stretches};

/// About so many words go in one message.
const MESSAGE_WORDS: usize = 1 << 19;
/// A thread is woken only for so many seals.
const LEAST_SEALS: usize = 4096;

/// In words, so that a seal needs no padding.
type Key = [u32; 4];

#[derive(Clone, Copy, Default)]
pub(super) struct Seal {
    key: Key,
    line: u32,
}

impl Seal {
    pub(super) fn new(line: u32, key: Block) -> Self {
        Self { key: bytemuck::cast(key), line }
    }
}

/// One of the sender's seals, and its key.
#[derive(Clone, Copy)]
pub struct Hit {
    seal: u32,
    key: Key,
}

impl Hit {
    pub(super) fn new(seal: u32, key: Block) -> Self {
        Self { seal, key: bytemuck::cast(key) }
    }
}

/// What both parties know of a list of seals.
struct Layout {
    rows: usize,
    seals_in_row: usize,
    /// How many lists of records have been sent. Each takes its own part of every key's stream.
    deliveries: AtomicU64,
}

impl Layout {
    fn begin(&self, width: usize) -> (u64, impl Iterator<Item = Stretch> + use<>) {
        let row_words = (width * self.seals_in_row).max(1);
        (self.deliveries.fetch_add(1, Relaxed), stretches(self.rows, MESSAGE_WORDS.div_ceil(row_words), 8 * row_words))
    }
}

/// Adds AES-128 in counter mode to a `record`. `stream` is room to work in.
fn apply(key: Key, delivery: u64, record: &mut [u64], stream: &mut Vec<Block>) {
    stream.resize(record.len().div_ceil(2), 0);
    Permutation::new(bytemuck::cast(key)).fill(delivery << 32, stream);
    record.iter_mut().zip(bytemuck::cast_slice::<_, u64>(stream)).for_each(|(word, pad)| *word ^= pad);
}

/// The sender's side.
pub struct Sealer {
    layout: Layout,
    seals: Vec<Seal>,
    lines: usize,
}

impl Sealer {
    pub(super) fn new(seals: Vec<Seal>, seals_in_row: usize, lines: usize) -> Self {
        Self { layout: Layout { rows: seals.len() / seals_in_row, seals_in_row, deliveries: 0.into() }, seals, lines }
    }

    /// For a sender without rows.
    pub fn empty(lines: usize) -> Self {
        Self::new(Vec::new(), 1, lines)
    }

    /// How many functions the receiver has asked.
    pub fn lines(&self) -> usize {
        self.lines
    }

    /// How many rows have seals.
    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    /// Begins a list of records of so many words. Gives its number, and the rows in each of its messages.
    pub fn begin(&self, width: usize) -> (u64, impl Iterator<Item = Stretch> + use<>) {
        self.layout.begin(width)
    }

    /// The message for the `records` of some `rows`. `masks` has one for each line, or none.
    pub fn seal(&self, delivery: u64, rows: Range<usize>, records: &[u64], masks: &[u64]) -> Vec<u64> {
        let (width, each) = (records.len() / rows.len(), self.layout.seals_in_row);
        let seals = &self.seals[rows.start * each..rows.end * each];
        let mut sealed = vec![0; seals.len() * width];
        let seal_piece = |(piece, sealed): (usize, &mut [u64])| {
            let mut stream = Vec::new();
            for (at, sealed) in (piece * LEAST_SEALS..).zip(sealed.chunks_exact_mut(width)) {
                sealed.copy_from_slice(&records[at / each * width..][..width]);
                let mask = masks.get(seals[at].line as usize * width..).unwrap_or_default();
                sealed.iter_mut().zip(mask).for_each(|(word, mask)| *word ^= mask);
                apply(seals[at].key, delivery, sealed, &mut stream);
            }
        };
        match seals.len() {
            ..=LEAST_SEALS => seal_piece((0, &mut sealed)),
            _ => sealed.par_chunks_mut(LEAST_SEALS * width).enumerate().for_each(seal_piece),
        }
        sealed
    }
}

/// The receiver's side.
pub struct Opener {
    layout: Layout,
    /// In the order of their seals, each with the place where its record is wanted.
    hits: Vec<(Hit, u32)>,
}

impl Opener {
    /// For a sender with so many `rows`. `hits` goes by place.
    pub fn new(rows: usize, seals_in_row: usize, hits: &[Option<Hit>]) -> Self {
        let mut hits = Vec::from_iter(hits.iter().zip(0..).filter_map(|(hit, place)| Some(((*hit)?, place))));
        hits.sort_unstable_by_key(|(hit, _)| hit.seal);
        Self { layout: Layout { rows, seals_in_row, deliveries: 0.into() }, hits }
    }

    /// The places whose records it can open.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.hits.iter().map(|&(_, place)| place as usize)
    }

    /// As the sender does.
    pub fn begin(&self, width: usize) -> (u64, impl Iterator<Item = Stretch> + use<>) {
        self.layout.begin(width)
    }

    /// Takes the message for some `rows`, and writes what it can open into the `records` of so many words, by place.
    pub fn open(
        &self,
        delivery: u64,
        rows: Range<usize>,
        sealed: &[u64],
        records: &mut [u64],
        width: usize,
    ) -> Result<(), Malformed> {
        let seals = rows.start * self.layout.seals_in_row..rows.end * self.layout.seals_in_row;
        if sealed.len() != seals.len() * width {
            return Err(Malformed("other than a record under each of its seals"));
        }
        let [first, end] =
            [seals.start, seals.end].map(|at| self.hits.partition_point(|(hit, _)| (hit.seal as usize) < at));
        let mut stream = Vec::new();
        for &(Hit { seal, key }, place) in &self.hits[first..end] {
            let record = &mut records[place as usize * width..][..width];
            record.copy_from_slice(&sealed[(seal as usize - seals.start) * width..][..width]);
            apply(key, delivery, record, &mut stream);
        }
        Ok(())
    }
}
