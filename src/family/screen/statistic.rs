//! The sum of G²/H over each column's bins, on shares.
//!
//! The coordinator scales its vectors so that the sizes of all gradients add up to [`WHOLE`], as do one score's Hessians. So the
//! widths here hold for a table of any size.

use base::error::Result;
use mpc::{Builder, Session, Shares, Side, To, Variants, Wire, signed_worths, unsigned_worths};

use crate::protocol::shares::Purpose;

/// The width of G and H.
pub(super) const SUM_BITS: u32 = 40;
pub(super) const WHOLE: f64 = (1_u64 << (SUM_BITS - 2)) as f64;
/// Added to each H, so that a nearly empty bin counts for little.
const PENALTY: i64 = 1 << (SUM_BITS - 12);
/// The lowest bits of G and of H are dropped.
const G_PLACES: u32 = 18;
const H_PLACES: u32 = 23;
const G_BITS: u32 = SUM_BITS - G_PLACES;
/// H is then taken in floating point, as 2ᵉ·(1 + f).
const FRACTION_BITS: u32 = 6;
const EXPONENT_BITS: u32 = 4;
const LARGEST_EXPONENT: usize = (1 << EXPONENT_BITS) - 1;
/// 1/H is the product of a factor for f and one for e. Each is at most two to this power.
const FACTOR_PLACES: u32 = 10;
/// A column's sum is opened with so many bits after its leading one. More could carry several rows' secrets in one number.
const OPENED_FRACTION_BITS: u32 = 7;

pub(super) struct Statistic {
    /// By bin, over the scores so far.
    terms: Shares,
    circuit: Variants,
}

/// Gives G's leading bits, and above them H in floating point.
fn define(builder: &mut Builder) -> Vec<Wire> {
    let [g, h] = [G_PLACES, H_PLACES].map(|places| {
        let [a, b] = Side::BOTH.map(|side| builder.input(side, SUM_BITS));
        builder.add(&b, &a, places as usize)
    });
    [g, builder.logarithm(&h[..1 << EXPONENT_BITS], FRACTION_BITS)].concat()
}

impl Statistic {
    pub(super) fn new(bins: usize) -> Self {
        Self { terms: Shares::zeros(bins, u64::BITS), circuit: Variants::new(define) }
    }

    /// Adds G²/H for each bin, from its totals for one score.
    pub(super) async fn add(&mut self, session: &mut Session<'_>, [mut g, mut h]: [Shares; 2]) -> Result<()> {
        let count = g.count();
        g += &session.public(vec![1 << (G_PLACES - 1); count], SUM_BITS);
        h += &session.public(vec![PENALTY; count], SUM_BITS);
        let bits = session.evaluate(self.circuit.for_lanes(count), &[g, h]).await?;
        let g = session.b2a(&bits.field(0..G_BITS), &signed_worths(G_BITS), u64::BITS).await?;
        let mut terms = session.squares(&g).await?;
        let of_fraction =
            |index: usize| (f64::from(1 << FACTOR_PLACES) / (1.0 + (index as f64 + 0.5) / 64.0)).round() as u16;
        // An index has six bits, so this one has two of the fraction below the exponent.
        let of_exponent = |index: usize| 1 << (LARGEST_EXPONENT - (index >> 2)).min(FACTOR_PLACES as usize);
        let factors: [(u32, &(dyn Fn(usize) -> u16 + Sync)); 2] =
            [(G_BITS, &of_fraction), (G_BITS + EXPONENT_BITS, &of_exponent)];
        for (first, factor) in factors {
            let table =
                |_, entries: &mut [u16]| entries.iter_mut().enumerate().for_each(|(at, entry)| *entry = factor(at));
            let factors = session.lookup(&bits.field(first..first + FRACTION_BITS), FACTOR_PLACES + 1, &table).await?;
            terms = session.multiply_by_bits(&factors, &terms).await?;
        }
        self.terms += &terms;
        Ok(())
    }

    /// The coordinator gets the sum for each column, which has so many `bins`, in the units of its vectors.
    pub(super) async fn reveal(self, session: &mut Session<'_>, bins: &[u32]) -> Result<Vec<f64>> {
        let mut first = 0;
        let sums = self.terms.sums(bins.iter().map(|&bins| {
            first += bins as usize;
            first - bins as usize..first
        }));
        let rounding = Variants::new(|builder| {
            let [a, b] = Side::BOTH.map(|side| builder.input(side, u64::BITS));
            let sum = builder.add(&b, &a, 0);
            builder.logarithm(&sum, OPENED_FRACTION_BITS)
        });
        let width = Builder::logarithm_width(u64::BITS, OPENED_FRACTION_BITS);
        let rounded = session.evaluate(rounding.for_lanes(bins.len()), &[sums]).await?;
        let rounded = session.b2a(&rounded, &unsigned_worths(width), width).await?;
        let unit = (2 * G_PLACES) as i32 - (H_PLACES + FACTOR_PLACES) as i32 - LARGEST_EXPONENT as i32;
        let value = |word: u64| {
            let fraction = ((word % (1 << OPENED_FRACTION_BITS)) as f64 + 0.5) / f64::from(1 << OPENED_FRACTION_BITS);
            libm::ldexp(1.0 + fraction, (word >> OPENED_FRACTION_BITS) as i32 + unit)
        };
        Ok(session.reveal(Purpose::ColumnGain, To::First(&rounded)).await?.unsigned().into_iter().map(value).collect())
    }
}

#[cfg(test)]
mod tests {
    use mpc::plain;

    use super::*;

    #[test]
    fn the_statistic_on_shares_is_the_plain_one_from_a_faint_column_to_one_that_tells_all() {
        let mut draws = fastrand::Rng::with_seed(1);
        for strength in [1e-3, 0.1, 1.0] {
            let shares_of_rows = [0.5, 0.3, 0.15, 0.04, 0.009, 0.001, 0.0];
            let h = shares_of_rows.map(|share| (share * WHOLE) as i64);
            let g = h.map(|h| (h as f64 * strength * if draws.bool() { 1.0 } else { -1.0 }) as i64);
            let [opened, of_lead] = plain::run(async |session| {
                let mut statistic = Statistic::new(h.len());
                let totals = [g, h].map(|totals| plain::split(session, &totals, SUM_BITS));
                statistic.add(session, totals).await?;
                statistic.reveal(session, &[2, 5]).await
            });
            let term = |bin: usize| g[bin] as f64 * g[bin] as f64 / (h[bin] + PENALTY) as f64;
            for (opened, bins) in opened.iter().zip([0..2, 2..7]) {
                let ratio = opened / bins.map(term).sum::<f64>();
                assert!((ratio - 1.0).abs() < 0.02, "{strength}: {ratio}");
            }
            assert_eq!((opened.len(), of_lead.len()), (2, 0));
        }
    }
}
