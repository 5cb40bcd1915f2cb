//! What the worker and the coordinator ask of a network.

use std::task::{Context, Poll, Waker};

use base::cause::Failure;
use base::error::Result;

use super::tunnel::Credentials;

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
