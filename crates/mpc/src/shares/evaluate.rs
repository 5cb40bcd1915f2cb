//! Evaluating a circuit on XOR shares, as Goldreich, Micali and Wigderson do ("How to Play any Mental Game", 1987).
//!
//! An AND is each party's own product, and two cross terms. A cross term x·y takes a random transfer, as in Asharov,
//! Lindell, Schneider and Zohner ("More Efficient Oblivious Transfer and Extensions", 2013, section 5.1). With the
//! keys' bits k₀ and k₁, the chooser sends d = x ⊕ c and the other party e = y ⊕ k₀ ⊕ k₁. The shares are k_c ⊕ x·e and
//! k₀ ⊕ d·(k₀ ⊕ k₁).

use base::error::Result;

use super::gates::{Circuit, Crossing, Gate, Layer};
use super::{BitShares, Pair, Share, planes};
use crate::Block;

type Plane = Vec<u8>;

fn xor<'a>(a: &'a [u8], b: &'a [u8]) -> impl Iterator<Item = u8> {
    a.iter().zip(b).map(|(a, b)| a ^ b)
}

fn add(sum: &mut [u8], plane: &[u8]) {
    sum.iter_mut().zip(plane).for_each(|(sum, byte)| *sum ^= byte);
}

fn add_product(sum: &mut [u8], a: &[u8], b: &[u8]) {
    sum.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum ^= a & b);
}

impl Pair<'_> {
    /// The circuit's outputs in each of so many `lanes`. `inputs` are this party's, each with a word for every lane.
    pub async fn evaluate(&mut self, circuit: &Circuit, lanes: usize, inputs: &[Vec<Share>]) -> Result<Vec<BitShares>> {
        let (side, length) = (self.side(), lanes.div_ceil(8));
        let own_inputs = &circuit.inputs[side as usize];
        assert!(inputs.len() == own_inputs.len() && inputs.iter().all(|input| input.len() == lanes), "the inputs fit");
        let mut bytes = vec![0; length.max(1) * circuit.wires];
        let mut wires = Vec::from_iter(bytes.chunks_exact_mut(length.max(1)));
        for (input, own_wires) in inputs.iter().zip(own_inputs) {
            let words = Vec::from_iter(input.iter().map(|share| share.0));
            own_wires
                .iter()
                .zip(planes::of(&words, own_wires.len()))
                .for_each(|(wire, plane)| add(wires[wire.0], &plane));
        }
        for (depth, layer) in circuit.layers.iter().enumerate() {
            if depth > 0 {
                self.cross(layer, length, &mut wires).await?;
            }
            // A wire starts at zero, or with its cross terms.
            for &(wire, gate) in &layer.gates {
                let (earlier, [output, ..]) = wires.split_at_mut(wire.0) else { unreachable!("the wire exists") };
                match gate {
                    Gate::Given => {}
                    Gate::Not(a, flipper) => {
                        let flip = if flipper == side { u8::MAX } else { 0 };
                        output.iter_mut().zip(&*earlier[a.0]).for_each(|(output, byte)| *output = byte ^ flip);
                    }
                    Gate::Xor(a, b) => [a, b].into_iter().for_each(|term| add(output, earlier[term.0])),
                    Gate::And { selector, factor } => add_product(output, earlier[selector.0], earlier[factor.0]),
                }
            }
        }
        let outputs = Vec::from_iter(circuit.outputs.iter().map(|wire| &wires[wire.0][..]));
        Ok(planes::numbers(&outputs, lanes).into_iter().map(BitShares).collect())
    }

    /// Adds the cross terms to the wires of a layer's ANDs. A plane has `length` bytes.
    async fn cross(&mut self, layer: &Layer, length: usize, wires: &mut [&mut [u8]]) -> Result<()> {
        let [chosen, offered] = [self.side(), self.side().other()].map(|chooser| &layer.crossings[chooser as usize]);
        let (mut message, mut differences) = (Vec::new(), Vec::new());
        for crossing in offered {
            differences.push(self.offer_factors(crossing, length, wires, &mut message)?);
        }
        for crossing in chosen {
            self.choose_by_selector(crossing, length, wires, &mut message).await?;
        }
        let planes_due = chosen.iter().map(|crossing| crossing.products.len()).sum::<usize>() + offered.len();
        let reply = self.exchange(message, planes_due * length).await?;

        let mut reply = reply.chunks_exact(length.max(1));
        for Crossing { selector, products } in chosen {
            for (&(_, product), padded) in products.iter().zip(&mut reply) {
                let [sum, selector] = wires.get_disjoint_mut([product.0, selector.0]).expect("they are two wires");
                add_product(sum, selector, padded);
            }
        }
        for ((crossing, differences), flips) in offered.iter().zip(differences).zip(reply) {
            for (&(_, product), difference) in crossing.products.iter().zip(differences) {
                add_product(wires[product.0], flips, &difference);
            }
        }
        Ok(())
    }

    /// Gives k₀ ⊕ k₁ for each product.
    fn offer_factors(
        &mut self,
        Crossing { products, .. }: &Crossing,
        length: usize,
        wires: &mut [&mut [u8]],
        message: &mut Vec<u8>,
    ) -> Result<Vec<Plane>> {
        let [mut zeros, mut differences] = [(); 2].map(|()| vec![Plane::new(); products.len()]);
        self.supply.sending.take(self.link, 8 * length, |_, keys| {
            planes::append(keys[0], &mut zeros);
            planes::append(keys[1], &mut differences);
        })?;
        for ((&(factor, product), zero), difference) in products.iter().zip(zeros).zip(&mut differences) {
            add(difference, &zero);
            add(wires[product.0], &zero);
            message.extend(xor(wires[factor.0], difference));
        }
        Ok(differences)
    }

    async fn choose_by_selector(
        &mut self,
        Crossing { selector, products }: &Crossing,
        length: usize,
        wires: &mut [&mut [u8]],
        message: &mut Vec<u8>,
    ) -> Result<()> {
        let (mut choices, mut pads) = ([Plane::new()], vec![Plane::new(); products.len()]);
        let keep = |_, random: &[u8], keys: &[Block]| {
            planes::append(random, &mut choices);
            planes::append(keys, &mut pads);
        };
        self.supply.choosing.take(self.link, 8 * length, keep).await?;
        products.iter().zip(pads).for_each(|(&(_, product), pad)| add(wires[product.0], &pad));
        message.extend(xor(wires[selector.0], &choices[0]));
        Ok(())
    }
}
