//! GMW: evaluating a circuit on XOR shares (Goldreich, Micali and Wigderson, "How to Play any Mental Game", 1987).
//!
//! An AND is each party's own product, and two cross terms. A cross term x·y takes a random OT, as in Asharov,
//! Lindell, Schneider and Zohner ("More Efficient Oblivious Transfer and Extensions", 2013, section 5.1). With the
//! keys' bits k₀ and k₁, the chooser sends d = x ⊕ c and the other party e = y ⊕ k₀ ⊕ k₁. The shares are k_c ⊕ x·e and
//! k₀ ⊕ d·(k₀ ⊕ k₁).

use base::error::Result;

use super::planes;
use super::pool::Pool;
use crate::block::Block;
use crate::channel::Link;
use crate::circuit::{Circuit, Crossing, Gate, Layer};
use crate::shares::Shares;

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

impl Pool {
    pub(super) async fn run_circuit(
        &mut self,
        link: &mut Link<'_>,
        circuit: &Circuit,
        inputs: &[Shares],
    ) -> Result<Vec<u64>> {
        let lanes = inputs[0].count();
        let length = lanes.div_ceil(8);
        let mut bytes = vec![0; length.max(1) * circuit.wires];
        let mut wires = Vec::from_iter(bytes.chunks_exact_mut(length.max(1)));
        for (input, own) in inputs.iter().zip(&circuit.inputs[self.side as usize]) {
            own.iter().zip(planes::of(&input.words, own.len())).for_each(|(wire, plane)| add(wires[wire.0], &plane));
        }
        for (depth, layer) in circuit.layers.iter().enumerate() {
            if depth > 0 {
                self.cross(link, layer, length, &mut wires).await?;
            }
            // A wire starts at zero, or with its cross terms.
            for &(wire, gate) in &layer.gates {
                let (earlier, [output, ..]) = wires.split_at_mut(wire.0) else { unreachable!("the wire exists") };
                match gate {
                    Gate::Given => {}
                    Gate::Not(a, flipper) => {
                        let flip = if flipper == self.side { u8::MAX } else { 0 };
                        output.iter_mut().zip(&*earlier[a.0]).for_each(|(output, byte)| *output = byte ^ flip);
                    }
                    Gate::Xor(a, b) => [a, b].into_iter().for_each(|term| add(output, earlier[term.0])),
                    Gate::And { selector, factor } => add_product(output, earlier[selector.0], earlier[factor.0]),
                }
            }
        }
        let outputs = Vec::from_iter(circuit.outputs.iter().map(|wire| &wires[wire.0][..]));
        Ok(planes::numbers(&outputs, lanes))
    }

    /// Adds the cross terms to the wires of a layer's ANDs. A plane has `length` bytes.
    async fn cross(
        &mut self,
        link: &mut Link<'_>,
        layer: &Layer,
        length: usize,
        wires: &mut [&mut [u8]],
    ) -> Result<()> {
        let [chosen, offered] = [self.side, self.side.other()].map(|chooser| &layer.crossings[chooser as usize]);
        let mut message = Vec::new();
        // For each product that this party offers: k₀ ⊕ k₁.
        let mut differences = Vec::new();
        for Crossing { products, .. } in offered {
            let [mut zeros, mut ones] = [(); 2].map(|()| vec![Plane::new(); products.len()]);
            self.sending.take(link, 8 * length, |keys| {
                planes::append(keys[0], &mut zeros);
                planes::append(keys[1], &mut ones);
            })?;
            for ((&(factor, product), zero), difference) in products.iter().zip(zeros).zip(&mut ones) {
                add(difference, &zero);
                add(wires[product.0], &zero);
                message.extend(xor(wires[factor.0], difference));
            }
            differences.push(ones);
        }
        for Crossing { selector, products } in chosen {
            let mut choices = [Plane::new()];
            let mut pads = vec![Plane::new(); products.len()];
            let keep = |random: &[u8], keys: &[Block]| {
                planes::append(random, &mut choices);
                planes::append(keys, &mut pads);
            };
            self.choosing.take(link, 8 * length, keep).await?;
            products.iter().zip(pads).for_each(|(&(_, product), pad)| add(wires[product.0], &pad));
            message.extend(xor(wires[selector.0], &choices[0]));
        }
        let planes_due = chosen.iter().map(|crossing| crossing.products.len()).sum::<usize>() + offered.len();
        let reply = self.exchange(link, message, planes_due * length).await?;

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
}
