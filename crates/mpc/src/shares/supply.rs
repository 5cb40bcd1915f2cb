//! Random oblivious transfers in each direction, made ahead of their use.
//!
//! They come in pieces. Whenever one is used up, its sender makes another and sends the message for it, so only a step
//! that needs more than the whole reserve waits for transfers. A step takes those that it sends before those that it
//! chooses by, so that the parties never wait for each other at once.

use std::collections::VecDeque;

use base::error::Result;

use super::{Link, Side};
use crate::random::SecretRandom;
use crate::transfer::base::Offer;
use crate::transfer::{ChosenKeys, SentKeys, extension, silent};
use crate::{Block, Malformed};

/// The least transfers in a piece, and the pieces in reserve. More would crowd the processor's cache.
const PIECE: usize = 1 << 14;
const RESERVE: usize = 8;
/// Transfers are taken in multiples of this, so that their bits fill whole bytes.
pub(super) const GROUP: usize = 8;

/// The security of a direction's one secret wears with its use: see docs/transfers.md.
const MOST_PIECES: usize = (1 << 30) / PIECE;

/// It lives in memory only, and gives each transfer out once.
pub struct Supply {
    pub(super) side: Side,
    pub(super) sending: Sending,
    pub(super) choosing: Choosing,
    pub(super) random: SecretRandom,
}

impl Supply {
    /// What starting one costs the link.
    pub const START_BYTES: u64 = 2_900_000;

    /// Both parties do the same at once. It takes two round trips.
    pub async fn start(side: Side, link: &mut dyn Link) -> Result<Self> {
        let mut random = SecretRandom::new()?;
        let (offer, point) = Offer::new(&mut random);
        link.send_bytes(point.to_vec())?;

        let their_point = link.receive_bytes().await?.try_into().map_err(|_| Malformed("a point of the wrong length"));
        let answered = their_point.and_then(|point| extension::Sender::new(&point, &mut random));
        let (sender, answers) = answered.map_err(|problem| link.refuse(problem))?;
        link.send_bytes(answers.into_flattened())?;

        let receiver = match link.receive_bytes().await?.as_chunks() {
            (answers, []) => extension::Receiver::new(offer, answers),
            _ => Err(Malformed("a point of the wrong length")),
        };
        let (receiver, first) = silent::Receiver::new(receiver.map_err(|problem| link.refuse(problem))?, &mut random);
        link.send_bytes(first)?;

        let their_first = link.receive_bytes().await?;
        let sender = silent::Sender::new(sender, &their_first, &mut random).map_err(|problem| link.refuse(problem))?;
        let mut sending = Sending { sender, piece: None, used: 0, spent: 0, next_piece: None, next_message: None };
        (0..RESERVE).try_for_each(|_| link.send_bytes(sending.sender.extend(PIECE)))?;
        let mut choosing = Choosing {
            receiver,
            messages: VecDeque::new(),
            unread: RESERVE,
            piece: None,
            used: 0,
            spent: 0,
            next_piece: None,
        };
        choosing.catch_up(link).await?;
        Ok(Self { side, sending, choosing, random })
    }

    /// Does the work for each direction's next piece now, so that no step has to. It sends nothing.
    pub fn work_ahead(&mut self) {
        let (Sending { sender, next_piece, next_message, .. }, choosing) = (&mut self.sending, &mut self.choosing);
        next_message.get_or_insert_with(|| sender.extend(PIECE));
        *next_piece = next_piece.take().or_else(|| sender.take());
        if choosing.next_piece.is_none() {
            choosing.next_piece =
                choosing.messages.pop_front().map(|message| choosing.receiver.extend(PIECE, &message));
        }
    }

    /// Whether it is time to start another. Between steps, both parties get the same answer.
    pub fn is_worn(&self) -> bool {
        self.sending.spent + self.choosing.spent >= MOST_PIECES
    }
}

