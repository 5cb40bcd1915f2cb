//! Steps on Boolean shares, and between those and numbers.

use crate::channel::Message;
use crate::engine::Selection;
use crate::random::SecretRandom;
use base::error::Result;

use super::Session;
use crate::circuit::Variants;
use crate::shares::{BitShares, Shares, Side};

/// Some records that the second party holds, each of so many `words`, and the first party's bit for each.
pub struct Records<'a> {
    /// Only the first party's are read.
    pub choices: &'a [u8],
    /// The first party gives as many zeros.
    pub records: Vec<u64>,
    /// At least one.
    pub words: usize,
}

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

    /// The same for bits that are to be a multiplexer's shared choices.
    pub async fn and_choices(&mut self, left: &[u8], right: &[u8]) -> Result<Vec<u8>> {
        let [left, right] = [left, right].map(|bits| BitShares::own(bits.iter().map(|&bit| bit.into()), 1));
        Ok(self.and(&left, &right).await?.words.into_iter().map(|word| word as u8 & 1).collect())
    }

    /// XOR shares of each record, or of zeros where its bit is clear. The second party's shares are fresh masks, and the first gets
    /// its own by one oblivious transfer for each record.
    pub async fn keep_records(&mut self, lists: &[Records<'_>]) -> Result<Vec<Vec<u64>>> {
        let mut random = SecretRandom::new()?;
        let is_first = self.side() == Side::First;
        let draw =
            |list: &Records<'_>| if is_first { vec![0; list.records.len()] } else { random.words(list.records.len()) };
        let mut shares = Vec::from_iter(lists.iter().map(draw));
        let differences = Vec::from_iter(lists.iter().zip(&shares).map(|(list, masks)| {
            let words = list.records.iter().zip(masks).map(|(word, &mask)| (word ^ mask).wrapping_sub(mask));
            Shares { words: words.collect(), width: u64::BITS }
        }));
        let selections = lists.iter().zip(&differences).map(|(list, values)| {
            Selection::new(Side::First, list.choices.into(), values, 0..values.count() / list.words, list.words)
        });
        for (shares, mut chosen) in shares.iter_mut().zip(self.multiplex(&Vec::from_iter(selections)).await?) {
            if !is_first {
                chosen.add_own(shares.iter().map(|&mask| mask as i64));
                self.link.send_now(Message::Padded(chosen.words.into_iter().flat_map(u64::to_le_bytes).collect()))?;
                continue;
            }
            let theirs = self.link.receive_padded().await?;
            if theirs.len() != size_of_val(&shares[..]) {
                return Err(self.link.unexpected("its share of each record"));
            }
            chosen.add_own(theirs.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word)));
            *shares = chosen.words;
        }
        Ok(shares)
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
