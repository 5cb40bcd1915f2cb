//! Boolean circuits, built once and then evaluated on many inputs side by side, by the protocol of Goldreich, Micali
//! and Wigderson (1987) with ANDs of any number of inputs.
//!
//! XOR and NOT are free. An AND has one *factor* and some *selectors*. It costs an OT for each selector and each party
//! that holds a share of the factor, and a few bits for each subset of its selectors. The ANDs of a layer share what they
//! have in common, and each layer costs an exchange. So wide ANDs save time on a long link, and narrow ones save bytes.

mod layers;
mod numbers;
mod variants;

use std::collections::BTreeMap;

pub use layers::Circuit;
pub(crate) use layers::{Layer, Offer, Start};
pub use variants::Variants;

use crate::shares::Side;

/// One bit of a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wire(pub(crate) usize);

impl Wire {
    const ZERO: Self = Self(0);
    /// By the party whose share it is.
    const ONES: [Self; 2] = [Self(1), Self(2)];
}

#[derive(Clone, Debug)]
pub(crate) enum Gate {
    /// Zero, or a bit of an input.
    Given,
    One(Side),
    Xor(Wire, Wire),
    /// The selectors ascend.
    And {
        selectors: Vec<Wire>,
        factor: Wire,
    },
}

struct Placed {
    gate: Gate,
    /// The layers of ANDs that it waits for, with its own.
    depth: usize,
    /// By side: the earliest wire of which that party has the same share.
    shares: [Wire; 2],
}

/// A circuit in the making.
pub struct Builder {
    /// The most parts that one layer joins.
    fan_in: usize,
    /// By wire.
    gates: Vec<Placed>,
    inputs: [Vec<Vec<Wire>>; 2],
    ands: BTreeMap<(Vec<Wire>, Wire), Wire>,
}

impl Builder {
    pub(crate) fn new(fan_in: usize) -> Self {
        let mut builder = Self { fan_in, gates: Vec::new(), inputs: Default::default(), ands: BTreeMap::new() };
        builder.place(Gate::Given, 0, [Some(Wire::ZERO); 2]);
        Side::BOTH.into_iter().for_each(|side| _ = builder.place_own(Gate::One(side), side));
        builder
    }

    /// A share that is not given is a new one.
    fn place(&mut self, gate: Gate, depth: usize, shares: [Option<Wire>; 2]) -> Wire {
        let wire = Wire(self.gates.len());
        self.gates.push(Placed { gate, depth, shares: shares.map(|share| share.unwrap_or(wire)) });
        wire
    }

    fn place_own(&mut self, gate: Gate, side: Side) -> Wire {
        self.place(gate, 0, Side::BOTH.map(|it| (it != side).then_some(Wire::ZERO)))
    }

    fn share(&self, wire: Wire, side: Side) -> Wire {
        self.gates[wire.0].shares[side as usize]
    }

    /// A 1 that is held by a party which has a share of this `wire`.
    fn one_beside(&self, wire: Wire) -> Wire {
        let is_seconds = self.share(wire, Side::First) == Wire::ZERO && wire != Wire::ZERO;
        Wire::ONES[usize::from(is_seconds)]
    }

    /// The lowest `bits` of one party's next input.
    pub fn input(&mut self, side: Side, bits: u32) -> Vec<Wire> {
        let wires = Vec::from_iter((0..bits).map(|_| self.place_own(Gate::Given, side)));
        self.inputs[side as usize].push(wires.clone());
        wires
    }

    /// NOT, which is free.
    pub fn not(&mut self, wire: Wire) -> Wire {
        self.xor(wire, self.one_beside(wire))
    }

    /// XOR, which is free.
    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        if a == b {
            return Wire::ZERO;
        }
        if a.min(b) == Wire::ZERO {
            return a.max(b);
        }
        let shares = Side::BOTH.map(|side| {
            let [a, b] = [a, b].map(|wire| self.share(wire, side));
            (a.min(b) == Wire::ZERO).then_some(a.max(b))
        });
        self.place(Gate::Xor(a, b), self.gates[a.0].depth.max(self.gates[b.0].depth), shares)
    }

    /// The AND of all the `selectors` and the `factor`, in one layer.
    pub fn and(&mut self, selectors: impl IntoIterator<Item = Wire>, factor: Wire) -> Wire {
        let mut selectors = Vec::from_iter(selectors.into_iter().filter(|wire| !Wire::ONES.contains(wire)));
        selectors.sort_unstable();
        selectors.dedup();
        match selectors[..] {
            _ if factor == Wire::ZERO => return factor,
            [] => return factor,
            [Wire::ZERO, ..] => return Wire::ZERO,
            [selector] if Wire::ONES.contains(&factor) => return selector,
            _ => {}
        }
        let key = (selectors.clone(), factor);
        if let Some(&wire) = self.ands.get(&key) {
            return wire;
        }
        let depth = selectors.iter().chain([&factor]).fold(0, |depth, wire| depth.max(self.gates[wire.0].depth)) + 1;
        let wire = self.place(Gate::And { selectors, factor }, depth, [None; 2]);
        *self.ands.entry(key).or_insert(wire)
    }
}
