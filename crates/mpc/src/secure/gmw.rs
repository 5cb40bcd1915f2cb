//! GMW: evaluating a circuit on XOR shares (Goldreich, Micali and Wigderson, "How to Play any Mental Game", 1987).
//!
//! A layer's ANDs take one exchange. The party that offers works out every slot from its own shares. Adding a bit to a
//! selector then changes each slot that has it by that bit times the slot without it. The other party adds its share b
//! in two parts: a random OT's choice c, and the public b ⊕ c.
//!
//! Each product with c is the cross term of Asharov, Lindell, Schneider and Zohner ("More Efficient Oblivious Transfer and
//! Extensions", 2013, section 5.1). For the pads' bits k₀ and k₁, the offer has e = y ⊕ k₀ ⊕ k₁, and the shares of c·y are
//! k₀ and k_c ⊕ c·e. The first needs no reply, so all steps go in one message.

use base::error::Result;
use base::simd;

use super::planes::{self, Planes};
use super::pool::Pool;
use crate::block::Block;
use crate::channel::Link;
use crate::circuit::{Circuit, Gate, Layer, Offer, Start};
use crate::shares::Shares;

#[inline(always)]
fn add(sum: &mut [u8], plane: &[u8]) {
    sum.iter_mut().zip(plane).for_each(|(sum, byte)| *sum ^= byte);
}

#[inline(always)]
fn add_product(sum: &mut [u8], a: &[u8], b: &[u8]) {
    sum.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum ^= a & b);
}

/// The offering party's slots, before the other's shares count.
fn own_slots(offer: &Offer, wires: &Planes) -> Planes {
    let mut slots = Planes::zeros(offer.slots.len(), wires.length());
    simd::vectorized(
        #[inline(always)]
        || {
            for (slot, &start) in offer.slots.iter().enumerate() {
                match start {
                    Start::Factor(factor) => add(&mut slots[slot], &wires[factor.0]),
                    Start::Times(source, selector) => {
                        let (source, slot) = slots.pair([source, slot]);
                        add_product(slot, source, &wires[selector.0]);
                    }
                }
            }
        },
    );
    slots
}

/// Adds the public `flips`, a plane for each transfer, to the selectors. The finished slots then go to their wires.
fn conclude(offer: &Offer, mut slots: Planes, flips: &[u8], wires: &mut Planes) {
    simd::vectorized(
        #[inline(always)]
        || {
            for (transfer, flips) in offer.transfers.iter().zip(flips.chunks_exact(wires.length())) {
                for &step in &transfer.steps {
                    let (source, slot) = slots.pair(step);
                    add_product(slot, source, flips);
                }
            }
            offer.results.iter().for_each(|&(slot, wire)| add(&mut wires[wire.0], &slots[slot]));
        },
    );
}

/// What the choosing party keeps while the messages cross.
struct Choices {
    /// By transfer.
    random: Planes,
    /// By step.
    pads: Planes,
}

impl Choices {
    /// Its shares of the slots, once the selectors have gained the random choices.
    fn slots(&self, offer: &Offer, message: &[u8]) -> Planes {
        let length = self.random.length();
        let mut slots = Planes::zeros(offer.slots.len(), length);
        let mut padded = message.chunks_exact(length).enumerate();
        simd::vectorized(
            #[inline(always)]
            || {
                for (number, transfer) in offer.transfers.iter().enumerate() {
                    for (&step, (place, padded)) in transfer.steps.iter().zip(&mut padded) {
                        let (source, slot) = slots.pair(step);
                        add(slot, &self.pads[place]);
                        add_product(slot, &self.random[number], padded);
                        add_product(slot, &self.random[number], source);
                    }
                }
            },
        );
        slots
    }
}

