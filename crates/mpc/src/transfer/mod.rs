//! Random oblivious transfers, for parties that follow the protocol. See docs/transfers.md.
//!
//! In each, the sender gets two random keys. The receiver gets a random bit and the key that it picks, and nothing of
//! the other. A few [`base`] transfers are stretched by [`extension`], and those by [`silent`].
//!
//! Inside, transfers are *correlated*: the sender's keys are q and q ⊕ Δ, for one secret Δ. Its lowest bit is 1 and
//! that of every q is 0, so the lowest bit of the receiver's key is its choice. Only hashed keys leave this module.

pub mod base;
mod columns;
pub mod extension;
mod hash;
mod punctured;
pub mod silent;
#[cfg(test)]
pub(super) mod tests;

pub(super) use columns::{ColumnsReceiver, ColumnsSender, WIDTH, transpose};
pub(super) use hash::stretch;

use super::Block;

/// The sender's side of some transfers. It cannot be copied or printed.
pub struct SentKeys {
    /// By choice, and then by transfer.
    pub(super) keys: [Vec<Block>; 2],
}

/// The receiver's side.
pub struct ChosenKeys {
    /// Each is 0 or 1.
    pub(super) choices: Vec<u8>,
    pub(super) keys: Vec<Block>,
}
