//! Computing on values that are split between the coordinator and one worker, for parties that follow the protocol.
//! docs/shares.md gives each step and its argument.
//!
//! Both parties call the same methods of their [`Pair`], in the same order and with lists of the same lengths. What
//! they send is padded with the keys of oblivious transfers, each of which serves once. Nothing here opens a share.

mod arithmetic;
mod evaluate;
mod gates;
mod largest;
mod lookup;
mod numbers;
mod planes;
mod select;
mod supply;
#[cfg(any(test, feature = "audit"))]
pub mod testing;
#[cfg(test)]
mod tests;

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Shl, Sub};

pub use arithmetic::{signed_worths, unsigned_worths};
use async_trait::async_trait;
use base::error::{Error, Result};
use gates::Wire;
pub use gates::{Builder, Circuit};
pub use lookup::{TABLE_BITS, Table};
pub use select::Selection;
pub use supply::Supply;

use super::Malformed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Coordinator,
    Worker,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Coordinator, Self::Worker];

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// One party's share of a number. The two shares add up to it, modulo a power of two that the caller keeps track of.
/// It cannot be printed or encoded.
#[derive(Clone, Copy, Default)]
pub struct Share(u64);

/// One party's share of some bits, which are the XOR of the two.
#[derive(Clone, Copy)]
pub struct BitShares(u64);

impl Share {
    pub const ZERO: Self = Self(0);

    /// This party's part of a sum. For a number that it alone holds, the other party's share is zero.
    pub fn own(value: i64) -> Self {
        Self(value as u64)
    }

    /// The only way out of this module. Clippy refuses any caller but those that seal a share or open it.
    pub fn expose(self) -> u64 {
        self.0
    }
}

impl Add for Share {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Share {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl Neg for Share {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.wrapping_neg())
    }
}

impl Mul<i64> for Share {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.wrapping_mul(factor as u64))
    }
}

impl Shl<u32> for Share {
    type Output = Self;

    fn shl(self, places: u32) -> Self {
        Self(self.0 << places)
    }
}

impl Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        shares.fold(Self::ZERO, Add::add)
    }
}

/// Carries messages to the other party and from it, in order.
#[async_trait(?Send)]
pub trait Link {
    /// Sends at once, and never waits.
    fn send_bytes(&mut self, bytes: Vec<u8>) -> Result<()>;

    async fn receive_bytes(&mut self) -> Result<Vec<u8>>;

    /// The error for bytes that cannot be the protocol's.
    fn refuse(&self, problem: Malformed) -> Error;
}

/// One party's end of a computation on shares.
pub struct Pair<'a> {
    supply: &'a mut Supply,
    link: &'a mut dyn Link,
}

impl<'a> Pair<'a> {
    pub fn new(supply: &'a mut Supply, link: &'a mut dyn Link) -> Self {
        Self { supply, link }
    }

    pub fn side(&self) -> Side {
        self.supply.side
    }

    /// This party's share of a number that the coordinator knows.
    pub fn public(&self, value: i64) -> Share {
        if self.side() == Side::Coordinator { Share::own(value) } else { Share::ZERO }
    }

    /// Appends bits, each 0 or 1, eight to a byte. Random ones fill the last.
    fn append_bits(&mut self, mut bits: Vec<u8>, message: &mut Vec<u8>) {
        let spare = self.supply.random.words(1)[0];
        bits.extend((0..bits.len().wrapping_neg() % 8).map(|at| (spare >> at) as u8 & 1));
        planes::append(&bits, std::slice::from_mut(message));
    }

    /// The other party's next message, which must have this length.
    async fn receive(&mut self, length: usize) -> Result<Vec<u8>> {
        self.supply.choosing.catch_up(self.link).await?;
        let bytes = self.link.receive_bytes().await?;
        if bytes.len() == length { Ok(bytes) } else { Err(self.link.refuse(Malformed("shares of the wrong length"))) }
    }

    /// Both parties send at once, so this takes half a round trip.
    async fn exchange(&mut self, bytes: Vec<u8>, length: usize) -> Result<Vec<u8>> {
        self.link.send_bytes(bytes)?;
        self.receive(length).await
    }
}
