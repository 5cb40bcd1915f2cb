//! Looking up the first party's table at a shared index. This is the 1-out-of-N OT of Naor and Pinkas ("Oblivious
//! Transfer and Polynomial Evaluation", 1999, protocol 2.1), with an OT for each bit of the second party's share.
//!
//! The first party turns its table by its own share, and XORs every entry with one fresh mask, which it keeps. Each
//! entry is then padded once for each bit of its place, from the key for that bit's value. The second party has all the
//! keys of just one entry.
//!
//! A table is held as planes of 128 bits, so turning it and reading an entry are shifts, with no secret memory index.

use base::error::Result;
use base::simd;
use rayon::prelude::*;

use super::planes;
use super::pool::Pool;
use crate::block::{self, Block};
use crate::channel::{Link, Message};
use crate::engine::{TABLE_BITS, Table, Tables};
use crate::ot::stretch;

/// The OTs of one lookup.
const KEYS: usize = TABLE_BITS as usize;
/// So many rows' pads stay in the cache.
const TILE_ROWS: usize = 32;

/// By bit of an index: the places that have it set.
const PLACES_WITH: [Block; KEYS] = {
    let (mut places, mut bit) = ([0; KEYS], 0);
    while bit < KEYS {
        places[bit] = !(Block::MAX / ((1 << (1 << bit)) + 1));
        bit += 1;
    }
    places
};

#[inline(always)]
fn table_planes(table: &Table) -> [Block; 16] {
    let mut planes = [[0; 16]; 16];
    for (planes, shift) in planes.chunks_exact_mut(8).zip([0, 8]) {
        let bytes = table.map(|entry| (entry >> shift) as u8);
        let squares = bytemuck::cast::<_, [u64; 16]>(bytes).map(planes::transpose);
        for (bit, plane) in planes.iter_mut().enumerate() {
            *plane = squares.map(|square| (square >> (8 * bit)) as u8);
        }
    }
    planes.map(Block::from_le_bytes)
}

fn place(index: u64) -> u32 {
    index as u32 % (1 << TABLE_BITS)
}

/// Turns a table by the first party's share of the `index`, and XORs every entry with the `mask`.
#[inline(always)]
fn turn_and_mask(planes: &mut [Block], index: u64, mask: u64) {
    for (bit, plane) in planes.iter_mut().enumerate() {
        *plane = plane.rotate_right(place(index)) ^ block::mask((mask >> bit).into());
    }
}

/// Pads each entry once for each bit of its place. The peer's flips for this table start at bit `first`.
#[inline(always)]
fn pad(planes: &mut [Block], pads: &[Block], (flips, first): (&[u8], usize)) {
    for (key, pads) in pads.chunks_exact(2 * planes.len()).enumerate() {
        let second = PLACES_WITH[key] ^ block::mask(planes::bit(flips, first + key).into());
        let (zeros, ones) = pads.split_at(planes.len());
        for (plane, (zero, one)) in planes.iter_mut().zip(zeros.iter().zip(ones)) {
            *plane ^= zero & !second | one & second;
        }
    }
}

impl Pool {
    pub(super) async fn send_tables(
        &mut self,
        link: &mut Link<'_>,
        indices: &[u64],
        bits: usize,
        table: Tables<'_>,
    ) -> Result<Vec<u64>> {
        let count = indices.len() * KEYS;
        let mut keys: Vec<[Block; 2]> = Vec::with_capacity(count);
        self.sending.take(link, count, |[zeros, ones]| {
            keys.extend(zeros.iter().zip(ones).map(|(&zero, &one)| [zero, one]));
        })?;
        let flips = self.receive(link, count.div_ceil(8)).await?;
        let masks = self.random.words(indices.len());
        #[cfg(test)]
        masks.iter().for_each(|&mask| crate::spent::note(mask.into()));
        let mut message = vec![0; indices.len() * bits * size_of::<Block>()];
        let tiles = message.as_chunks_mut().0.par_chunks_mut(TILE_ROWS * bits).zip(keys.par_chunks(TILE_ROWS * KEYS));
        tiles.enumerate().with_min_len(8).for_each(|(tile, (message, keys))| {
            let pads = stretch(keys.as_flattened(), bits);
            let rows = message.chunks_exact_mut(bits).zip(pads.chunks_exact(2 * KEYS * bits)).zip(tile * TILE_ROWS..);
            simd::vectorized(
                #[inline(always)]
                || {
                    for ((message, pads), row) in rows {
                        let planes = &mut table_planes(&table(row))[..bits];
                        turn_and_mask(planes, indices[row], masks[row]);
                        pad(planes, pads, (&flips, row * KEYS));
                        message.iter_mut().zip(planes).for_each(|(bytes, plane)| *bytes = plane.to_le_bytes());
                    }
                },
            );
        });
        link.send_now(Message::Padded(message))?;
        Ok(masks.into_iter().map(|mask| mask % (1 << bits)).collect())
    }

    pub(super) async fn read_tables(&mut self, link: &mut Link<'_>, indices: &[u64], bits: usize) -> Result<Vec<u64>> {
        let mut flips = Vec::new();
        let mut keys = Vec::new();
        let keep = |choices: &[u8], chosen: &[Block]| {
            let flip = |(at, choice): (usize, &u8)| (indices[at / KEYS] >> (at % KEYS)) as u8 & 1 ^ choice;
            flips.extend((keys.len()..).zip(choices).map(flip));
            keys.extend_from_slice(chosen);
        };
        self.choosing.take(link, indices.len() * KEYS, keep).await?;
        let mut message = Vec::new();
        self.append_bits(flips, &mut message);
        link.send_now(Message::Padded(message))?;

        // The pads are worked out while the first party makes its tables.
        let mut entries = Vec::with_capacity(indices.len());
        for (keys, indices) in keys.chunks(TILE_ROWS * KEYS).zip(indices.chunks(TILE_ROWS)) {
            for (pads, &index) in stretch(keys, bits).chunks_exact(KEYS * bits).zip(indices) {
                let plane = |bit: usize| pads[bit..].iter().step_by(bits).fold(0, |sum, pad| sum ^ pad);
                entries.push(entry((0..bits).map(plane), index));
            }
        }
        let message = self.receive(link, indices.len() * bits * size_of::<Block>()).await?;
        let rows = message.as_chunks().0.chunks_exact(bits).zip(indices).zip(entries);
        Ok(rows
            .map(|((planes, &index), pad)| entry(planes.iter().copied().map(Block::from_le_bytes), index) ^ pad)
            .collect())
    }
}

fn entry(planes: impl Iterator<Item = Block>, index: u64) -> u64 {
    planes.enumerate().fold(0, |entry, (bit, plane)| entry | ((plane >> place(index)) as u64 & 1) << bit)
}
