//! What every frame of this version of the link keeps to.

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
