//! A finished circuit: its gates by layer, and what each party offers the other for a layer's ANDs.

use std::collections::BTreeMap;

use super::{Builder, Gate, Placed, Wire};
use crate::cost::Cost;
use crate::shares::Side;

/// An OT's pad has a bit for each of so many steps.
const PAD_BITS: usize = 128;

/// How the offering party works out a slot from its own shares.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Factor(Wire),
    /// An earlier slot, times a selector.
    Times(usize, Wire),
}

/// One OT in each lane, by which the other party adds its `share` of a selector to the slots that have that selector.
pub(crate) struct Transfer {
    pub(crate) share: Wire,
    /// Each such slot, after the one that lacks the selector and is otherwise the same.
    pub(crate) steps: Vec<[usize; 2]>,
}

/// One party's part of a layer. A *slot* is its share of a factor, times a subset of that factor's selectors.
#[derive(Default)]
pub(crate) struct Offer {
    pub(crate) slots: Vec<Start>,
    pub(crate) transfers: Vec<Transfer>,
    /// The slots that have all their selectors, and the wires that they add to.
    pub(crate) results: Vec<(usize, Wire)>,
}

#[derive(Default)]
pub(crate) struct Layer {
    /// By the party that makes it.
    pub(crate) offers: [Offer; 2],
    /// Its ANDs, and the free gates that follow from them.
    pub(crate) gates: Vec<(Wire, Gate)>,
}

/// A Boolean function of both parties' inputs, in layers of ANDs.
pub struct Circuit {
    pub(crate) wires: usize,
    /// By side: the wires of each of its inputs. Here and elsewhere, the lowest bit comes first.
    pub(crate) inputs: [Vec<Vec<Wire>>; 2],
    /// The first has only free gates.
    pub(crate) layers: Vec<Layer>,
    pub(crate) outputs: Vec<Wire>,
}

/// An offer in the making.
#[derive(Default)]
struct Draft {
    offer: Offer,
    slots: BTreeMap<(Wire, Vec<Wire>), usize>,
    /// By selector and factor. Those of one pair must have the same OT.
    steps: BTreeMap<[Wire; 2], Vec<[usize; 2]>>,
}

impl Draft {
    /// Adds a slot, after those for all subsets of its selectors.
    fn slot(&mut self, factor: Wire, selectors: Vec<Wire>) -> usize {
        let key = (factor, selectors);
        if let Some(&slot) = self.slots.get(&key) {
            return slot;
        }
        let selectors = &key.1;
        let without = |place: usize| [&selectors[..place], &selectors[place + 1..]].concat();
        let sources = Vec::from_iter((0..selectors.len()).map(|place| self.slot(factor, without(place))));
        let slot = self.offer.slots.len();
        self.offer
            .slots
            .push(sources.first().map_or(Start::Factor(factor), |&source| Start::Times(source, selectors[0])));
        for (&selector, source) in selectors.iter().zip(sources) {
            self.steps.entry([selector, factor]).or_default().push([source, slot]);
        }
        *self.slots.entry(key).or_insert(slot)
    }

    /// Selectors of which the `chooser` has the same share need only one OT, as far as its pad goes.
    fn finish(mut self, builder: &Builder, chooser: Side) -> Offer {
        let mut by_share = Vec::from_iter(
            self.steps.into_iter().map(|([selector, _], steps)| (builder.share(selector, chooser), steps)),
        );
        by_share.sort_by_key(|(share, _)| *share);
        for (share, steps) in by_share {
            assert!(steps.len() <= PAD_BITS, "no AND has that many selectors");
            match self.offer.transfers.last_mut() {
                Some(last) if last.share == share && last.steps.len() + steps.len() <= PAD_BITS => {
                    last.steps.extend(steps)
                }
                _ => self.offer.transfers.push(Transfer { share, steps }),
            }
        }
        self.offer
    }
}

impl Builder {
    /// By wire: whether some output depends on it.
    fn needed_by(&self, outputs: &[Wire]) -> Vec<bool> {
        let mut needed = vec![false; self.gates.len()];
        outputs.iter().for_each(|wire| needed[wire.0] = true);
        for (wire, placed) in self.gates.iter().enumerate().rev() {
            match &placed.gate {
                Gate::Xor(a, b) if needed[wire] => [a, b].iter().for_each(|term| needed[term.0] = true),
                Gate::And { selectors, factor } if needed[wire] => {
                    selectors.iter().chain([factor]).for_each(|input| needed[input.0] = true);
                }
                _ => {}
            }
        }
        needed
    }

    fn offer(&self, gates: &[(Wire, Gate)], side: Side) -> Offer {
        let mut draft = Draft::default();
        for (wire, gate) in gates {
            if let Gate::And { selectors, factor } = gate
                && self.share(*factor, side) != Wire::ZERO
            {
                let slot = draft.slot(self.share(*factor, side), selectors.clone());
                draft.offer.results.push((slot, *wire));
            }
        }
        draft.finish(self, side.other())
    }

    /// There are at most 64 `outputs`. Gates that they do not need are left out.
    pub(crate) fn finish(self, outputs: Vec<Wire>) -> Circuit {
        assert!(outputs.len() <= 64, "the outputs fit a word");
        let needed = self.needed_by(&outputs);
        let mut layers = vec![Layer::default()];
        for (wire, Placed { gate, depth, .. }) in self.gates.iter().enumerate().filter(|(wire, _)| needed[*wire]) {
            layers.resize_with(layers.len().max(depth + 1), Layer::default);
            layers[*depth].gates.push((Wire(wire), gate.clone()));
        }
        for layer in &mut layers {
            layer.offers = Side::BOTH.map(|side| self.offer(&layer.gates, side));
        }
        Circuit { wires: self.gates.len(), inputs: self.inputs, layers, outputs }
    }
}

impl Offer {
    /// The bits that it sends in each lane.
    pub(crate) fn steps(&self) -> usize {
        self.transfers.iter().map(|transfer| transfer.steps.len()).sum()
    }
}

impl Circuit {
    /// What the circuit means: its outputs in the clear, for a word of each input, the first party's first.
    pub(crate) fn outputs_of<'a>(&self, words: impl Iterator<Item = &'a u64>) -> u64 {
        let mut bits = vec![0; self.wires];
        for (wires, word) in self.inputs.iter().flatten().zip(words) {
            wires.iter().enumerate().for_each(|(place, wire)| bits[wire.0] = word >> place & 1);
        }
        for (wire, gate) in self.layers.iter().flat_map(|layer| &layer.gates) {
            bits[wire.0] = match gate {
                Gate::Given => continue,
                Gate::One(_) => 1,
                Gate::Xor(a, b) => bits[a.0] ^ bits[b.0],
                Gate::And { selectors, factor } => selectors.iter().fold(bits[factor.0], |all, it| all & bits[it.0]),
            };
        }
        self.outputs.iter().rev().fold(0, |word, wire| word << 1 | bits[wire.0])
    }

    /// For one lane.
    pub fn cost(&self) -> Cost {
        let of_offer = |offer: &Offer| Cost::exchange(offer.transfers.len(), offer.steps() as u32);
        self.layers[1..].iter().map(|layer| of_offer(&layer.offers[0]).beside(of_offer(&layer.offers[1]))).sum()
    }
}
