//! Boolean circuits, built once and then evaluated on many inputs side by side, by the protocol of Goldreich, Micali
//! and Wigderson (1987).
//!
//! XOR and NOT are free, and so is an AND of one party's own bits. Another AND costs an OT for each party that has
//! a part in its *selector*, its first input. ANDs of one layer with the same selector share those, and each layer
//! costs an exchange.

mod numbers;

use std::collections::BTreeMap;

use crate::shares::Side;

/// One bit of a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wire(pub(crate) usize);

impl Wire {
    pub(crate) const ZERO: Self = Self(0);
    /// It may only go into an AND, which is then its other input.
    pub(crate) const ONE: Self = Self(1);
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Gate {
    /// A constant, or a bit of an input.
    Given,
    /// This party flips its share.
    Not(Wire, Side),
    Xor(Wire, Wire),
    And {
        selector: Wire,
        factor: Wire,
    },
}

#[derive(Clone, Copy)]
struct Placed {
    gate: Gate,
    /// The layers of ANDs that it waits for, with its own.
    depth: usize,
    /// By side: whether its share can be other than zero.
    holders: [bool; 2],
}

/// A circuit in the making.
pub struct Builder {
    /// By wire.
    gates: Vec<Placed>,
    inputs: [Vec<Vec<Wire>>; 2],
    /// The free ANDs, by their inputs. Each is made once, so that all that it selects can share a transfer.
    own_products: BTreeMap<[Wire; 2], Wire>,
}

/// One transfer in each lane: the chooser's share of a selector, times the other party's shares of some factors.
pub(crate) struct Crossing {
    pub(crate) selector: Wire,
    /// Each factor, and the wire of its product.
    pub(crate) products: Vec<(Wire, Wire)>,
}

#[derive(Default)]
pub(crate) struct Layer {
    /// By chooser.
    pub(crate) crossings: [Vec<Crossing>; 2],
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

impl Default for Builder {
    fn default() -> Self {
        Self {
            gates: vec![Placed { gate: Gate::Given, depth: 0, holders: [false; 2] }; 2],
            inputs: Default::default(),
            own_products: BTreeMap::new(),
        }
    }
}

impl Builder {
    fn place(&mut self, gate: Gate, depth: usize, holders: [bool; 2]) -> Wire {
        self.gates.push(Placed { gate, depth, holders });
        Wire(self.gates.len() - 1)
    }

    fn holders_of_either(&self, a: Wire, b: Wire) -> [bool; 2] {
        [0, 1].map(|side| self.gates[a.0].holders[side] || self.gates[b.0].holders[side])
    }

    /// The lowest `bits` of one party's next input.
    pub fn input(&mut self, side: Side, bits: u32) -> Vec<Wire> {
        let wires = Vec::from_iter((0..bits).map(|_| self.place(Gate::Given, 0, Side::BOTH.map(|it| it == side))));
        self.inputs[side as usize].push(wires.clone());
        wires
    }

    /// NOT, which is free.
    pub fn not(&mut self, wire: Wire) -> Wire {
        let Placed { depth, mut holders, .. } = self.gates[wire.0];
        let side = if holders == [false, true] { Side::Second } else { Side::First };
        holders[side as usize] = true;
        self.place(Gate::Not(wire, side), depth, holders)
    }

    /// XOR, which is free.
    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        if a == Wire::ZERO || b == Wire::ZERO {
            return a.max(b);
        }
        self.place(Gate::Xor(a, b), self.gates[a.0].depth.max(self.gates[b.0].depth), self.holders_of_either(a, b))
    }

    /// The selector AND each factor, all in one layer.
    fn and_each(&mut self, selector: Wire, factors: &[Wire]) -> Vec<Wire> {
        let depth = 1 + factors.iter().chain([&selector]).map(|wire| self.gates[wire.0].depth).max().unwrap_or(0);
        let and = |&factor: &Wire| match (selector.min(factor), self.holders_of_either(selector, factor)) {
            (Wire::ZERO, _) => Wire::ZERO,
            (Wire::ONE, _) => selector.max(factor),
            (_, holders @ [true, true]) => self.place(Gate::And { selector, factor }, depth, holders),
            (_, holders) => {
                let known = self.own_products.get(&[selector, factor]).copied();
                let product = known.unwrap_or_else(|| self.place(Gate::And { selector, factor }, depth - 1, holders));
                *self.own_products.entry([selector, factor]).or_insert(product)
            }
        };
        factors.iter().map(and).collect()
    }

