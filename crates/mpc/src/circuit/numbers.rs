//! Circuits on whole numbers, each of logarithmic depth. The adder is Sklansky's ("Conditional-Sum Addition
//! Logic", 1960).

use super::{Builder, Wire};

/// What some neighbouring places of a sum do with carries.
#[derive(Clone, Copy)]
struct Span {
    makes: Wire,
    passes: Wire,
}

/// Where a list of two or more is cut: after the largest power of two that leaves something.
fn cut(length: usize) -> usize {
    length.next_power_of_two() / 2
}

impl Builder {
    /// The bits of a + b from place `first` up, modulo their common width. One party holds `a`, and the other `b`.
    ///
    /// The adder works on blocks of places. A `block` of n takes 2ⁿ − 1 transfers, which sums with the same
    /// `a` share. So 2 is best for one sum, and 3 for several.
    pub fn add(&mut self, (a, block): (&[Wire], usize), b: &[Wire], first: usize) -> Vec<Wire> {
        let blocks = a[..a.len() - 1].chunks(block).zip(b.chunks(block)).map(|(a, b)| self.block_prefixes(a, b));
        let blocks = Vec::from_iter(blocks);
        let mut carries = if first == 0 { vec![Wire::ZERO] } else { Vec::new() };
        carries.extend(self.prefixes(&blocks, first.saturating_sub(1)).iter().map(|span| span.makes));
        let sum = |((&a, &b), carry): ((&Wire, &Wire), Wire)| self.xor_all([a, b, carry]);
        a[first..].iter().zip(&b[first..]).zip(carries).map(sum).collect()
    }

    /// Whether a + b is negative.
    pub fn sign_of_sum(&mut self, a: (&[Wire], usize), b: &[Wire]) -> Wire {
        self.add(a, b, b.len() - 1)[0]
    }

    fn xor_all(&mut self, wires: impl IntoIterator<Item = Wire>) -> Wire {
        wires.into_iter().fold(Wire::ZERO, |sum, wire| self.xor(sum, wire))
    }

    /// The spans from a block's lowest place to each, in one layer.
    ///
    /// Each is written out as a polynomial in the bits of `a`. Their holder then has each product of those, and the
    /// other party its coefficient.
    fn block_prefixes(&mut self, a: &[Wire], b: &[Wire]) -> Vec<Span> {
        let mut products = vec![Wire::ONE];
        let mut makes = vec![Wire::ZERO];
        let mut passes = vec![Wire::ONE];
        let mut spans = Vec::new();
        for (&a, &b) in a.iter().zip(b) {
            // Both are multiplied by a ⊕ b, and the carry gains a·b.
            let with_a = products.len();
            products.extend(self.and_each(a, &products));
            makes = [self.and_each(b, &makes), makes].concat();
            passes = [self.and_each(b, &passes), passes].concat();
            makes[with_a] = self.xor(makes[with_a], b);
            let [makes, passes] = [&makes, &passes].map(|coefficients| {
                let terms =
                    Vec::from_iter(products.iter().zip(coefficients).map(|(&it, &factor)| self.and(it, factor)));
                self.xor_all(terms)
            });
            spans.push(Span { makes, passes });
        }
        spans
    }

    /// The spans from the lowest place to each place from `first` on, or at least to the last.
    fn prefixes(&mut self, blocks: &[Vec<Span>], first: usize) -> Vec<Span> {
        if let [block] = blocks {
            return block[first.min(block.len() - 1)..].to_vec();
        }
        let (low, high) = blocks.split_at(cut(blocks.len()));
        let mut spans = self.prefixes(low, first);
        let low_places = low.len() * low[0].len();
        let below = spans[spans.len() - 1];
        let above = self.prefixes(high, first.saturating_sub(low_places));
        spans.truncate(low_places.saturating_sub(first));
        // The side with fewer wires gives the selectors.
        let passes = Vec::from_iter(above.iter().map(|span| span.passes));
        let [carried, passed] = match passes[..] {
            [selector] => {
                let both = self.and_each(selector, &[below.makes, below.passes]);
                [vec![both[0]], vec![both[1]]]
            }
            _ => [below.makes, below.passes].map(|selector| self.and_each(selector, &passes)),
        };
        for ((span, carried), passes) in above.into_iter().zip(carried).zip(passed) {
            spans.push(Span { makes: self.xor(span.makes, carried), passes });
        }
        spans
    }

    /// Whether every wire is set.
    pub(crate) fn all(&mut self, wires: &[Wire]) -> Wire {
        if let [wire] = wires {
            return *wire;
        }
        let (low, high) = wires.split_at(cut(wires.len()));
        let (low, high) = (self.all(low), self.all(high));
        self.and(low, high)
    }

    /// So many `fraction` bits that follow the leading one, and above them its place. Zero gives zero.
    pub fn logarithm(&mut self, number: &[Wire], fraction: usize) -> Vec<Wire> {
        let padded = [&vec![Wire::ZERO; fraction][..], number].concat();
        let places = Vec::from_iter(padded.windows(fraction + 1));
        let (_, bits) = self.leading(&places);
        bits
    }

    /// Each place comes with the bits below it. Gives whether any is set, and the logarithm among these places.
    fn leading(&mut self, places: &[&[Wire]]) -> (Wire, Vec<Wire>) {
        if let [[below @ .., place]] = places {
            return (*place, below.to_vec());
        }
        let (low, high) = places.split_at(cut(places.len()));
        let (in_low, low) = self.leading(low);
        let (in_high, mut high) = self.leading(high);
        high.resize(low.len(), Wire::ZERO);
        let mut factors = vec![in_low];
        factors.extend(low.iter().zip(high).map(|(&low, high)| self.xor(low, high)));
        let products = self.and_each(in_high, &factors);
        let mut bits = Vec::from_iter(low.iter().zip(&products[1..]).map(|(&low, &change)| self.xor(low, change)));
        bits.push(in_high);
        let in_one = self.xor(in_low, in_high);
        (self.xor(in_one, products[0]), bits)
    }
}
