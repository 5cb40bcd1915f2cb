//! The multiplexer: one party's bit times some shared values, for one OT. This is the step of Gilboa's multiplication
//! ("Two Party RSA Key Generation", 1999, section 4.1), on a random OT as in Beaver's "Precomputing Oblivious
//! Transfer" (1995).
//!
//! The other party, with pads p₀ and p₁ and its share v, sends v + p₀ − p₁. The chooser, with the random choice c, then
//! has p₀ + c·v. At the same time it says whether its bit is c or not. If not, both turn c·v into v − c·v.

use base::error::Result;

use super::planes;
use super::pool::Pool;
use crate::block::Block;
use crate::channel::Link;
use crate::engine::Selection;
use crate::ot::stretch;
use crate::shares::Side;

impl Selection<'_> {
    fn count(&self) -> usize {
        self.words.len() / self.lanes
    }

    /// A value's size on the wire.
    fn value_bytes(&self) -> usize {
        self.width.div_ceil(8) as usize
    }

    fn bytes_from(&self, side: Side) -> usize {
        if side == self.chooser { self.count().div_ceil(8) } else { self.words.len() * self.value_bytes() }
    }

    /// Appends a word for each lane of each key.
    fn append_pads(&self, keys: &[Block], pads: &mut Vec<u64>) {
        match self.lanes {
            1 => pads.extend(keys.iter().map(|&key| key as u64)),
            2 => pads.extend_from_slice(bytemuck::cast_slice(keys)),
            lanes => {
                let blocks = stretch(keys, lanes.div_ceil(2));
                let streams = blocks.chunks_exact(lanes.div_ceil(2));
                streams.for_each(|stream| pads.extend_from_slice(&bytemuck::cast_slice(stream)[..lanes]));
            }
        }
    }
}

/// What a party keeps of a selection while the messages cross.
#[derive(Default)]
struct Pending {
    /// p₀, or the pad that was chosen.
    pads: Vec<u64>,
    /// At the chooser.
    random_choices: Vec<u8>,
}

/// All ones for 1, and zero for 0. Secrets choose by such masks, never by a branch.
#[inline(always)]
fn mask(bit: u8) -> u64 {
    u64::from(bit).wrapping_neg()
}

impl Pool {
    pub(super) async fn select(&mut self, link: &mut Link<'_>, selections: &[Selection<'_>]) -> Result<Vec<Vec<u64>>> {
        let side = self.side;
        let (chosen, offered): (Vec<usize>, Vec<usize>) =
            (0..selections.len()).partition(|&at| selections[at].chooser == side);
        let mut pending = Vec::from_iter(selections.iter().map(|_| Pending::default()));
        let mut message = Vec::with_capacity(selections.iter().map(|it| it.bytes_from(side)).sum::<usize>() + 8);
        for &at in &offered {
            pending[at] = self.offer(link, &selections[at], &mut message)?;
        }
        for &at in &chosen {
            pending[at] = self.choose(link, &selections[at], &mut message).await?;
        }
        let mut reply =
            self.exchange(link, message, selections.iter().map(|it| it.bytes_from(side.other())).sum()).await?;
        // Values are read as whole words, whose upper bytes do not matter.
        reply.extend([0; 8]);
        let mut rest = &reply[..];
        let mut products = vec![Vec::new(); selections.len()];
        for at in chosen.into_iter().chain(offered) {
            let (selection, pending) = (&selections[at], std::mem::take(&mut pending[at]));
            let finish = if selection.chooser == side { finish_choice } else { finish_offer };
            products[at] = finish(selection, pending, rest);
            rest = &rest[selection.bytes_from(side.other())..];
        }
        Ok(products)
    }

    fn offer(&mut self, link: &mut Link<'_>, selection: &Selection<'_>, message: &mut Vec<u8>) -> Result<Pending> {
        let mut pads = Vec::with_capacity(selection.words.len());
        let mut other_pads = Vec::new();
        let width = selection.value_bytes();
        self.sending.take(link, selection.count(), |keys| {
            let (first, start) = (pads.len(), message.len());
            other_pads.clear();
            selection.append_pads(keys[0], &mut pads);
            selection.append_pads(keys[1], &mut other_pads);
            // Each whole word is partly overwritten by the next.
            message.resize(start + other_pads.len() * width + 8, 0);
            for (at, ((value, pad), other)) in
                selection.words[first..].iter().zip(&pads[first..]).zip(&other_pads).enumerate()
            {
                let padded = value.wrapping_add(*pad).wrapping_sub(*other);
                message[start + at * width..][..8].copy_from_slice(&padded.to_le_bytes());
            }
            message.truncate(message.len() - 8);
        })?;
        Ok(Pending { pads, random_choices: Vec::new() })
    }

    async fn choose(
        &mut self,
        link: &mut Link<'_>,
        selection: &Selection<'_>,
        message: &mut Vec<u8>,
    ) -> Result<Pending> {
        assert_eq!(selection.choices.len(), selection.count(), "the chooser has a bit for each");
        let mut pads = Vec::with_capacity(selection.words.len());
        let mut random_choices = Vec::new();
        let keep = |choices: &[u8], keys: &[Block]| {
            random_choices.extend_from_slice(choices);
            selection.append_pads(keys, &mut pads);
        };
        self.choosing.take(link, selection.count(), keep).await?;
        let flips = Vec::from_iter(selection.choices.iter().zip(&random_choices).map(|(bit, random)| bit ^ random));
        self.append_bits(flips, message);
        Ok(Pending { pads, random_choices })
    }
}

fn finish_offer(selection: &Selection<'_>, Pending { mut pads, .. }: Pending, flips: &[u8]) -> Vec<u64> {
    let rows = pads.chunks_exact_mut(selection.lanes).zip(selection.words.chunks_exact(selection.lanes));
    for (row, (pads, values)) in rows.enumerate() {
        let flip = mask(planes::bit(flips, row));
        for (pad, value) in pads.iter_mut().zip(values) {
            *pad = value.wrapping_add(*pad) & flip | pad.wrapping_neg() & !flip;
        }
    }
    pads
}

fn finish_choice(selection: &Selection<'_>, Pending { mut pads, random_choices }: Pending, padded: &[u8]) -> Vec<u64> {
    let (width, mut start) = (selection.value_bytes(), 0);
    let rows = pads.chunks_exact_mut(selection.lanes).zip(selection.words.chunks_exact(selection.lanes));
    for ((pads, values), (&bit, &random)) in rows.zip(selection.choices.iter().zip(&random_choices)) {
        let [bit, random, flip] = [bit, random, bit ^ random].map(mask);
        for (pad, value) in pads.iter_mut().zip(values) {
            let theirs = u64::from_le_bytes(*padded[start..].first_chunk().expect("a spare word follows the last"));
            let share = pad.wrapping_add(theirs & random);
            *pad = (share ^ flip).wrapping_sub(flip).wrapping_add(value & bit);
            start += width;
        }
    }
    pads
}
