//! One byte stream, from its dial or acceptance to its close.

use std::time::Duration;

use super::framing::{Reader, Writer};
use super::noise::{Cipher, Handshake};
use super::settings::Timeouts;
use crate::keys::PublicKey;

/// Heartbeats are never rarer than this, so a peer whose `silence` is shorter than ours, but over a second, still
/// hears enough of them.
const LONGEST_HEARTBEAT_GAP: Duration = Duration::from_secs(1);

/// Names a connection between an endpoint and its driver. Later connections have greater ids.
pub type ConnectionId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// The other end's greeting has not arrived.
    Greeting,
    /// Carries the stream of this peer.
    Open(usize),
    /// Closes once its last words are written.
    Draining,
}

pub(super) enum Security {
    Clear,
    Shaking(Handshake),
    /// The other end has proved that it holds this key.
    Sealed(Cipher, PublicKey),
}

pub(super) struct Connection {
    pub(super) state: State,
    pub(super) security: Security,
    /// The other end, for diagnostics.
    pub(super) address: String,
    pub(super) reader: Reader,
    pub(super) writer: Writer,
    /// Moves only while open, so a trickle of bytes cannot keep a handshake alive.
    pub(super) heard_at: Duration,
    pub(super) spoke_at: Duration,
    /// Whether no byte has arrived.
    pub(super) is_mute: bool,
    /// At the coordinator, if the other end is a standing worker: the orders that it has had.
    pub(super) known_orders: Option<Vec<u64>>,
    /// At a standing worker: as much of an order as has arrived.
    pub(super) order: Vec<u8>,
}

impl Connection {
    pub(super) fn new(address: String, now: Duration) -> Self {
        Self {
            state: State::Greeting,
            security: Security::Clear,
            address,
            reader: Reader::default(),
            writer: Writer::default(),
            heard_at: now,
            spoke_at: now,
            is_mute: true,
            known_orders: None,
            order: Vec::new(),
        }
    }

    pub(super) fn take_handshake(&mut self) -> Option<Handshake> {
        match std::mem::replace(&mut self.security, Security::Clear) {
            Security::Shaking(handshake) => Some(handshake),
            other => {
                self.security = other;
                None
            }
        }
    }

    pub(super) fn seal(&mut self, cipher: Cipher, key: PublicKey) {
        self.writer.seal_with(cipher.clone());
        self.security = Security::Sealed(cipher, key);
    }

    pub(super) fn cipher(&self) -> Option<&Cipher> {
        if let Security::Sealed(cipher, _) = &self.security { Some(cipher) } else { None }
    }

    pub(super) fn key(&self) -> Option<PublicKey> {
        if let Security::Sealed(_, key) = self.security { Some(key) } else { None }
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.state, State::Open(_))
    }

    pub(super) fn silent_at(&self, timeouts: &Timeouts) -> Duration {
        self.heard_at.saturating_add(timeouts.silence)
    }

    /// Bytes that are already waiting will do as well as a heartbeat, so none piles up behind them.
    pub(super) fn heartbeat_at(&self, timeouts: &Timeouts) -> Option<Duration> {
        let idle = self.is_open() && self.writer.pending().is_empty();
        idle.then(|| self.spoke_at + (timeouts.silence / 4).min(LONGEST_HEARTBEAT_GAP))
    }
}
