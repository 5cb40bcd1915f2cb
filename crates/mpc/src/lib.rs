//! Cryptography for matching ids and for protected training. It does no I/O, and knows nothing of learning.
#![allow(missing_docs, reason = "this crate serves only the workspace, and plain names need no comment")]

mod block;
pub mod oprf;
pub mod random;
pub mod sealed;
pub mod shares;
#[cfg(feature = "audit")]
pub mod spent;
pub mod transfer;

pub use block::{Block, Permutation, block_of};

/// A peer's bytes cannot be those of the protocol. The text completes "PEER sent ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);
