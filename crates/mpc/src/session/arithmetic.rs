//! Exact arithmetic on shares, from multiplexers. No result depends on how a value was split.
//!
//! Products are Gilboa's ("Two Party RSA Key Generation", 1999), and conversion follows Demmler, Schneider and Zohner
//! ("ABY", 2015).

use crate::cost::b2a_widths;
use base::error::Result;

use super::Session;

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

impl Factors {
    /// By bit: its products with `lanes` of the `values` for each factor. Each is narrower by its place.
    pub(super) fn selections<'a>(&'a self, values: &'a Shares, lanes: usize) -> impl Iterator<Item = Selection<'a>> {
        (0..self.width).map(move |place| Selection {
            chooser: self.owner,
            is_shared: false,
            choices: self.values.iter().map(|factor| (factor >> place) as u8 & 1).collect(),
            words: &values.words,
            lanes,
            width: values.width - place,
        })
    }
}

impl Session<'_> {
    /// Boolean-to-arithmetic conversion: for each word, the sum of the `worths` of its set bits.
    pub async fn b2a(&mut self, bits: &BitShares, worths: &[i64], width: u32) -> Result<Shares> {
        assert_eq!(worths.len(), bits.width as usize, "each bit has a worth");
        // a ⊕ b = a + b − 2ab. The second party offers, since the first sends more in other steps.
        let is_second = u64::from(self.side() == Side::Second);
        let own = |place: usize| bits.words.iter().map(move |word| word >> place & 1);
        let offered = Vec::from_iter(
            b2a_widths(worths, width).map(|(place, _)| Vec::from_iter(own(place).map(|bit| bit * is_second))),
        );
        let selections = b2a_widths(worths, width).zip(&offered).map(|((place, width), words)| {
            let choices = if is_second == 1 { Vec::new() } else { own(place).map(|bit| bit as u8).collect() };
            Selection { chooser: Side::First, is_shared: false, choices, words, lanes: 1, width }
        });
        let products = self.multiplex(&Vec::from_iter(selections)).await?;
        let mut sums = Shares::zeros(bits.words.len(), width);
        for (products, (place, _)) in products.into_iter().zip(b2a_widths(worths, width)) {
            let xors = own(place).zip(products.words).map(|(bit, both)| bit.wrapping_sub(both << 1));
            sums.add_own(xors.map(|xor| worths[place].wrapping_mul(xor as i64)));
        }
        Ok(sums)
    }

    /// Each factor times `lanes` of the `values`.
    pub async fn multiply(&mut self, factors: &Factors, values: &Shares, lanes: usize) -> Result<Shares> {
        let products = self.multiplex(&Vec::from_iter(factors.selections(values, lanes))).await?;
        let mut sums = Shares::zeros(values.count(), values.width);
        products.into_iter().for_each(|products| sums.add_as_top(products));
        Ok(sums)
    }

    /// A multiplexer whose bits are shared too: each of the `choices` times `lanes` of the `values`.
    pub(super) async fn keep_if(&mut self, choices: &[u8], values: &Shares, lanes: usize) -> Result<Shares> {
        Ok(self
            .multiplex(&[Selection::shared(choices.to_vec(), values, 0..choices.len(), lanes)])
            .await?
            .swap_remove(0))
    }

    /// Each value's square.
    pub async fn squares(&mut self, values: &Shares) -> Result<Shares> {
        // With the first party's share a and the second's b, a square is a² + b·(2a + b).
        let is_first = self.side() == Side::First;
        let own = Vec::from_iter(values.words.iter().map(|&word| word as i64));
        let terms = values.clone().shift_up(is_first.into()).narrow(values.width);
        let factors = Factors { owner: Side::Second, values: own, width: values.width };
        let mut squares = self.multiply(&factors, &terms, 1).await?;
        if is_first {
            squares.add_own(factors.values.iter().map(|a| a.wrapping_mul(*a)));
        }
        Ok(squares)
    }

    /// The sum of the values' squares, each times one of the `counts`.
    pub async fn sum_of_squares(&mut self, values: &Shares, counts: &Factors) -> Result<Shares> {
        let squares = self.squares(values).await?;
        Ok(self.multiply(counts, &squares, 1).await?.total())
    }
}
