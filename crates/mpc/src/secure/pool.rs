//! The pool of random OTs in each direction, made ahead of their use as in Beaver's "Precomputing Oblivious Transfer"
//! (1995).
//!
//! They come in pieces. Whenever one is used up, its sender makes another and sends the message for it, so only a step
//! that needs more than the whole reserve waits for transfers. A step takes those that it sends before those that it
//! chooses by, so that the parties never wait for each other at once.

use std::collections::VecDeque;
use std::ops::Range;

use base::error::Result;

use super::planes;
use crate::block::Block;
use crate::channel::{Link, Malformed, Message};
use crate::ot::base::Offer;
use crate::ot::{ChosenKeys, SentKeys, extension, silent};
use crate::random::SecretRandom;
use crate::shares::Side;

/// The least transfers in a piece, and the pieces in reserve. More would crowd the processor's cache.
const PIECE: usize = 1 << 14;
const RESERVE: usize = 8;
/// Transfers are taken in multiples of this, so that their bits fill whole bytes.
const GROUP: usize = 8;

/// The security of a direction's one secret wears with its use: see docs/transfers.md.
pub(super) const MOST_PIECES: usize = (1 << 30) / PIECE;

/// It lives in memory only, and gives each transfer out once.
pub(crate) struct Pool {
    pub(super) side: Side,
    pub(super) sending: Sending,
    pub(super) choosing: Choosing,
    pub(super) random: SecretRandom,
}

impl Pool {
    /// Both parties do the same at once. It takes two round trips.
    pub(crate) async fn start(link: &mut Link<'_>, side: Side) -> Result<Self> {
        const BAD_POINT: Malformed = Malformed("a point of the wrong length");
        let mut random = SecretRandom::new()?;
        let (offer, point) = Offer::new(&mut random);
        link.send_now(Message::Padded(point.to_vec()))?;

        let their_point = link.receive_padded().await?.try_into().map_err(|_| BAD_POINT);
        let answered = their_point.and_then(|point| extension::Sender::new(&point, &mut random));
        let (sender, answers) = answered.map_err(link.refusing())?;
        link.send_now(Message::Padded(answers.into_flattened()))?;

        let receiver = match link.receive_padded().await?.as_chunks() {
            (answers, []) => extension::Receiver::new(offer, answers),
            _ => Err(BAD_POINT),
        };
        let (receiver, first) = silent::Receiver::new(receiver.map_err(link.refusing())?, &mut random);
        link.send_now(Message::Padded(first))?;

        let their_first = link.receive_padded().await?;
        let mut sender = silent::Sender::new(sender, &their_first, &mut random).map_err(link.refusing())?;
        (0..RESERVE).try_for_each(|_| link.send_now(Message::Padded(sender.extend(PIECE))))?;
        let sending = Sending { sender, pieces: VecDeque::new(), cursor: Cursor::default(), next_message: None };
        let mut choosing = Choosing {
            receiver,
            messages: VecDeque::new(),
            read: 0,
            pieces: VecDeque::new(),
            cursor: Cursor::default(),
        };
        choosing.catch_up(link).await?;
        Ok(Self { side, sending, choosing, random })
    }

    /// Appends bits, each 0 or 1, eight to a byte. Random ones fill the last.
    pub(super) fn append_bits(&mut self, mut bits: Vec<u8>, message: &mut Vec<u8>) {
        let spare = self.random.words(1)[0];
        bits.extend((0..bits.len().wrapping_neg() % 8).map(|at| (spare >> at) as u8 & 1));
        planes::append(&bits, std::slice::from_mut(message));
    }

    /// The other party's next message, which must have this length.
    pub(super) async fn receive(&mut self, link: &mut Link<'_>, length: usize) -> Result<Vec<u8>> {
        self.choosing.catch_up(link).await?;
        let bytes = link.receive_padded().await?;
        if bytes.len() == length { Ok(bytes) } else { Err(link.refusing()(Malformed("shares of the wrong length"))) }
    }

    /// Both parties send at once, so this takes half a round trip.
    pub(super) async fn exchange(&mut self, link: &mut Link<'_>, bytes: Vec<u8>, length: usize) -> Result<Vec<u8>> {
        link.send_now(Message::Padded(bytes))?;
        self.receive(link, length).await
    }
}

