//! The ways in which a peer can break the protocol.

use super::transport::{LINK_VERSION, PACKET_LIMIT};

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
