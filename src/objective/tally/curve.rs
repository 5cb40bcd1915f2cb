//! A function of the coordinator's, applied to shared numbers. It is a straight line within each band of keys.

use base::error::Result;
use mpc::{BitShares, Session, Shares, signed_worths};

use super::keys::{FINE_BITS, KEY_BITS, lower_end};
use super::plan::BAND_BITS;

pub(super) const BANDS: usize = 1 << BAND_BITS;
/// The binary places of the results of a curve whose values lie within ±2, and of one whose values lie within ±32.
pub(super) const SMALL_PLACES: u32 = 21;
pub(super) const LARGE_PLACES: u32 = 17;
/// The results have so many more places than the lines' ends.
const GAINED_PLACES: u32 = FINE_BITS + 1;

/// By band: the values at its two ends.
pub(super) struct Curve([[i16; 2]; BANDS]);

impl Curve {
    /// `ends` gives each band's line. The results will have so many binary `places`.
    pub(super) fn of_lines(places: u32, ends: impl Fn(usize) -> [f64; 2]) -> Self {
        let unit = f64::from(1 << (places - GAINED_PLACES));
        Self(std::array::from_fn(|band| ends(band).map(|value| (value * unit).round() as i16)))
    }

    /// A chord lies on one side of a smooth `function`, so each end is moved by the mean gap of the chords that meet there.
    pub(super) fn of(places: u32, function: impl Fn(f64) -> f64) -> Self {
        let edge = |band: usize| lower_end(band << FINE_BITS);
        let gap = |band: usize| {
            let [low, high] = [edge(band), edge(band + 1)];
            (function(low).midpoint(function(high)) - function(low.midpoint(high))) * 2.0 / 3.0
        };
        let end = |band: usize| function(edge(band)) - gap(band.saturating_sub(1)).midpoint(gap(band.min(BANDS - 1)));
        Self::of_lines(places, |band| [end(band), end(band + 1)])
    }
}

/// Applies a curve to the middle of each of the `keys`. Only the coordinator calls `curve_of`, with the key's place.
pub(super) async fn apply<'a>(
    session: &mut Session<'_>,
    keys: &BitShares,
    curve_of: impl Fn(usize) -> &'a Curve + Sync,
    width: u32,
) -> Result<Shares> {
    let count = keys.count();
    let bands = keys.field(FINE_BITS..KEY_BITS).pick((0..count).chain(0..count));
    let table = |at: usize, entries: &mut [u16]| {
        entries.iter_mut().zip(&curve_of(at % count).0).for_each(|(entry, ends)| *entry = ends[at / count] as u16);
    };
    let ends = session.lookup(&bands, u16::BITS, &table).await?;
    let ends = session.b2a(&ends, &signed_worths(u16::BITS), width).await?;
    let starts = ends.pick(0..count);
    let mut rises = ends.pick(count..2 * count);
    rises -= &starts;

    let mut values = session.multiply_by_bits(&keys.field(0..FINE_BITS), &rises).await?.shift_up(1).narrow(width);
    values += &rises;
    values += &starts.shift_up(GAINED_PLACES).narrow(width);
    Ok(values)
}
