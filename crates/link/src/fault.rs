//! The ways in which a peer can break the protocol.

use super::version::{LINK_VERSION, MAGIC, PACKET_LIMIT};

/// Each completes "PEER sent ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("a truncated frame: the connection ended {0} bytes into it")]
    Truncated(usize),
    #[error("an oversized frame: {length} bytes, where the limit is {limit}")]
    Oversized { length: usize, limit: usize },
    #[error("a malformed frame: {0}")]
    Malformed(&'static str),
    #[error("a frame that fails authentication: it was changed, replayed or cut on the way")]
    Forged,
    #[error("a frame that fails its checksum: it was damaged on the way")]
    Damaged,
    #[error("a greeting that is not Cotangent's")]
    Foreign,
    #[error("a greeting in protocol version {0}, but this node speaks version {LINK_VERSION}")]
    Version(u16),
    #[error("an oversized packet: the limit is {PACKET_LIMIT} bytes")]
    LongPacket,
    #[error("more than {0} bytes that this node has not asked for")]
    Flood(usize),
    #[error("an acknowledgement of {count} frames, where {least} to {most} were possible")]
    Acknowledgement { count: u64, least: u64, most: u64 },
}

impl Fault {
    /// For a greeting that does not start as this version's do.
    pub(super) fn of_other_greeting(body: &[u8]) -> Self {
        let version = body.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk);
        version.map_or(Self::Foreign, |version| Self::Version(u16::from_le_bytes(*version)))
    }

    /// Whether the peer may well have written something else, so that a new connection can do better.
    pub(super) fn arose_on_the_way(&self) -> bool {
        matches!(self, Self::Forged | Self::Damaged)
    }
}
