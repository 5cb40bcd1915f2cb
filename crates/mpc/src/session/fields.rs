//! Taking numbers out of a product's results, which have noise below them and may have several side by side.
//!
//! Where a bit of a sum is known to be clear, the shares' lower parts carry past it if either has it set. So a cut just
//! above such a bit takes one OT, and no circuit.

use std::ops::Range;

use base::error::Result;

use super::{Factors, Session};
use crate::cost::Cost;
use crate::engine::Selection;
use crate::noisy::NoisyShares;
use crate::shares::{Shares, Side};

/// The numbers in some `bits` of each result. The bit below those is clear, if there is one. So is the highest of them,
/// if the numbers are wanted in a greater `width`.
pub struct Field<'a> {
    /// The results.
    pub values: &'a NoisyShares,
    /// From the lowest of a result.
    pub bits: Range<u32>,
    /// Of the shares that it gives.
    pub width: u32,
    /// The first party's. Each multiplies an equal part of the numbers.
    pub factors: Option<(&'a Factors, usize)>,
}

/// Each cut of a field: its place in a result, and the place of what its carry is worth.
fn cuts(bits: &Range<u32>, width: u32) -> impl Iterator<Item = (u32, u32)> + use<> {
    let length = bits.end - bits.start;
    [(bits.start, 0), (bits.end, length)].into_iter().take(1 + usize::from(width > length))
}

/// A field in the making.
struct Terms {
    /// As if the parties never both had the bit below a cut set.
    own: Shares,
    /// By cut: this party's bit below it, and at the first party that times the factor.
    carries: Vec<(Vec<u8>, Shares)>,
}

impl Field<'_> {
    /// What [`Session::fields`] costs for each number. A factor's OTs are left out.
    pub fn cost(bits: Range<u32>, width: u32, factor_width: u32) -> Cost {
        let carries = cuts(&bits, width).map(|(_, worth)| Cost::exchange(1, width - worth));
        carries.fold(Cost::exchange(0, (0..factor_width).map(|place| width - place).sum()), Cost::beside)
    }

    fn terms(&self, side: Side) -> Terms {
        let NoisyShares { shares, scale } = self.values;
        let is_first = i64::from(side == Side::First);
        let words = || shares.words.iter().map(|word| word.wrapping_add(scale.offset() * is_first as u64));
        let factor =
            |at: usize| self.factors.filter(|_| is_first == 1).map_or(is_first, |(it, lanes)| it.values[at / lanes]);
        let mut own = Shares::zeros(shares.count(), self.width);
        let mut carries = Vec::new();
        for ((place, worth), sign) in cuts(&self.bits, self.width).zip([1, -1]) {
            let place = scale.noise_bits() + place;
            let bits = Vec::from_iter(words().map(|word| (word >> (place - 1)) as u8 & 1));
            let above = words().zip(&bits).map(|(word, &bit)| word.unbounded_shr(place) + u64::from(bit));
            own.add_own(above.map(|above| ((above << worth) as i64).wrapping_mul(sign)));
            let offered = bits.iter().enumerate().map(|(at, &bit)| factor(at).wrapping_mul(-sign * i64::from(bit)));
            let offered = Shares::own(offered, self.width - worth);
            carries.push((bits, offered));
        }
        Terms { own, carries }
    }
}

impl Session<'_> {
    /// Exact shares of some fields. All take one exchange together.
    pub async fn fields(&mut self, fields: &[Field<'_>]) -> Result<Vec<Shares>> {
        let terms = Vec::from_iter(fields.iter().map(|field| field.terms(self.side())));
        let mut selections = Vec::new();
        for (field, Terms { own, carries }) in fields.iter().zip(&terms) {
            for (bits, offered) in carries {
                selections.push(Selection::new(Side::Second, bits.clone(), offered, 0..bits.len(), 1));
            }
            selections.extend(field.factors.into_iter().flat_map(|(factors, lanes)| factors.selections(own, lanes)));
        }
        let mut products = self.multiplex(&selections).await?.into_iter();
        let finish = |(field, Terms { own, carries }): (&Field<'_>, Terms)| {
            let mut sums = if field.factors.is_some() { Shares::zeros(own.count(), own.width) } else { own };
            let count = carries.len() + field.factors.map_or(0, |(factors, _)| factors.width as usize);
            products.by_ref().take(count).for_each(|product| sums.add_as_top(product));
            sums
        };
        Ok(fields.iter().zip(terms).map(finish).collect())
    }

    /// Exact shares of whole results.
    pub async fn without_noise(&mut self, values: &NoisyShares) -> Result<Shares> {
        let width = values.scale.width();
        Ok(self.fields(&[Field { values, bits: 0..width, width, factors: None }]).await?.swap_remove(0))
    }
}
