//! The packets to and from one peer, counted so that they outlive any one connection.

use std::collections::VecDeque;

use base::cause::Failure;

use super::fault::Fault;
use super::frame::{Content, Control, Frame, PIECE_LIMIT};
use super::framing::Writer;
use super::version::PACKET_LIMIT;

/// Frames are laid out only this far ahead of the network, so that a long packet is not held twice.
const WRITE_AHEAD: usize = 256 << 10;
/// A peer that only sends hears back after this many frames, so that it can let go of them.
const ACKNOWLEDGE_EVERY: u64 = 16;
/// The most bytes that may wait for this node to ask for them.
const BACKLOG_LIMIT: usize = 2 * PACKET_LIMIT;
/// What a waiting packet costs beyond its bytes. Without it, empty packets would be free.
const PACKET_OVERHEAD: usize = 64;

enum Counted {
    Piece { bytes: Vec<u8>, last: bool },
    Goodbye { failure: Option<Failure> },
}

#[derive(Default)]
pub(super) struct Stream {
    /// Frames from number `acknowledged` on. Those before number `sent` went out on the current connection.
    kept: VecDeque<Counted>,
    acknowledged: u64,
    sent: u64,
    said_goodbye: bool,
    received: u64,
    /// The last value of `received` that the peer was told.
    reported: u64,
    partial: Vec<u8>,
    inbox: VecDeque<Vec<u8>>,
    backlog: usize,
    heard_goodbye: bool,
}

impl Stream {
    pub(super) fn queue(&mut self, packet: Vec<u8>) {
        if packet.len() <= PIECE_LIMIT {
            return self.kept.push_back(Counted::Piece { bytes: packet, last: true });
        }
        let count = packet.len().div_ceil(PIECE_LIMIT);
        let pieces = packet.chunks(PIECE_LIMIT).zip(1..);
        self.kept.extend(pieces.map(|(bytes, number)| Counted::Piece { bytes: bytes.to_vec(), last: number == count }));
    }

    /// Only the first goodbye is said.
    pub(super) fn queue_goodbye(&mut self, failure: Option<Failure>) {
        if !std::mem::replace(&mut self.said_goodbye, true) {
            self.kept.push_back(Counted::Goodbye { failure });
        }
    }

    pub(super) fn take(&mut self) -> Option<Vec<u8>> {
        let packet = self.inbox.pop_front()?;
        self.backlog -= packet.len() + PACKET_OVERHEAD;
        Some(packet)
    }

    pub(super) fn received(&self) -> u64 {
        self.received
    }

    pub(super) fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    pub(super) fn heard_goodbye(&self) -> bool {
        self.heard_goodbye
    }

    pub(super) fn is_delivered(&self) -> bool {
        self.kept.is_empty()
    }

    pub(super) fn holds_packets(&self) -> bool {
        matches!(self.kept.front(), Some(Counted::Piece { .. }))
    }

    pub(super) fn owes_acknowledgement(&self) -> bool {
        self.received - self.reported >= if self.heard_goodbye { 1 } else { ACKNOWLEDGE_EVERY }
    }

    /// Goes on over a new connection, from the first frame that the peer lacks.
    pub(super) fn resume(&mut self, peer_received: u64) -> Result<(), Fault> {
        self.acknowledge(peer_received)?;
        self.sent = peer_received;
        self.reported = self.received;
        Ok(())
    }

    fn acknowledge(&mut self, count: u64) -> Result<(), Fault> {
        if !(self.acknowledged..=self.sent).contains(&count) {
            return Err(Fault::Acknowledgement { count, least: self.acknowledged, most: self.sent });
        }
        self.kept.drain(..(count - self.acknowledged) as usize);
        self.acknowledged = count;
        Ok(())
    }

    /// Takes in one frame. Returns the failure, if the frame reports one.
    pub(super) fn read(&mut self, body: &[u8]) -> Result<Option<Failure>, Fault> {
        let frame = Frame::parse(body)?;
        self.acknowledge(frame.received)?;
        match frame.content {
            Content::Control(Control::Heartbeat) => return Ok(None),
            _ if self.heard_goodbye => return Err(Fault::Malformed("it follows a goodbye")),
            Content::Control(Control::Goodbye { failure }) => {
                self.received += 1;
                self.heard_goodbye = true;
                return Ok(failure);
            }
            Content::Piece { bytes, last } => self.assemble(bytes, last)?,
        }
        self.received += 1;
        Ok(None)
    }

    fn assemble(&mut self, bytes: &[u8], last: bool) -> Result<(), Fault> {
        if self.partial.len() + bytes.len() > PACKET_LIMIT {
            return Err(Fault::LongPacket);
        }
        self.backlog += bytes.len() + if last { PACKET_OVERHEAD } else { 0 };
        if self.backlog > BACKLOG_LIMIT {
            return Err(Fault::Flood(BACKLOG_LIMIT));
        }
        self.partial.extend_from_slice(bytes);
        if last {
            self.inbox.push_back(std::mem::take(&mut self.partial));
        }
        Ok(())
    }

    /// Lays out the frames that are next to go.
    pub(super) fn write(&mut self, writer: &mut Writer) {
        while !self.heard_goodbye && writer.pending().len() < WRITE_AHEAD {
            let content = match self.kept.get((self.sent - self.acknowledged) as usize) {
                Some(Counted::Piece { bytes, last }) => Content::Piece { bytes, last: *last },
                Some(Counted::Goodbye { failure }) => Content::Control(Control::Goodbye { failure: *failure }),
                None => break,
            };
            Frame { received: self.received, content }.write(writer);
            self.sent += 1;
            self.reported = self.received;
        }
        if self.owes_acknowledgement() {
            self.write_control(Control::Heartbeat, writer);
        }
    }

    pub(super) fn write_control(&mut self, control: Control, writer: &mut Writer) {
        Frame { received: self.received, content: Content::Control(control) }.write(writer);
        self.reported = self.received;
    }
}
