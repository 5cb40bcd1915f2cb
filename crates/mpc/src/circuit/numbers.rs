//! Circuits on whole numbers, each of logarithmic depth. The adder is Sklansky's ("Conditional-Sum Addition
//! Logic", 1960), in any radix.

use std::ops::Range;

use super::{Builder, Wire};

/// What some neighbouring places of a sum do with carries.
#[derive(Clone, Copy)]
struct Span {
    makes: Wire,
    passes: Wire,
}

/// An adder's first layer joins at least so many places, since it does so for fewer OTs than later ones.
const LEAST_BLOCK: usize = 3;

/// The fewest parts that each of so many `layers` must join, for so many places.
fn radix(places: usize, layers: u32) -> usize {
    (1..).find(|count: &usize| count.pow(layers) >= places).expect("some count is enough")
}

/// Cuts so many places into `count` nearly equal parts.
fn cut(places: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |part| (part * places).div_ceil(count)..((part + 1) * places).div_ceil(count))
}

/// What the last of so many `layers` joins.
fn parts(places: usize, layers: u32) -> impl Iterator<Item = Range<usize>> {
    cut(places, radix(places, layers))
}

impl Builder {
    /// The fewest layers that join so many places.
    fn layers_for(&self, places: usize) -> u32 {
        (1..).find(|&layers| self.fan_in.pow(layers) >= places).expect("some number is enough")
    }

    /// The bits of a + b from place `first` up, modulo their common width. One party holds `a`, and the other `b`. Sums
    /// with the same `b` share its OTs.
    pub fn add(&mut self, a: &[Wire], b: &[Wire], first: usize) -> Vec<Wire> {
        let passes = Vec::from_iter(a.iter().zip(b).map(|(&a, &b)| self.xor(a, b)));
        let below_top = a.len() - 1;
        let block = radix(below_top, self.layers_for(below_top)).max(LEAST_BLOCK);
        let blocks =
            cut(below_top, below_top.div_ceil(block)).map(|block| self.block_spans(&a[block.clone()], &passes[block]));
        let blocks = Vec::from_iter(blocks);
        let spans = self.spans(&blocks, first.saturating_sub(1), self.layers_for(blocks.len()));
        let carry = |place: usize| place.checked_sub(1).map_or(Wire::ZERO, |below| spans[below].makes);
        (first..a.len()).map(|place| self.xor(passes[place], carry(place))).collect()
    }

    /// Whether a + b is negative.
    pub fn sign_of_sum(&mut self, a: &[Wire], b: &[Wire]) -> Wire {
        self.add(a, b, b.len() - 1)[0]
    }

    /// The spans from the lowest place of some `blocks` to each. Only those from `first` on, and the last, are worked out.
    fn spans(&mut self, blocks: &[Vec<Span>], first: usize, layers: u32) -> Vec<Span> {
        if blocks.len() <= 1 {
            return blocks.concat();
        }
        let places: usize = blocks.iter().map(Vec::len).sum();
        let mut all = Vec::new();
        let mut below = Vec::new();
        for part in parts(blocks.len(), layers) {
            let first_within = first.saturating_sub(all.len());
            let within = self.spans(&blocks[part], first_within, layers - 1);
            for &span in &within {
                let is_wanted = all.len() >= first || all.len() + 1 == places;
                all.push(if is_wanted { self.joined(&below, span, first_within + 1 >= within.len()) } else { span });
            }
            below.extend(within.last());
        }
        all
    }

    /// Those within one block, in one layer. A carry is the bit of `a` at the highest place that does not pass one on.
    fn block_spans(&mut self, a: &[Wire], passes: &[Wire]) -> Vec<Span> {
        let lower = |place: usize| place.checked_sub(1).map_or(Wire::ZERO, |below| a[below]);
        let changes = Vec::from_iter((0..a.len()).map(|place| self.xor(a[place], lower(place))));
        let span = |top: usize| {
            let mut makes = a[top];
            for place in 0..=top {
                let change = self.and(passes[place..=top].iter().copied(), changes[place]);
                makes = self.xor(makes, change);
            }
            Span { makes, passes: self.and(passes[..=top].iter().copied(), self.one_beside(a[0])) }
        };
        (0..a.len()).map(span).collect()
    }