/// The transfers in which this party has both keys.
pub(super) struct Sending {
    sender: silent::Sender,
    /// The piece in use, and how much of it has been.
    piece: Option<SentKeys>,
    used: usize,
    /// How many pieces are used up.
    spent: usize,
    /// What was made ahead.
    next_piece: Option<SentKeys>,
    next_message: Option<Vec<u8>>,
}

impl Sending {
    /// Shows `spend` the keys of the next `count` transfers, a run at a time, with the number of the run's first.
    pub(super) fn take(
        &mut self,
        link: &mut dyn Link,
        count: usize,
        mut spend: impl FnMut(usize, [&[Block]; 2]),
    ) -> Result<()> {
        let mut taken = 0;
        while taken < count {
            let piece = self
                .piece
                .take()
                .or_else(|| self.next_piece.take())
                .or_else(|| self.sender.take())
                .expect("there is a reserve");
            let keys = &piece.keys;
            let run = self.used..keys[0].len().min(self.used + count - taken);
            let end = run.end.next_multiple_of(GROUP);
            #[cfg(feature = "audit")]
            keys[0][run.clone()].iter().step_by(GROUP).for_each(|&key| crate::spent::note(key));
            spend(taken, [&keys[0][run.clone()], &keys[1][run.clone()]]);
            (taken, self.used) = (taken + run.len(), end % keys[0].len());
            if self.used == 0 {
                self.spent += 1;
                link.send_bytes(self.next_message.take().unwrap_or_else(|| self.sender.extend(PIECE)))?;
            } else {
                self.piece = Some(piece);
            }
        }
        Ok(())
    }
}

/// The transfers in which this party has a random choice, and the key that it picks.
pub(super) struct Choosing {
    receiver: silent::Receiver,
    /// The reserve stays as the sender's short messages, until it is needed.
    messages: VecDeque<Vec<u8>>,
    /// The messages that the sender has sent, or is about to, and that are not yet among those.
    unread: usize,
    piece: Option<ChosenKeys>,
    used: usize,
    spent: usize,
    next_piece: Option<std::result::Result<ChosenKeys, Malformed>>,
}

impl Choosing {
    async fn read_message(&mut self, link: &mut dyn Link) -> Result<()> {
        self.messages.push_back(link.receive_bytes().await?);
        self.unread -= 1;
        Ok(())
    }

    /// Reads the messages that stand before whatever else the sender has to say.
    pub(super) async fn catch_up(&mut self, link: &mut dyn Link) -> Result<()> {
        while self.unread > 0 {
            self.read_message(link).await?;
        }
        Ok(())
    }

    async fn next_piece(&mut self, link: &mut dyn Link) -> Result<ChosenKeys> {
        if let Some(piece) = self.next_piece.take() {
            return piece.map_err(|problem| link.refuse(problem));
        }
        if self.messages.is_empty() {
            self.read_message(link).await?;
        }
        let message = self.messages.pop_front().expect("one was just read");
        self.receiver.extend(PIECE, &message).map_err(|problem| link.refuse(problem))
    }

    /// As [`Sending::take`], with each transfer's choice and key.
    pub(super) async fn take(
        &mut self,
        link: &mut dyn Link,
        count: usize,
        mut spend: impl FnMut(usize, &[u8], &[Block]),
    ) -> Result<()> {
        let mut taken = 0;
        while taken < count {
            let piece = match self.piece.take() {
                Some(piece) => piece,
                None => self.next_piece(link).await?,
            };
            let run = self.used..piece.keys.len().min(self.used + count - taken);
            spend(taken, &piece.choices[run.clone()], &piece.keys[run.clone()]);
            (taken, self.used) = (taken + run.len(), run.end.next_multiple_of(GROUP) % piece.keys.len());
            if self.used == 0 {
                (self.unread, self.spent) = (self.unread + 1, self.spent + 1);
            } else {
                self.piece = Some(piece);
            }
        }
        Ok(())
    }
}
