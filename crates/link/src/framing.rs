//! Cutting a stream into frames, each with its length and its check.
//!
//! Every body leaves through a [`Writer`] and arrives through [`Reader::next`]. On a keyed connection the one seals it
//! and the other opens it. Otherwise a CRC-32 follows it, since TCP's own checksum misses much and ends at any proxy.
//! Nothing above them differs.

use super::fault::Fault;
use super::noise::{Cipher, TAG_BYTES};
use super::version::{PREAMBLE_BYTES, preamble};

/// The most bytes in a frame's body: what one Noise message can hold.
pub(super) const BODY_LIMIT: usize = u16::MAX as usize - TAG_BYTES;
/// The most bytes in a greeting or a control frame.
pub(super) const CONTROL_LIMIT: usize = 4096;

const PREFIX_BYTES: usize = 4;
const CHECKSUM_BYTES: usize = 4;

/// A length with a check of its own, so that nobody waits for bytes that a damaged one promises.
fn checked_prefix(length: u16) -> [u8; PREFIX_BYTES] {
    let [low, high] = length.to_le_bytes();
    let [first, second, ..] = crc32fast::hash(&[low, high]).to_le_bytes();
    [low, high, first, second]
}

/// The frame's `number` counts too, so that one which is lost or repeated shows.
fn checksum(number: u64, body: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new_with_initial(number as u32);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// Cuts arriving bytes into bodies. It reserves nothing on the word of a length prefix.
#[derive(Default)]
pub(super) struct Reader {
    bytes: Vec<u8>,
    start: usize,
    /// How many frames have been read, apart from greetings in the clear.
    count: u64,
    clear: Vec<u8>,
}

impl Reader {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        self.start = 0;
        self.bytes.extend_from_slice(bytes);
    }

    /// The next whole body, if it has arrived. Until the connection `is_open`, that is a greeting.
    pub(super) fn next(&mut self, is_open: bool, cipher: Option<&Cipher>) -> Result<Option<&[u8]>, Fault> {
        if !is_open && cipher.is_none() {
            return self.next_clear_greeting();
        }
        let Some((&prefix, rest)) = self.bytes[self.start..].split_first_chunk() else { return Ok(None) };
        let (length, body_limit) = if is_open {
            let length = u16::from_le_bytes([prefix[0], prefix[1]]);
            if prefix != checked_prefix(length) {
                return Err(Fault::Damaged);
            }
            (usize::from(length), BODY_LIMIT)
        } else {
            (u32::from_le_bytes(prefix) as usize, CONTROL_LIMIT)
        };
        let limit = body_limit + cipher.map_or(CHECKSUM_BYTES, |_| TAG_BYTES);
        if length > limit {
            return Err(Fault::Oversized { length, limit });
        }
        let Some(checked) = rest.get(..length) else { return Ok(None) };
        let number = self.count;
        self.start += PREFIX_BYTES + length;
        self.count += 1;
        match (cipher, checked.split_last_chunk()) {
            (Some(cipher), _) => cipher.open(number, checked, &mut self.clear).map(Some),
            (None, Some((body, &given))) if given == checksum(number, body) => Ok(Some(body)),
            (None, _) => Err(Fault::Damaged),
        }
    }

    /// Tells a damaged greeting from that of another version or program. One of this version has its preamble, or else
    /// a checksum that is right once the preamble is put back.
    fn next_clear_greeting(&mut self) -> Result<Option<&[u8]>, Fault> {
        let Some((&prefix, rest)) = self.bytes[self.start..].split_first_chunk() else { return Ok(None) };
        let Some(start) = rest.get(..PREAMBLE_BYTES) else { return Ok(None) };
        let (length, has_preamble) = (u32::from_le_bytes(prefix) as usize, start == preamble());
        let mut is_ours = has_preamble;
        if (PREAMBLE_BYTES + CHECKSUM_BYTES..=CONTROL_LIMIT + CHECKSUM_BYTES).contains(&length) {
            let Some((body, &given)) = rest.get(..length).and_then(<[u8]>::split_last_chunk) else { return Ok(None) };
            let has_checksum = given == checksum(0, &[&preamble(), &body[PREAMBLE_BYTES..]].concat());
            if has_preamble && has_checksum {
                self.start += PREFIX_BYTES + length;
                return Ok(Some(body));
            }
            is_ours |= has_checksum;
        }
        Err(if is_ours { Fault::Damaged } else { Fault::of_other_greeting(start) })
    }

    /// The fault, if the stream were to end here.
    pub(super) fn truncation(&self) -> Option<Fault> {
        let held = self.bytes.len() - self.start;
        (held > 0).then_some(Fault::Truncated(held))
    }
}

/// Framed bytes that the network has yet to take.
#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
    start: usize,
    cipher: Option<Cipher>,
    /// How many frames have been written, apart from greetings in the clear.
    count: u64,
    clear: Vec<u8>,
}

impl Writer {
    /// Seals every later body.
    pub(super) fn seal_with(&mut self, cipher: Cipher) {
        self.cipher = Some(cipher);
    }

    /// Frames whatever `fill` appends as a greeting, whose length every version can read.
    pub fn greeting(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        self.append(fill, |length| u32::from(length).to_le_bytes());
        self.count += u64::from(self.cipher.is_some());
    }

    /// Frames whatever `fill` appends, for an open connection.
    pub fn frame(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        self.append(fill, checked_prefix);
        self.count += 1;
    }

    fn append(&mut self, fill: impl FnOnce(&mut Vec<u8>), prefix: fn(u16) -> [u8; PREFIX_BYTES]) {
        let body = self.bytes.len() + PREFIX_BYTES;
        self.bytes.resize(body, 0);
        if let Some(cipher) = &self.cipher {
            self.clear.clear();
            fill(&mut self.clear);
            cipher.seal(self.count, &self.clear, &mut self.bytes);
        } else {
            fill(&mut self.bytes);
            self.bytes.extend(checksum(self.count, &self.bytes[body..]));
        }
        let length = u16::try_from(self.bytes.len() - body).expect("a body fits a frame");
        self.bytes[body - PREFIX_BYTES..body].copy_from_slice(&prefix(length));
    }

    pub fn pending(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub(super) fn advance(&mut self, count: usize) {
        self.start += count;
        if self.start == self.bytes.len() {
            self.bytes.clear();
            self.start = 0;
        }
    }
}