    /// The selector AND one factor.
    pub fn and(&mut self, selector: Wire, factor: Wire) -> Wire {
        self.and_each(selector, &[factor])[0]
    }

    /// By wire: whether some output depends on it.
    fn needed_by(&self, outputs: &[Wire]) -> Vec<bool> {
        let mut needed = vec![false; self.gates.len()];
        outputs.iter().for_each(|wire| needed[wire.0] = true);
        for (wire, placed) in self.gates.iter().enumerate().rev() {
            let sources = match placed.gate {
                Gate::Given => continue,
                Gate::Not(a, _) => [a, a],
                Gate::Xor(a, b) | Gate::And { selector: a, factor: b } => [a, b],
            };
            sources.into_iter().for_each(|source| needed[source.0] |= needed[wire]);
        }
        needed
    }

    /// There are at most 64 `outputs`. Gates that they do not need are left out.
    pub fn finish(self, outputs: Vec<Wire>) -> Circuit {
        assert!(outputs.len() <= 64, "the outputs fit a word");
        let needed = self.needed_by(&outputs);
        let mut layers = Vec::<Layer>::new();
        let mut crossings = BTreeMap::<(usize, usize, Wire), Vec<(Wire, Wire)>>::new();
        for (wire, &Placed { gate, depth, .. }) in self.gates.iter().enumerate().filter(|(wire, _)| needed[*wire]) {
            layers.resize_with(layers.len().max(depth + 1), Layer::default);
            layers[depth].gates.push((Wire(wire), gate));
            let Gate::And { selector, factor } = gate else { continue };
            let crosses =
                |&side: &usize| self.gates[selector.0].holders[side] && self.gates[factor.0].holders[1 - side];
            for chooser in (0..2).filter(crosses) {
                crossings.entry((depth, chooser, selector)).or_default().push((factor, Wire(wire)));
            }
        }
        for ((depth, chooser, selector), products) in crossings {
            assert!(products.len() <= 128, "a key has a bit for each product");
            layers[depth].crossings[chooser].push(Crossing { selector, products });
        }
        Circuit { wires: self.gates.len(), inputs: self.inputs, layers, outputs }
    }
}

impl Circuit {
    /// What the circuit means: its outputs in the clear, for a word of each input, the first party's first.
    pub(crate) fn outputs_of<'a>(&self, words: impl Iterator<Item = &'a u64>) -> u64 {
        let mut bits = vec![0; self.wires];
        for (wires, word) in self.inputs.iter().flatten().zip(words) {
            wires.iter().enumerate().for_each(|(place, wire)| bits[wire.0] = word >> place & 1);
        }
        for &(wire, gate) in self.layers.iter().flat_map(|layer| &layer.gates) {
            bits[wire.0] = match gate {
                Gate::Given => continue,
                Gate::Not(a, _) => bits[a.0] ^ 1,
                Gate::Xor(a, b) => bits[a.0] ^ bits[b.0],
                Gate::And { selector, factor } => bits[selector.0] & bits[factor.0],
            };
        }
        self.outputs.iter().rev().fold(0, |word, wire| word << 1 | bits[wire.0])
    }

    /// The exchanges that it takes.
    pub fn depth(&self) -> usize {
        self.layers.len() - 1
    }

    /// What one lane sends, with a bit for making each transfer.
    pub fn lane_bytes(&self) -> usize {
        let crossings = self.layers.iter().flat_map(|layer| layer.crossings.iter().flatten());
        crossings.map(|crossing| 2 + crossing.products.len()).sum::<usize>().div_ceil(8)
    }
}
