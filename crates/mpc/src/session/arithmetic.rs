//! Exact arithmetic on shares, from multiplexers and circuits. No result depends on how a value was split.
//!
//! Products are Gilboa's ("Two Party RSA Key Generation", 1999), and conversion follows Demmler, Schneider and Zohner
//! ("ABY", 2015).

use base::error::Result;

use super::Session;
use crate::circuit::{Builder, Wire};
use crate::engine::Selection;
use crate::shares::{BitShares, Shares, Side};

/// The worths of the bits of a number with a sign.
pub fn signed_worths(bits: u32) -> Vec<i64> {
    (0..bits).map(|bit| if bit + 1 == bits { -1 << bit } else { 1 << bit }).collect()
}

/// The worths of the bits of a number without a sign.
pub fn unsigned_worths(bits: u32) -> Vec<i64> {
    (0..bits).map(|bit| 1 << bit).collect()
}

/// Numbers that one party holds, to multiply shares by.
pub struct Factors {
    /// The party that holds them.
    pub owner: Side,
    /// The other party's list is not read.
    pub values: Vec<i64>,
    /// Only so many of their lowest bits count. Each costs a multiplexer.
    pub width: u32,
}

impl Session<'_> {
    /// For each of some places and widths: the products of the two parties' bits at that place of their `words`.
    async fn cross_bits(&mut self, words: &[u64], places: &[(u32, u32)]) -> Result<Vec<Shares>> {
        let is_first = u64::from(self.side() == Side::First);
        let bits = |place: u32| words.iter().map(move |word| word >> place & 1);
        let values = places.iter().map(|&(place, _)| Vec::from_iter(bits(place).map(|bit| bit * is_first)));
        let values = Vec::from_iter(values);
        let selections = places.iter().zip(&values).map(|(&(place, width), words)| {
            let choices = if is_first == 1 { Vec::new() } else { bits(place).map(|bit| bit as u8).collect() };
            Selection { chooser: Side::Second, choices, words, lanes: 1, width }
        });
        self.multiplex(&Vec::from_iter(selections)).await
    }

    /// Boolean-to-arithmetic conversion: for each word, the sum of the `worths` of its set bits.
    pub async fn b2a(&mut self, bits: &BitShares, worths: &[i64], width: u32) -> Result<Shares> {
        assert_eq!(worths.len(), bits.width as usize, "each bit has a worth");
        // a ⊕ b = a + b − 2ab.
        let counted = || (0..).zip(worths).filter(|&(_, &worth)| worth != 0);
        let places = counted().map(|(place, worth)| (place, width.saturating_sub(worth.trailing_zeros() + 1)));
        let products = self.cross_bits(&bits.words, &Vec::from_iter(places)).await?;
        let mut sums = Shares::zeros(bits.words.len(), width);
        for (products, (place, &worth)) in products.into_iter().zip(counted()) {
            let xors =
                bits.words.iter().zip(products.words).map(|(word, both)| (word >> place & 1).wrapping_sub(both << 1));
            sums.add_own(xors.map(|xor| worth.wrapping_mul(xor as i64)));
        }
        Ok(sums)
    }

    /// Each factor times `lanes` of the `values`.
    pub async fn multiply(&mut self, factors: &Factors, values: &Shares, lanes: usize) -> Result<Shares> {
        let by_bit = |place: u32| Selection {
            chooser: factors.owner,
            choices: factors.values.iter().map(|factor| (factor >> place) as u8 & 1).collect(),
            words: &values.words,
            lanes,
            width: values.width - place,
        };
        let products = self.multiplex(&Vec::from_iter((0..factors.width).map(by_bit))).await?;
        let mut sums = Shares::zeros(values.count(), values.width);
        products.into_iter().zip(0..).for_each(|(products, place)| sums += &products.shift_up(place));
        Ok(sums)
    }

    /// A multiplexer whose bits are shared too: each of the `choices` times `lanes` of the `values`.
    pub(super) async fn keep_if(&mut self, choices: &[u8], values: &Shares, lanes: usize) -> Result<Shares> {
        // For a party's own bit a and share v, (a ⊕ b)·v = a·v + b·(1 − 2a)·v.
        let scaled = |factor: fn(i64) -> i64| {
            let factors = choices.iter().flat_map(|&bit| std::iter::repeat_n(factor(bit.into()), lanes));
            Shares::own(values.words.iter().zip(factors).map(|(&v, by)| by.wrapping_mul(v as i64)), values.width)
        };
        let offered = scaled(|a| 1 - 2 * a);
        let zeros = Shares::zeros(values.count(), values.width);
        let selections = Side::BOTH.map(|chooser| {
            let values = if chooser == self.side() { &zeros } else { &offered };
            Selection::new(chooser, choices.to_vec(), values, 0..choices.len(), lanes)
        });
        let mut sums = scaled(|a| a);
        self.multiplex(&selections).await?.iter().for_each(|terms| sums += terms);
        Ok(sums)
    }

    /// Each value without its lowest `places`, and so much narrower. The carry out of those makes it the exact floor.
    pub async fn truncate(&mut self, values: &Shares, places: u32) -> Result<Shares> {
        let mut builder = Builder::default();
        let [a, b] = Side::BOTH.map(|side| [builder.input(side, places), vec![Wire::ZERO]].concat());
        let carry = builder.sign_of_sum((&b, 2), &a);
        let carries = self.evaluate(&builder.finish(vec![carry]), &[values.clone().narrow(places)]).await?;
        let mut floors = self.b2a(&carries, &[1], values.width - places).await?;
        floors.add_own(values.words.iter().map(|word| (word >> places) as i64));
        Ok(floors)
    }

    /// Cuts values below bit number `places`, where the bit just under the cut is known to be clear. Gives the high
    /// parts, which are so much narrower, and the low ones.
    pub async fn cut(&mut self, values: &Shares, places: u32) -> Result<[Shares; 2]> {
        // With that bit clear in the sum, the shares' low parts carry if either has it set.
        let width = values.width - places;
        let mut highs =
            Shares::own(values.words.iter().map(|word| ((word >> places) + (word >> (places - 1) & 1)) as i64), width);
        highs -= &self.cross_bits(&values.words, &[(places - 1, width)]).await?[0];
        let mut lows = values.clone();
        lows -= &highs.clone().shift_up(places);
        Ok([highs, lows])
    }

    /// The sum of the values' squares, each times one of the first party's `counts`.
    pub async fn sum_of_squares(&mut self, values: &Shares, counts: &Factors) -> Result<Shares> {
        assert_eq!(counts.owner, Side::First);
        // With the first party's share a and the second's b, a square is a² + b·(2a + b).
        let own = Vec::from_iter(values.words.iter().map(|&word| word as i64));
        let terms = values.clone().shift_up(u32::from(self.side() == Side::First)).narrow(values.width);
        let factors = Factors { owner: Side::Second, values: own, width: values.width };
        let rest = self.multiply(&factors, &terms, 1).await?;
        let mut squares = self.multiply(counts, &rest, 1).await?;
        if self.side() == Side::First {
            squares.add_own(
                factors.values.iter().zip(&counts.values).map(|(a, &count)| a.wrapping_mul(*a).wrapping_mul(count)),
            );
        }
        Ok(squares.total())
    }
}
