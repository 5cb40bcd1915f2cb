//! Two-party computation, for parties that follow the protocol. The crate opens no file or socket, and knows nothing of
//! what it computes.
//!
//! A [`Session`] computes on [`Shares`] over a [`Channel`], and has a twin in [`plain`] for tests. The matrix-vector
//! [`product`] also serves by itself, and lets further parties lend their matrices to a session. [`psi`] is private set intersection.

mod block;
mod channel;
mod circuit;
mod cost;
mod engine;
mod noisy;
mod ot;
mod packed;
pub mod plain;
pub mod product;
pub mod psi;
mod random;
mod rlwe;
mod secure;
mod session;
mod shares;
#[cfg(test)]
mod spent;
mod window;

pub use channel::{Channel, Malformed, Message};
pub use circuit::{Builder, Circuit, Variants, Wire};
pub use cost::Cost;
pub use engine::{Selection, Tables};
pub use noisy::NoisyShares;
pub use ot::silent::measure as measure_silent_ots;
pub use random::SecretRandom;
pub use session::{
    Factors, Field, Promised, Purpose, Records, Revealed, Session, SessionState, To, Tournament, Truncation,
    signed_worths, unsigned_worths,
};
pub use shares::{BitShares, Shares, Side};
pub use window::Stretch;
