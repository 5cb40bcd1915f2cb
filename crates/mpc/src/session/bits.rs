//! Steps on Boolean shares, and between those and numbers.

use base::error::Result;

use super::Session;
use crate::circuit::Variants;
use crate::shares::{BitShares, Shares, Side};

impl Session<'_> {
    /// For each number, a bit that is set if it is negative.
    pub async fn is_negative(&mut self, values: Shares) -> Result<BitShares> {
        let width = values.width;
        let circuit = Variants::new(move |builder| {
            let [a, b] = Side::BOTH.map(|side| builder.input(side, width));
            vec![builder.sign_of_sum(&b, &a)]
        });
        self.evaluate(circuit.for_lanes(values.count()), &[values]).await
    }

    /// The AND of two lists of words, in one exchange.
    pub async fn and(&mut self, left: &BitShares, right: &BitShares) -> Result<BitShares> {
        let width = left.width;
        let circuit = Variants::new(move |builder| {
            let [left, right] = [(); 2].map(|()| {
                let [a, b] = Side::BOTH.map(|side| builder.input(side, width));
                Vec::from_iter(a.into_iter().zip(b).map(|(a, b)| builder.xor(a, b)))
            });
            left.into_iter().zip(right).map(|(left, right)| builder.and([left], right)).collect()
        });
        let inputs = [left, right].map(|bits| Shares { words: bits.words.clone(), width: bits.width });
        self.evaluate(circuit.for_lanes(left.count()), &inputs).await
    }

    /// Each of the `factors`, read as a number without a sign, times one of the `values`. It takes one exchange.
    pub async fn multiply_by_bits(&mut self, factors: &BitShares, values: &Shares) -> Result<Shares> {
        let places = 0..factors.width;
        let choices = places.clone().flat_map(|place| factors.words.iter().map(move |word| (word >> place) as u8 & 1));
        let terms = Shares::concat(places.clone().map(|place| values.clone().shift_up(place).narrow(values.width)));
        let terms = self.keep_if(&Vec::from_iter(choices), &terms, 1).await?;
        let mut products = Shares::zeros(values.count(), values.width);
        places.for_each(|place| products.add_from(&terms, place as usize * values.count()));
        Ok(products)
    }
}
