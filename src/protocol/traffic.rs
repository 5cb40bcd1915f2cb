//! What a run costs its links: bytes, and round trips.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Message, kind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traffic {
    /// Of messages in both directions of all a node's links, without framing and control messages.
    pub(crate) bytes: u64,
    /// Those that it waited for one after another.
    pub(crate) round_trips: u64,
}

impl std::ops::Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, round_trips: self.round_trips + other.round_trips }
    }
}

impl std::ops::Mul<u64> for Traffic {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self { bytes: self.bytes.saturating_mul(times), round_trips: self.round_trips.saturating_mul(times) }
    }
}

/// Leads a packet, to count round trips. The coordinator's is one more than the latest that it has read, and a worker's
/// is the latest that it has read. Requests that are in flight together thus count once, on one link or on several.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Turn(pub(crate) u32);

impl Message for Turn {
    const PREFIX: &[u8] = &[kind::TURN];
}
