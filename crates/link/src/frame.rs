//! Length-prefixed frames, and what their bodies hold once a connection is open.
//!
//! Every body leaves through [`Writer::frame`] and arrives through [`Reader::next`]. On a keyed connection
//! the one seals it and the other opens it, and nothing above them differs.

use base::cause::Failure;
use bincode::{Decode, Encode};

use super::fault::Fault;
use super::noise::{Cipher, TAG_BYTES};

/// The most bytes in a frame's body: what one Noise message can hold.
pub(super) const BODY_LIMIT: usize = 65_519;
/// The most bytes of a packet in one frame, after the kind and the acknowledgement.
pub(super) const PIECE_LIMIT: usize = BODY_LIMIT - 9;
/// The most bytes in a greeting or a control frame.
pub(super) const CONTROL_LIMIT: usize = 4096;
/// The most characters kept of a peer's text. At four bytes each they still fit a control frame.
const TEXT_LIMIT: usize = 500;

const CONTROL: u8 = 0;
const PIECE: u8 = 1;
const LAST_PIECE: u8 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) enum Control {
    Heartbeat,
    /// The sender's last counted frame.
    Goodbye {
        failure: Option<Failure>,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Content<'a> {
    Control(Control),
    Piece { bytes: &'a [u8], last: bool },
}

/// A frame on an open connection.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Frame<'a> {
    /// How many counted frames the sender has received.
    pub(super) received: u64,
    pub(super) content: Content<'a>,
}

impl<'a> Frame<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self, Fault> {
        let (&[kind, ref received @ ..], bytes) =
            body.split_first_chunk::<9>().ok_or(Fault::Malformed("it is shorter than its header"))?;
        let content = match kind {
            CONTROL => Content::Control(decode(bytes)?),
            PIECE | LAST_PIECE => Content::Piece { bytes, last: kind == LAST_PIECE },
            _ => return Err(Fault::Malformed("its kind is unknown")),
        };
        Ok(Self { received: u64::from_le_bytes(*received), content })
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.frame(|body| {
            body.push(match self.content {
                Content::Control(_) => CONTROL,
                Content::Piece { last: false, .. } => PIECE,
                Content::Piece { last: true, .. } => LAST_PIECE,
            });
            body.extend_from_slice(&self.received.to_le_bytes());
            match &self.content {
                Content::Control(control) => encode(control, body),
                Content::Piece { bytes, .. } => body.extend_from_slice(bytes),
            }
        });
    }
}

fn config() -> impl bincode::config::Config {
    bincode::config::standard().with_fixed_int_encoding().with_limit::<CONTROL_LIMIT>()
}

pub(super) fn encode(value: &impl Encode, body: &mut Vec<u8>) {
    bincode::encode_into_std_write(value, body, config()).expect("writing to memory cannot fail");
}

pub(super) fn decode<T: Decode<()>>(bytes: &[u8]) -> Result<T, Fault> {
    match bincode::decode_from_slice(bytes, config()) {
        Ok((value, consumed)) if consumed == bytes.len() => Ok(value),
        Ok(_) => Err(Fault::Malformed("bytes follow its last field")),
        Err(_) => Err(Fault::Malformed("its fields do not decode")),
    }
}

/// Bounds text that crosses a link, and blanks whatever could break a line, drive a terminal or reorder the display.
pub(super) fn printable(text: &str) -> String {
    let hidden = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().take(TEXT_LIMIT).map(|c| if hidden(c) { ' ' } else { c }).collect()
}

/// Cuts arriving bytes into bodies. It reserves nothing on the word of a length prefix.
#[derive(Default)]
pub(super) struct Reader {
    bytes: Vec<u8>,
    start: usize,
    opened: u64,
    clear: Vec<u8>,
}

impl Reader {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        self.start = 0;
        self.bytes.extend_from_slice(bytes);
    }

    /// The next whole body, if it has arrived.
    pub(super) fn next(&mut self, limit: usize, cipher: Option<&Cipher>) -> Result<Option<&[u8]>, Fault> {
        let limit = limit + cipher.map_or(0, |_| TAG_BYTES);
        let Some((prefix, rest)) = self.bytes[self.start..].split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*prefix) as usize;
        if length > limit {
            return Err(Fault::Oversized { length, limit });
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        self.start += prefix.len() + length;
        let Some(cipher) = cipher else { return Ok(Some(body)) };
        self.opened += 1;
        cipher.open(self.opened - 1, body, &mut self.clear).map(Some)
    }

    /// The fault, if the stream were to end here.
    pub(super) fn truncation(&self) -> Option<Fault> {
        let held = self.bytes.len() - self.start;
        (held > 0).then_some(Fault::Truncated(held))
    }
}

/// Framed bytes that the network has yet to take.
#[derive(Default)]
pub(super) struct Writer {
    bytes: Vec<u8>,
    start: usize,
    cipher: Option<Cipher>,
    sealed: u64,
    clear: Vec<u8>,
}

impl Writer {
    /// Seals every later body.
    pub(super) fn seal_with(&mut self, cipher: Cipher) {
        self.cipher = Some(cipher);
    }

    /// Frames whatever `fill` appends.
    pub(super) fn frame(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        let prefix = self.bytes.len();
        self.bytes.extend_from_slice(&[0; 4]);
        if let Some(cipher) = &self.cipher {
            self.clear.clear();
            fill(&mut self.clear);
            cipher.seal(self.sealed, &self.clear, &mut self.bytes);
            self.sealed += 1;
        } else {
            fill(&mut self.bytes);
        }
        let length = self.bytes.len() - prefix - 4;
        assert!(length <= BODY_LIMIT + self.cipher.as_ref().map_or(0, |_| TAG_BYTES), "a frame's body is too long");
        self.bytes[prefix..prefix + 4].copy_from_slice(&(length as u32).to_le_bytes());
    }

    pub(super) fn pending(&self) -> &[u8] {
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