    /// The span of the parts `below` and then `top`. Unless it `is_alone`, the other spans of its part are joined to the
    /// same ones, so those give the selectors.
    fn joined(&mut self, below: &[Span], top: Span, is_alone: bool) -> Span {
        let Some(lowest) = below.first() else { return top };
        let through = |builder: &mut Self, source: Wire, between: &[Span]| {
            let [selector, factor] = if is_alone { [top.passes, source] } else { [source, top.passes] };
            builder.and(between.iter().map(|span| span.passes).chain([selector]), factor)
        };
        let mut makes = top.makes;
        for (part, span) in below.iter().enumerate() {
            let carried = through(self, span.makes, &below[part + 1..]);
            makes = self.xor(makes, carried);
        }
        Span { makes, passes: through(self, lowest.passes, &below[1..]) }
    }

    /// Whether every wire is set.
    pub(crate) fn all(&mut self, wires: &[Wire]) -> Wire {
        if let [wire] = wires {
            return *wire;
        }
        let parts = Vec::from_iter(parts(wires.len(), self.layers_for(wires.len())).map(|part| self.all(&wires[part])));
        self.and(parts[1..].iter().copied(), parts[0])
    }

    /// The width of the [`logarithm`](Self::logarithm) of a number of two or more `bits`.
    pub fn logarithm_width(bits: u32, fraction: u32) -> u32 {
        fraction + (bits - 1).ilog2() + 1
    }

    /// So many `fraction` bits that follow the leading one, and above them its place. Zero gives zero.
    pub fn logarithm(&mut self, number: &[Wire], fraction: u32) -> Vec<Wire> {
        let padded = [&vec![Wire::ZERO; fraction as usize][..], number].concat();
        let place_bits = Self::logarithm_width(number.len().max(2) as u32, 0);
        let if_leading = |(place, window): (usize, &[Wire])| {
            let mut bits = window[..fraction as usize].to_vec();
            bits.extend((0..place_bits).map(|bit| if place >> bit & 1 == 1 { Wire::ONES[0] } else { Wire::ZERO }));
            (self.not(number[place]), bits)
        };
        let places = Vec::from_iter(padded.windows(fraction as usize + 1).enumerate().map(if_leading));
        self.highest(&places, self.layers_for(places.len())).1
    }

    /// A number in floating point: so many `fraction` bits, and above them an exponent. The smallest numbers are kept as they
    /// are, with the exponent zero, and one that is too large has every bit set. So the order of numbers is kept.
    pub fn float(&mut self, number: &[Wire], fraction: u32, exponent_bits: u32) -> Vec<Wire> {
        let fraction = fraction as usize;
        let with_exponent = |first: usize, exponent: usize| {
            let exponent =
                (0..exponent_bits).map(|bit| if exponent >> bit & 1 == 1 { Wire::ONES[0] } else { Wire::ZERO });
            Vec::from_iter(number[first..][..fraction].iter().copied().chain(exponent))
        };
        let mut places = vec![(Wire::ZERO, with_exponent(0, 0))];
        for exponent in 1..1 << exponent_bits {
            places.push((self.not(number[fraction + exponent - 1]), with_exponent(exponent - 1, exponent)));
        }
        let above = Vec::from_iter(number[fraction + places.len() - 1..].iter().map(|&bit| self.not(bit)));
        places.push((self.all(&above), vec![Wire::ONES[0]; fraction + exponent_bits as usize]));
        self.highest(&places, self.layers_for(places.len())).1
    }

    /// Each place says whether it is clear, and has some bits. Gives whether all are clear, and the bits of the highest
    /// that is not, or else of the lowest.
    fn highest(&mut self, places: &[(Wire, Vec<Wire>)], layers: u32) -> (Wire, Vec<Wire>) {
        if let [place] = places {
            return place.clone();
        }
        let (clear, options): (Vec<Wire>, Vec<Vec<Wire>>) =
            parts(places.len(), layers).map(|part| self.highest(&places[part], layers - 1)).unzip();
        // Where a part and all above it are clear, the part below takes its place.
        let mut bits = options[options.len() - 1].clone();
        for part in 1..options.len() {
            for (bit, (&own, &lower)) in bits.iter_mut().zip(options[part].iter().zip(&options[part - 1])) {
                let difference = self.xor(own, lower);
                let change = self.and(clear[part..].iter().copied(), difference);
                *bit = self.xor(*bit, change);
            }
        }
        (self.and(clear[1..].iter().copied(), clear[0]), bits)
    }
}
