//! What a frame's body holds once a connection is open.

use base::cause::Failure;
use base::console::is_bidi_control;
use bincode::{Decode, Encode};

use super::fault::Fault;
use super::framing::{BODY_LIMIT, CONTROL_LIMIT, Writer};

/// The most bytes of a packet in one frame, after the kind and the acknowledgement.
pub(super) const PIECE_LIMIT: usize = BODY_LIMIT - 9;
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
    let hidden = |c: char| c.is_control() || is_bidi_control(c) || matches!(c, '\u{2028}' | '\u{2029}');
    text.chars().take(TEXT_LIMIT).map(|c| if hidden(c) { ' ' } else { c }).collect()
}
