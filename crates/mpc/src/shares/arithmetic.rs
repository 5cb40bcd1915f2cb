//! Exact arithmetic on shares, built from `select` and circuits. No result depends on how a value was split.

use std::borrow::Cow;

use base::error::Result;

use super::{BitShares, Builder, Pair, Selection, Share, Side, Wire};

/// The worths of the bits of a number with a sign.
pub fn signed_worths(bits: u32) -> impl Iterator<Item = i64> {
    (0..bits).map(move |bit| if bit + 1 == bits { -1 << bit } else { 1 << bit })
}

pub fn unsigned_worths(bits: u32) -> impl Iterator<Item = i64> {
    (0..bits).map(|bit| 1 << bit)
}

fn add_to(sums: &mut [Share], terms: Vec<Share>, factor: i64) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term * factor);
}

impl Pair<'_> {
    /// A selection for the product of two numbers that each party holds one of. The worker's is 0 or 1.
    fn crosswise(&self, own: impl Iterator<Item = i64>, bits: u32) -> Selection<'static> {
        let (choices, values) = match self.side() {
            Side::Coordinator => (Vec::new(), own.map(Share::own).collect()),
            Side::Worker => own.map(|bit| (bit as u8, Share::ZERO)).unzip(),
        };
        Selection { chooser: Side::Worker, choices, values: Cow::Owned(values), lanes: 1, bits }
    }

    /// For each word, the sum of the `worths` of its set bits, modulo 2^`bits`.
    pub async fn widen(&mut self, words: &[BitShares], worths: &[i64], bits: u32) -> Result<Vec<Share>> {
        // a ⊕ b = a + b − 2ab.
        let own = |place: usize| words.iter().map(move |word| (word.0 >> place & 1) as i64);
        let counted = || worths.iter().copied().enumerate().filter(|&(_, worth)| worth != 0);
        let product =
            |(place, worth): (usize, i64)| self.crosswise(own(place), bits.saturating_sub(worth.trailing_zeros() + 1));
        let products = self.select(&Vec::from_iter(counted().map(product))).await?;
        let mut sums = vec![Share::ZERO; words.len()];
        for (products, (place, worth)) in products.into_iter().zip(counted()) {
            for (sum, (bit, product)) in sums.iter_mut().zip(own(place).zip(products)) {
                *sum += (Share::own(bit) - (product << 1)) * worth;
            }
        }
        Ok(sums)
    }

    /// The `owner`'s factors, each times `lanes` values, modulo 2^`bits`. The other party's `factors` are not read.
    pub async fn multiply(
        &mut self,
        (owner, factors): (Side, &[i64]),
        values: &[Share],
        lanes: usize,
        bits: u32,
    ) -> Result<Vec<Share>> {
        self.multiply_by_bits((owner, factors, bits), values, lanes, bits).await
    }

    /// The same, by the lowest `places` of each factor.
    async fn multiply_by_bits(
        &mut self,
        (owner, factors, places): (Side, &[i64], u32),
        values: &[Share],
        lanes: usize,
        bits: u32,
    ) -> Result<Vec<Share>> {
        let by_bit = |place: u32| Selection {
            chooser: owner,
            choices: factors.iter().map(|factor| (factor >> place) as u8 & 1).collect(),
            values: values.into(),
            lanes,
            bits: bits - place,
        };
        let (products, mut sums) =
            (self.select(&Vec::from_iter((0..places).map(by_bit))).await?, vec![Share::ZERO; values.len()]);
        products.into_iter().enumerate().for_each(|(place, products)| add_to(&mut sums, products, 1 << place));
        Ok(sums)
    }

    /// The lowest bit of each word, times `lanes` values.
    pub(super) async fn keep_if(
        &mut self,
        words: &[BitShares],
        values: &[Share],
        lanes: usize,
        bits: u32,
    ) -> Result<Vec<Share>> {
        // For a party's own bit a and share v, (a ⊕ b)·v = a·v + b·(1 − 2a)·v.
        let choices = Vec::from_iter(words.iter().map(|word| word.0 as u8 & 1));
        let own = || choices.iter().flat_map(|&bit| std::iter::repeat_n(i64::from(bit), lanes)).zip(values);
        let selection = |chooser: Side| {
            let values = match chooser == self.side() {
                true => vec![Share::ZERO; values.len()],
                false => own().map(|(bit, &value)| value * (1 - 2 * bit)).collect(),
            };
            Selection { chooser, choices: choices.clone(), values: values.into(), lanes, bits }
        };
        let mut sums = Vec::from_iter(own().map(|(bit, &value)| value * bit));
        self.select(&Side::BOTH.map(selection)).await?.into_iter().for_each(|terms| add_to(&mut sums, terms, 1));
        Ok(sums)
    }

    /// Each value without its lowest `places`, modulo 2^`bits`. It takes the carry out of those, so it is the exact
    /// floor.
    pub async fn shift_down(&mut self, values: Vec<Share>, places: u32, bits: u32) -> Result<Vec<Share>> {
        let mut builder = Builder::new();
        let [a, b] = Side::BOTH.map(|side| [builder.input(side, places), vec![Wire::ZERO]].concat());
        let carry = builder.sign_of_sum((&b, 2), &a);
        let carries = self.evaluate(&builder.finish(vec![carry]), values.len(), std::slice::from_ref(&values)).await?;
        let carries = self.widen(&carries, &[1], bits).await?;
        Ok(values.into_iter().zip(carries).map(|(value, carry)| Share(value.0 >> places) + carry).collect())
    }

    /// Cuts values modulo 2^`bits` below bit number `places`, where the bit just under the cut is known to be clear.
    /// Gives the high parts, and the low ones modulo 2^`bits`.
    pub async fn cut(&mut self, values: &[Share], places: u32, bits: u32) -> Result<[Vec<Share>; 2]> {
        // With that bit clear in the sum, the shares' low parts carry if either has it set.
        let tops = || values.iter().map(|value| (value.0 >> (places - 1) & 1) as i64);
        let both_set = self.select(&[self.crosswise(tops(), bits - places)]).await?.remove(0);
        let parts = |((&value, top), both): ((&Share, i64), Share)| {
            let high = Share(value.0 >> places) + Share::own(top) - both;
            (high, value - (high << places))
        };
        let (highs, lows) = values.iter().zip(tops()).zip(both_set).map(parts).unzip();
        Ok([highs, lows])
    }

    /// Each value times the coordinator's count for it, which has so many `places`, modulo 2^`bits`. The worker's list
    /// is not read.
    pub async fn times_counts(
        &mut self,
        (counts, places): (&[u8], u32),
        values: &[Share],
        bits: u32,
    ) -> Result<Vec<Share>> {
        let factors = Vec::from_iter(counts.iter().map(|&count| i64::from(count)));
        self.multiply_by_bits((Side::Coordinator, &factors, places), values, 1, bits).await
    }

    /// The sum of the values' squares, each times its count as in [`Self::times_counts`], modulo 2⁶⁴.
    pub async fn sum_of_squares(&mut self, values: &[Share], (counts, places): (&[u8], u32)) -> Result<Share> {
        // With the coordinator's share a and the worker's b, a square is a² + b·(2a + b).
        let own = Vec::from_iter(values.iter().map(|value| value.0 as i64));
        let (squares, terms): (Share, Vec<Share>) = match self.side() {
            Side::Coordinator => {
                let squares = own.iter().zip(counts).map(|(&a, &count)| Share::own(a) * a * count.into());
                (squares.sum(), values.iter().map(|&a| a << 1).collect())
            }
            Side::Worker => (Share::ZERO, values.to_vec()),
        };
        let rest = self.multiply((Side::Worker, &own), &terms, 1, 64).await?;
        Ok(squares + self.times_counts((counts, places), &rest, 64).await?.into_iter().sum())
    }
}