/// How far one direction's transfers have been given out. It only moves on, and alike at both parties.
#[derive(Default)]
pub(super) struct Cursor {
    /// The pieces that are used up, and the transfers of the next.
    pub(super) spent: usize,
    used: usize,
}

impl Cursor {
    /// Gives out as many of the `wanted` transfers as a piece of this `length` has left. Says if that uses it up.
    fn advance(&mut self, wanted: &mut usize, length: usize) -> (Range<usize>, bool) {
        let run = self.used..length.min(self.used + *wanted);
        *wanted -= run.len();
        self.used = run.end.next_multiple_of(GROUP) % length;
        self.spent += usize::from(self.used == 0);
        (run, self.used == 0)
    }
}

/// The transfers in which this party has both keys.
pub(super) struct Sending {
    sender: silent::Sender,
    /// The piece in use, and any that was made ahead.
    pieces: VecDeque<SentKeys>,
    pub(super) cursor: Cursor,
    next_message: Option<Vec<u8>>,
}

impl Sending {
    pub(super) fn work_ahead(&mut self) {
        self.next_message.get_or_insert_with(|| self.sender.extend(PIECE));
        if self.pieces.len() < 2 {
            self.pieces.extend(self.sender.take());
        }
    }

    /// Shows `spend` the keys of the next `count` transfers, a run at a time.
    pub(super) fn take(
        &mut self,
        link: &mut Link<'_>,
        mut count: usize,
        mut spend: impl FnMut([&[Block]; 2]),
    ) -> Result<()> {
        while count > 0 {
            if self.pieces.is_empty() {
                self.pieces.push_back(self.sender.take().expect("there is a reserve"));
            }
            let [zeros, ones] = &self.pieces[0].keys;
            let (run, is_used_up) = self.cursor.advance(&mut count, zeros.len());
            #[cfg(test)]
            zeros[run.clone()].iter().step_by(GROUP).for_each(|&key| crate::spent::note(key));
            spend([&zeros[run.clone()], &ones[run]]);
            if is_used_up {
                self.pieces.pop_front();
                link.send_now(Message::Padded(self.next_message.take().unwrap_or_else(|| self.sender.extend(PIECE))))?;
            }
        }
        Ok(())
    }
}

/// The transfers in which this party has a random choice, and the key that it picks.
pub(super) struct Choosing {
    receiver: silent::Receiver,
    /// The reserve stays as the sender's short messages, until it is needed. So many have been read in all.
    messages: VecDeque<Vec<u8>>,
    read: usize,
    pieces: VecDeque<std::result::Result<ChosenKeys, Malformed>>,
    pub(super) cursor: Cursor,
}

impl Choosing {
    async fn read_message(&mut self, link: &mut Link<'_>) -> Result<()> {
        self.messages.push_back(link.receive_padded().await?);
        self.read += 1;
        Ok(())
    }

    /// Reads the messages that stand before whatever else the sender has to say.
    async fn catch_up(&mut self, link: &mut Link<'_>) -> Result<()> {
        while self.read < RESERVE + self.cursor.spent {
            self.read_message(link).await?;
        }
        Ok(())
    }

    /// Makes one more piece, unless one is waiting already.
    pub(super) fn work_ahead(&mut self) {
        if self.pieces.len() < 2 {
            self.pieces.extend(self.messages.pop_front().map(|message| self.receiver.extend(PIECE, &message)));
        }
    }

    /// As [`Sending::take`], with each transfer's choice and key.
    pub(super) async fn take(
        &mut self,
        link: &mut Link<'_>,
        mut count: usize,
        mut spend: impl FnMut(&[u8], &[Block]),
    ) -> Result<()> {
        while count > 0 {
            if self.pieces.is_empty() {
                if self.messages.is_empty() {
                    self.read_message(link).await?;
                }
                self.work_ahead();
            }
            let piece = self.pieces[0].as_ref().map_err(|&problem| link.refusing()(problem))?;
            let (run, is_used_up) = self.cursor.advance(&mut count, piece.keys.len());
            spend(&piece.choices[run.clone()], &piece.keys[run]);
            if is_used_up {
                self.pieces.pop_front();
            }
        }
        Ok(())
    }
}
