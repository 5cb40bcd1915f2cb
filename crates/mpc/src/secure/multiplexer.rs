//! The multiplexer: one party's bit times some shared values, for one OT. This is the step of Gilboa's multiplication
//! ("Two Party RSA Key Generation", 1999, section 4.1), on a random OT as in Beaver's "Precomputing Oblivious
//! Transfer" (1995).
//!
//! The other party, with pads p₀ and p₁ and its share v, sends v + p₀ − p₁. The chooser, with the random choice c, then
//! has p₀ + c·v. At the same time it says whether its bit is c or not. If not, both turn c·v into v − c·v.

use base::error::Result;

use super::pool::Pool;
use crate::block::Block;
use crate::channel::Link;
use crate::engine::Selection;
use crate::packed;
use crate::shares::Side;

impl Selection<'_> {
    fn count(&self) -> usize {
        self.words.len() / self.lanes
    }

    fn bytes_from(&self, side: Side) -> usize {
        if side == self.chooser {
            packed::length(self.count(), 1)
        } else {
            packed::length(self.words.len(), self.width)
        }
    }

    /// The blocks in a pad, which has a word for each lane.
    fn blocks(&self) -> usize {
        self.lanes.div_ceil(2)
    }

    /// Appends the words of some pads.
    fn append_words(&self, pads: &[Block], words: &mut Vec<u64>) {
        match self.lanes {
            1 => words.extend(pads.iter().map(|&pad| pad as u64)),
            lanes if lanes % 2 == 0 => words.extend_from_slice(bytemuck::cast_slice(pads)),
            lanes => pads
                .chunks_exact(self.blocks())
                .for_each(|pad| words.extend_from_slice(&bytemuck::cast_slice(pad)[..lanes])),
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
        let mut message = Vec::with_capacity(selections.iter().map(|it| it.bytes_from(side)).sum());
        for &at in &offered {
            pending[at] = self.offer(link, &selections[at], &mut message)?;
        }
        for &at in &chosen {
            pending[at] = self.choose(link, &selections[at], &mut message).await?;
        }
        let reply = self.exchange(link, message, selections.iter().map(|it| it.bytes_from(side.other())).sum()).await?;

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
        let [mut pads, mut other_pads] = [(); 2].map(|()| Vec::with_capacity(selection.words.len()));
        self.sending.take(link, selection.count(), selection.blocks(), |_, [zeros, ones]| {
            selection.append_words(zeros, &mut pads);
            selection.append_words(ones, &mut other_pads);
        })?;
        let padded = selection.words.iter().zip(&pads).zip(other_pads);
        let padded = padded.map(|((value, pad), other)| value.wrapping_add(*pad).wrapping_sub(other));
        self.append_packed(padded, selection.width, message);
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
        let mut random_choices = Vec::with_capacity(selection.count());
        let keep = |_, choices: &[u8], chosen: &[Block]| {
            random_choices.extend_from_slice(choices);
            selection.append_words(chosen, &mut pads);
        };
        self.choosing.take(link, selection.count(), selection.blocks(), keep).await?;
        let flips = selection.choices.iter().zip(&random_choices).map(|(bit, random)| u64::from(bit ^ random));
        self.append_packed(flips, 1, message);
        Ok(Pending { pads, random_choices })
    }
}

fn finish_offer(selection: &Selection<'_>, Pending { mut pads, .. }: Pending, flips: &[u8]) -> Vec<u64> {
    let rows = pads.chunks_exact_mut(selection.lanes).zip(selection.words.chunks_exact(selection.lanes));
    for (row, (pads, values)) in rows.enumerate() {
        let flip = mask(flips[row / 8] >> (row % 8) & 1);
        for (pad, value) in pads.iter_mut().zip(values) {
            *pad = value.wrapping_add(*pad) & flip | pad.wrapping_neg() & !flip;
        }
    }
    pads
}

fn finish_choice(selection: &Selection<'_>, Pending { mut pads, random_choices }: Pending, padded: &[u8]) -> Vec<u64> {
    let mut padded = packed::read(padded, selection.width);
    let rows = pads.chunks_exact_mut(selection.lanes).zip(selection.words.chunks_exact(selection.lanes));
    for ((pads, values), (&bit, &random)) in rows.zip(selection.choices.iter().zip(&random_choices)) {
        let [bit, random, flip] = [bit, random, bit ^ random].map(mask);
        for ((pad, value), theirs) in pads.iter_mut().zip(values).zip(&mut padded) {
            let share = pad.wrapping_add(theirs & random);
            *pad = (share ^ flip).wrapping_sub(flip).wrapping_add(value & bit);
        }
    }
    pads
}
