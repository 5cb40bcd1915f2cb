//! What the worker and the coordinator ask of a network.

use super::tunnel::Credentials;
use std::task::{Context, Poll, Waker};

use base::cause::Failure;
use base::error::Result;

/// The version that greetings carry. It changes with any frame, greeting or message, and is no part of a digest.
pub(crate) const LINK_VERSION: u16 = 3;
/// Every version starts its greetings with this and its number, so any two versions can name their mismatch.
pub(super) const MAGIC: &[u8; 8] = b"COTANGNT";
pub(super) const PREAMBLE_BYTES: usize = MAGIC.len() + size_of_val(&LINK_VERSION);

/// How a greeting starts. The Noise handshake covers it too.
pub(super) fn preamble() -> Vec<u8> {
    [&MAGIC[..], &LINK_VERSION.to_le_bytes()].concat()
}

/// The most bytes in one packet. A packet longer than a frame is split.
pub(crate) const PACKET_LIMIT: usize = 1 << 30;

/// A `why` for a wait that may well be long. It is not reported while the peer is connected.
pub const IDLE: &str = "ask for something";

/// Carries packets to and from peers, each exactly once and in order.
///
/// The coordinator's peers are its workers, in the job's order. A worker's only peer, number zero, is the coordinator.
pub trait Transport {
    /// Queues a packet and writes what can be written now. Never waits, not even for the peer to connect.
    fn send(&mut self, peer: usize, packet: Vec<u8>) -> Result<()>;

    /// The next packet from `peer`. Fails as soon as any peer has failed. `why` completes "waiting for PEER to ...".
    fn poll_receive(&mut self, context: &mut Context<'_>, peer: usize, why: &'static str) -> Poll<Result<Vec<u8>>>;

    /// The same if one has arrived, without any wait.
    fn try_receive(&mut self, peer: usize, why: &'static str) -> Result<Option<Vec<u8>>> {
        match self.poll_receive(&mut Context::from_waker(Waker::noop()), peer, why) {
            Poll::Ready(packet) => packet.map(Some),
            Poll::Pending => Ok(None),
        }
    }

    /// What this node proves itself by in a tunnel to another worker.
    fn credentials(&self) -> Credentials {
        Credentials::default()
    }

    /// Delivers what is queued and says goodbye. With a `failure`, the peers are told that instead.
    fn poll_close(&mut self, context: &mut Context<'_>, failure: Option<Failure>) -> Poll<()>;
}
