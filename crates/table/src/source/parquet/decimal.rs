//! Parquet's decimals: a whole number of any length, and a number of places.

use parquet::errors::Result;

use super::allowance::over_limit;
use crate::Rules;

/// Enough for the 76 digits of the widest decimals in use.
const MAX_BYTES: usize = 32;
const MAX_PLACES: usize = 100;

/// `whole` is big-endian, in two's complement. A whole number is written without its places, so that it is the
/// same id or category as an integer.
pub(super) fn written(whole: &[u8], places: usize, rules: Rules) -> Result<String> {
    if whole.len() > MAX_BYTES || places > MAX_PLACES {
        return Err(over_limit(&format!(
            "a decimal is over the limit of {MAX_BYTES} bytes or {MAX_PLACES} places. Store it as a float"
        )));
    }
    let number = num_bigint::BigInt::from_signed_bytes_be(whole);
    let sign = if number.sign() == num_bigint::Sign::Minus { "-" } else { "" };
    let mut digits = format!("{sign}{:0>width$}", number.magnitude(), width = places + 1);
    if digits.ends_with(&"0".repeat(places)) && !rules.takes_cells_as_stored() {
        digits.truncate(digits.len() - places);
    } else if places > 0 {
        digits.insert(digits.len() - places, '.');
    }
    Ok(digits)
}
