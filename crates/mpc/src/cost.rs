//! What steps cost a link. Both parties work it out from public sizes, to choose between circuits and to tell their users.

use std::iter::Sum;
use std::ops::Add;

/// Making an oblivious transfer, and the bit by which its choice is corrected.
const TRANSFER_BITS: f64 = 3.42;
/// An exchange is worth so many bytes. A link of 40 ms and 100 Mbit/s carries more while it waits, but bytes also cost
/// computing, and money.
const EXCHANGE_BYTES: f64 = 100_000.0;

/// The place of each bit that has a worth, and the width that the product of its two shares needs.
pub(crate) fn b2a_widths(worths: &[i64], width: u32) -> impl Iterator<Item = (usize, u32)> {
    let counted = worths.iter().enumerate().filter(|&(_, &worth)| worth != 0);
    counted.map(move |(place, worth)| (place, width.saturating_sub(worth.trailing_zeros() + 1)))
}

/// Of a step, for one lane unless it says otherwise. Adding two gives the one after the other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// In both directions.
    pub bytes: f64,
    /// Each takes half a round trip.
    pub exchanges: f64,
}

impl Cost {
    /// A short message that the other party waits for.
    pub const MESSAGE: Self = Self { bytes: 30.0, exchanges: 1.0 };

    /// One exchange, with so many `transfers` that pad so many `bits` in all.
    pub fn exchange(transfers: usize, bits: u32) -> Self {
        Self { bytes: (TRANSFER_BITS * transfers as f64 + f64::from(bits)) / 8.0, exchanges: 1.0 }
    }

    /// Of `Session::b2a`.
    pub fn b2a(worths: &[i64], width: u32) -> Self {
        Self::exchange(b2a_widths(worths, width).count(), b2a_widths(worths, width).map(|(_, width)| width).sum())
    }

    /// Of `Session::multiply`, where a factor has one lane.
    pub fn multiply(factor_width: u32, width: u32) -> Self {
        Self::exchange(factor_width as usize, (0..factor_width).map(|place| width - place).sum())
    }

    /// Of `Session::sum_of_squares`, on whole words.
    pub fn square(count_width: u32) -> Self {
        Self::multiply(u64::BITS, u64::BITS) + Self::multiply(count_width, u64::BITS)
    }

    /// Of `Session::lookup`.
    pub fn lookup(index_width: u32, width: u32) -> Self {
        Self { exchanges: 2.0, ..Self::exchange(index_width as usize, (width << index_width).next_multiple_of(128)) }
    }

    /// For so many lanes side by side.
    pub fn lanes(self, lanes: f64) -> Self {
        Self { bytes: self.bytes * lanes, ..self }
    }

    /// For the step done so many times in turn.
    pub fn times(self, times: f64) -> Self {
        Self { bytes: self.bytes * times, exchanges: self.exchanges * times }
    }

    /// For two steps that share their exchanges.
    pub fn beside(self, other: Self) -> Self {
        let exchanges = if other.exchanges > self.exchanges { other.exchanges } else { self.exchanges };
        Self { bytes: self.bytes + other.bytes, exchanges }
    }

    /// As one number, in bytes.
    pub(crate) fn weight(self) -> f64 {
        self.bytes + self.exchanges * EXCHANGE_BYTES
    }

    /// Whether sending nothing, but in one more exchange, would be worse.
    pub(crate) fn is_light(self) -> bool {
        self.bytes < EXCHANGE_BYTES
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, exchanges: self.exchanges + other.exchanges }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