impl Pool {
    pub(super) async fn run_circuit(
        &mut self,
        link: &mut Link<'_>,
        circuit: &Circuit,
        inputs: &[Shares],
    ) -> Result<Vec<u64>> {
        let lanes = inputs[0].count();
        let mut wires = Planes::zeros(circuit.wires, lanes.div_ceil(8).max(1));
        for (input, own) in inputs.iter().zip(&circuit.inputs[self.side as usize]) {
            wires.write(&input.words, own[0].0..own[0].0 + own.len(), 0);
        }
        for (depth, layer) in circuit.layers.iter().enumerate() {
            if depth > 0 {
                self.run_ands(link, layer, &mut wires).await?;
            }
            for (wire, gate) in &layer.gates {
                match *gate {
                    Gate::One(side) if side == self.side => wires[wire.0].fill(u8::MAX),
                    Gate::Xor(a, b) => {
                        for term in [a, b] {
                            let (term, sum) = wires.pair([term.0, wire.0]);
                            add(sum, term);
                        }
                    }
                    Gate::Given | Gate::One(_) | Gate::And { .. } => {}
                }
            }
        }
        let outputs = Vec::from_iter(circuit.outputs.iter().map(|wire| &wires[wire.0]));
        Ok(planes::numbers(&outputs, lanes))
    }

    async fn run_ands(&mut self, link: &mut Link<'_>, layer: &Layer, wires: &mut Planes) -> Result<()> {
        let length = wires.length();
        let [own, theirs] = [self.side, self.side.other()].map(|side| &layer.offers[side as usize]);
        let mut message = Vec::with_capacity((own.steps() + theirs.transfers.len()) * length);
        let slots = self.make_offer(link, own, wires, &mut message)?;
        let choices = self.make_choices(link, theirs, length).await?;
        let mut flips = Vec::new();
        for (number, transfer) in theirs.transfers.iter().enumerate() {
            flips.extend(
                wires[transfer.share.0].iter().zip(&choices.random[number]).map(|(share, choice)| share ^ choice),
            );
        }
        message.extend_from_slice(&flips);

        let reply = self.exchange(link, message, (theirs.steps() + own.transfers.len()) * length).await?;
        let (their_offer, their_flips) = reply.split_at(theirs.steps() * length);
        conclude(own, slots, their_flips, wires);
        conclude(theirs, choices.slots(theirs, their_offer), &flips, wires);
        Ok(())
    }

    /// Appends a plane for each step to the `message`, and gives this party's shares of the slots.
    fn make_offer(
        &mut self,
        link: &mut Link<'_>,
        offer: &Offer,
        wires: &Planes,
        message: &mut Vec<u8>,
    ) -> Result<Planes> {
        let length = wires.length();
        let mut slots = own_slots(offer, wires);
        let most_steps = offer.transfers.iter().map(|transfer| transfer.steps.len()).max().unwrap_or(0);
        let [mut zeros, mut ones] = [(); 2].map(|()| Planes::zeros(most_steps, length));
        for transfer in &offer.transfers {
            self.sending.take(link, 8 * length, 1, |first, pads| {
                zeros.write(pads[0], 0..transfer.steps.len(), first);
                ones.write(pads[1], 0..transfer.steps.len(), first);
            })?;
            simd::vectorized(
                #[inline(always)]
                || {
                    for (place, &step) in transfer.steps.iter().enumerate() {
                        let (source, slot) = slots.pair(step);
                        add(slot, &zeros[place]);
                        add(&mut ones[place], &zeros[place]);
                        add(&mut ones[place], source);
                        message.extend_from_slice(&ones[place]);
                    }
                },
            );
        }
        Ok(slots)
    }

    async fn make_choices(&mut self, link: &mut Link<'_>, offer: &Offer, length: usize) -> Result<Choices> {
        let mut random = Planes::zeros(offer.transfers.len(), length);
        let mut pads = Planes::zeros(offer.steps(), length);
        let mut steps = 0..0;
        for (number, transfer) in offer.transfers.iter().enumerate() {
            steps = steps.end..steps.end + transfer.steps.len();
            let keep = |first: usize, choices: &[u8], chosen: &[Block]| {
                random.write(choices, number..number + 1, first);
                pads.write(chosen, steps.clone(), first);
            };
            self.choosing.take(link, 8 * length, 1, keep).await?;
        }
        Ok(Choices { random, pads })
    }
}
