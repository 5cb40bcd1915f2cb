//! Looking up the first party's table at a shared index. This is the 1-out-of-N OT of Naor and Pinkas ("Oblivious
//! Transfer and Polynomial Evaluation", 1999, protocol 2.1), with an OT for each bit of the index.
//!
//! Each place of a table is padded once for each of its bits, by the pad for that bit's value. The second party has all
//! the pads of just one place, which its random choices name, and says how its share of the index differs from that.
//! The first party turns its table so that the wanted entry falls there, and XORs every entry with one fresh mask, which
//! it keeps.
//!
//! A table is held as a plane for each bit of an entry, so turning it and reading it are shifts, with no secret memory
//! index.

use base::error::Result;
use base::simd;
use rayon::prelude::*;

use super::planes;
use super::pool::Pool;
use crate::block::{self, Block};
use crate::channel::{Link, Message};
use crate::engine::{INDEX_WIDTHS, Lookup};
use crate::packed;
use crate::shares::low_bits;

/// A word holds a plane's bits for so many entries.
const WORD_BITS: usize = 6;
const MOST_ENTRIES: usize = 1 << *INDEX_WIDTHS.end();

/// By bit of an index: the places of a block that have it set.
const PLACES_WITH: [Block; WORD_BITS + 1] = {
    let (mut places, mut bit) = ([0; WORD_BITS + 1], 0);
    while bit <= WORD_BITS {
        places[bit] = !(Block::MAX / ((1 << (1 << bit)) + 1));
        bit += 1;
    }
    places
};

impl Lookup<'_> {
    /// The words in a plane.
    fn plane_words(&self) -> usize {
        1 << (self.indices.width as usize - WORD_BITS)
    }

    /// The blocks in a table.
    fn blocks(&self) -> usize {
        (self.plane_words() * self.width as usize).div_ceil(2)
    }

    /// Adds a row's table to its `words`, with every entry moved to its place XOR `turn`, and XORed with the `mask`.
    #[inline(always)]
    fn add_table(&self, row: usize, turn: u64, mask: u64, words: &mut [u64]) {
        let plane_words = self.plane_words();
        let mut entries = [0; MOST_ENTRIES];
        (self.table)(row, &mut entries[..plane_words << WORD_BITS]);
        let turns_by = |bit: usize| (turn >> bit & 1).wrapping_neg();
        let (low, high) = entries.split_at(1 << WORD_BITS);
        let mut halves = [word_planes(low), if plane_words > 1 { word_planes(high) } else { [0; 16] }];
        for (bit, &places) in PLACES_WITH[..WORD_BITS].iter().enumerate() {
            for plane in halves[..plane_words].as_flattened_mut() {
                let differing = (*plane ^ *plane << (1 << bit)) & places as u64 & turns_by(bit);
                *plane ^= differing | differing >> (1 << bit);
            }
        }
        for (bit, words) in words.chunks_exact_mut(plane_words).take(self.width as usize).enumerate() {
            let differing = (halves[0][bit] ^ halves[1][bit]) & turns_by(WORD_BITS);
            for (word, half) in words.iter_mut().zip(&halves) {
                *word ^= half[bit] ^ differing ^ (mask >> bit & 1).wrapping_neg();
            }
        }
    }

    /// The entry at one `place` of a table.
    #[inline(always)]
    fn entry(&self, table: &[u8], place: u8) -> u64 {
        let plane = |bytes: &[u8]| match bytes.as_chunks() {
            ([word], _) => Block::from(u64::from_le_bytes(*word)),
            _ => Block::from_le_bytes(bytes.try_into().expect("a plane has one word or two")),
        };
        let planes = table.chunks_exact(8 * self.plane_words()).take(self.width as usize).map(plane);
        planes.enumerate().fold(0, |entry, (bit, plane)| entry | ((plane >> place) as u64 & 1) << bit)
    }
}

/// The planes of 64 entries.
#[inline(always)]
fn word_planes(entries: &[u16]) -> [u64; 16] {
    let mut planes = [0; 16];
    for (planes, shift) in planes.chunks_exact_mut(8).zip([0, 8]) {
        let bytes: [u8; 64] = std::array::from_fn(|at| (entries[at] >> shift) as u8);
        let squares = bytemuck::cast::<_, [u64; 8]>(bytes).map(planes::transpose);
        for (bit, plane) in planes.iter_mut().enumerate() {
            *plane = u64::from_le_bytes(squares.map(|square| (square >> (8 * bit)) as u8));
        }
    }
    planes
}

impl Pool {
    pub(super) async fn send_tables(&mut self, link: &mut Link<'_>, lookup: &Lookup<'_>) -> Result<Vec<u64>> {
        let (indices, blocks) = (lookup.indices, lookup.blocks());
        let rows = indices.words.len();
        let mut tables: Vec<Block> = vec![0; rows * blocks];
        for places in &PLACES_WITH[..indices.width as usize] {
            self.sending.take(link, rows, blocks, |first, [zeros, ones]| {
                for (block, (zero, one)) in tables[first * blocks..].iter_mut().zip(zeros.iter().zip(ones)) {
                    *block ^= zero & !places | one & places;
                }
            })?;
        }
        let flips = self.receive(link, packed::length(rows, indices.width)).await?;
        let turns = indices.words.iter().zip(packed::read(&flips, indices.width));
        let turns = Vec::from_iter(turns.map(|(own, flip)| own & low_bits(indices.width) ^ flip));
        let masks = self.random.words(rows);
        #[cfg(test)]
        masks.iter().for_each(|&mask| crate::spent::note(mask.into()));
        tables.par_chunks_mut(blocks).enumerate().with_min_len(256).for_each(|(row, table)| {
            simd::vectorized(
                #[inline(always)]
                || lookup.add_table(row, turns[row], masks[row], bytemuck::cast_slice_mut(table)),
            );
        });
        link.send_now(Message::Padded(block::to_bytes(&tables).to_vec()))?;
        Ok(masks.into_iter().map(|mask| mask & low_bits(lookup.width)).collect())
    }

    pub(super) async fn read_tables(&mut self, link: &mut Link<'_>, lookup: &Lookup<'_>) -> Result<Vec<u64>> {
        let (indices, blocks) = (lookup.indices, lookup.blocks());
        let rows = indices.words.len();
        let mut pads: Vec<Block> = vec![0; rows * blocks];
        let mut places = vec![0; rows];
        for bit in 0..indices.width {
            let keep = |first: usize, choices: &[u8], chosen: &[Block]| {
                places[first..].iter_mut().zip(choices).for_each(|(place, choice)| *place |= choice << bit);
                block::xor_into(&mut pads[first * blocks..], chosen);
            };
            self.choosing.take(link, rows, blocks, keep).await?;
        }
        let mut message = Vec::new();
        let flips = indices.words.iter().zip(&places).map(|(own, &place)| own ^ u64::from(place));
        self.append_packed(flips, indices.width, &mut message);

        link.send_now(Message::Padded(message))?;
        let mut tables = self.receive(link, size_of_val(&pads[..])).await?;
        tables.iter_mut().zip(block::to_bytes(&pads)).for_each(|(byte, pad)| *byte ^= pad);
        let tables = tables.chunks_exact(blocks * size_of::<Block>());
        Ok(tables.zip(places).map(|(table, place)| lookup.entry(table, place)).collect())
    }
}
