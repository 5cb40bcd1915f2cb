//! Dropping the lowest bits of a product's results, exactly. Their noise goes with those.

use crate::noisy::NoisyShares;
use base::error::Result;

use super::Session;
use crate::circuit::{Builder, Circuit, Variants, Wire};
use crate::cost::Cost;
use crate::shares::{BitShares, Shares, Side, low_bits};

/// Divides results by a power of two, and rounds down. Their highest bit is clear.
pub struct Truncation {
    /// Gives the carry out of the bits that are dropped, and that out of the highest.
    carries: Variants,
    /// The bits that are dropped, with the spare one, and those that are kept.
    dropped: u32,
    kept: u32,
    width: u32,
}

impl Truncation {
    /// It drops so many `places` of results that have so many `bits`, and gives shares of this `width`.
    pub fn new(bits: u32, places: u32, width: u32) -> Self {
        let dropped = places + 1;
        let define = move |builder: &mut Builder| -> Vec<Wire> {
            let [(a, a_top), (b, b_top)] =
                Side::BOTH.map(|side| (builder.input(side, dropped + 1), builder.input(side, 1)[0]));
            let [a_clear, b_clear] = [a_top, b_top].map(|top| builder.not(top));
            let both_clear = builder.and([a_clear], b_clear);
            vec![builder.sign_of_sum(&b, &a), builder.not(both_clear)]
        };
        Self { carries: Variants::new(define), dropped, kept: bits - places, width }
    }

    fn worths(&self) -> [i64; 2] {
        [1, -1 << self.kept]
    }

    /// For each of about so many results.
    pub fn cost(&self, count: usize) -> Cost {
        self.carries.for_lanes(count).cost() + Cost::b2a(&self.worths(), self.width)
    }
}

impl Session<'_> {
    /// A circuit's outputs for each of some results. It reads one bit more than they have. That lowest bit must decide no output.
    pub async fn evaluate_results(&mut self, circuit: &Circuit, results: &NoisyShares) -> Result<BitShares> {
        let inputs = results.with_spare_bit(self.side());
        self.evaluate(circuit, &[inputs]).await
    }

    /// Exact shares of some `results` after a `truncation`.
    pub async fn truncate(&mut self, truncation: &Truncation, results: &NoisyShares) -> Result<Shares> {
        let Truncation { dropped, kept, width, .. } = *truncation;
        let words = results.with_spare_bit(self.side()).words;
        let bits = |first: u32, count: u32, width: u32| Shares {
            words: words.iter().map(|word| word >> first & low_bits(count)).collect(),
            width,
        };
        let inputs = [bits(0, dropped, dropped + 1), bits(dropped + kept - 1, 1, 1)];
        let carries = self.evaluate(truncation.carries.for_lanes(words.len()), &inputs).await?;
        let mut quotients = self.b2a(&carries, &truncation.worths(), width).await?;
        quotients += &bits(dropped, kept, width);
        Ok(quotients)
    }
}
