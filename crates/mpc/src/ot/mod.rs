//! Random oblivious transfers (OTs), for parties that follow the protocol. See docs/transfers.md.
//!
//! In each, the sender gets two random keys. The receiver gets a random bit and the key that it picks, and nothing of
//! the other. A few [`base`] transfers are stretched by [`extension`], and those by [`silent`].
//!
//! Inside, transfers are *correlated*: the sender's keys are q and q ⊕ Δ, for one secret Δ. Its lowest bit is 1 and
//! that of every q is 0, so the lowest bit of the receiver's key is its choice. Only hashed keys leave this module.

pub(crate) mod base;
mod columns;
pub(crate) mod extension;
mod hash;
mod punctured;
pub(crate) mod silent;
#[cfg(test)]
mod tests;

pub(crate) use columns::{ColumnsReceiver, ColumnsSender, WIDTH, transpose};
pub(crate) use hash::stretch;

use crate::block::Block;

/// The sender's side of some transfers. It cannot be copied or printed.
pub(crate) struct SentKeys {
    /// By choice, and then by transfer.
    pub(crate) keys: [Vec<Block>; 2],
}

/// The receiver's side.
pub(crate) struct ChosenKeys {
    /// Each is 0 or 1.
    pub(crate) choices: Vec<u8>,
    pub(crate) keys: Vec<Block>,
}
