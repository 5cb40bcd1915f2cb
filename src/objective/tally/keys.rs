//! A shared number's *key*: its floating-point form in twelve bits, which keeps the order of numbers.
//!
//! Keys cover −32 to 32. They are 1/1024 apart near zero, and 1/256 of the number further out. So one set of bands suits a
//! model whose scores lie close together, and one with long tails.

use base::error::Result;
use mpc::{BitShares, Session, Shares, Side, Variants};

use super::plan::{BAND_BITS, MARGIN_WIDTH};

const FRACTION_BITS: u32 = 8;
const EXPONENT_BITS: u32 = 3;
pub(super) const KEY_BITS: u32 = FRACTION_BITS + EXPONENT_BITS + 1;
/// A key's highest bits are its band, and these say where in the band it lies.
pub(super) const FINE_BITS: u32 = KEY_BITS - BAND_BITS;
/// The binary places of the smallest keys.
const KEY_PLACES: u32 = 10;

/// The least number that has a `key`. The key after the last gives the end of the range.
pub(super) fn lower_end(key: usize) -> f64 {
    let zero = 1 << (KEY_BITS - 1);
    let float = key.abs_diff(zero);
    let fraction = float % (1 << FRACTION_BITS);
    let size = match float >> FRACTION_BITS {
        0 => fraction,
        exponent => (fraction + (1 << FRACTION_BITS)) << (exponent - 1),
    };
    size as f64 / f64::from(1 << KEY_PLACES) * if key < zero { -1.0 } else { 1.0 }
}

/// The keys of some `values`, which have so many binary `places`.
pub(super) async fn keys_of(session: &mut Session<'_>, values: Shares, places: u32) -> Result<BitShares> {
    let circuit = Variants::new(move |builder| {
        let [a, b] = Side::BOTH.map(|side| builder.input(side, MARGIN_WIDTH));
        let mut number = builder.add(&b, &a, places as usize - KEY_PLACES as usize);
        let sign = number.pop().expect("it has a sign");
        let size = Vec::from_iter(number.into_iter().map(|bit| builder.xor(bit, sign)));
        let float = builder.float(&size, FRACTION_BITS, EXPONENT_BITS);
        let mut key = Vec::from_iter(float.into_iter().map(|bit| builder.xor(bit, sign)));
        key.push(builder.not(sign));
        key
    });
    session.evaluate(circuit.for_lanes(values.count()), &[values.narrow(MARGIN_WIDTH)]).await
}
