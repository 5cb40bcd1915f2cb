//! The first party's end of the followers' products: it sends them vectors at the pace of their answers.

use std::collections::VecDeque;

use base::error::Result;
use base::node::NodeId;

use super::follower;
use crate::channel::{Channel, Link, Message};
use crate::shares::Side;
use crate::window::WINDOW_BYTES;

/// A piece of a product that a follower has yet to answer.
pub(super) struct Sent {
    pub(super) follower: NodeId,
    pub(super) product: usize,
    /// About the bytes of all pieces before it.
    pub(super) start: usize,
    /// A product's last piece is answered by so many terms, and any other by a call for more.
    pub(super) terms: Option<usize>,
}

#[derive(Default)]
pub(super) struct Forwarding {
    unanswered: VecDeque<Sent>,
    /// Each follower's masked terms, with its node and the number of their product.
    answers: Vec<(usize, NodeId, Vec<u64>)>,
}

impl Forwarding {
    /// Waits only for a follower that is two windows behind.
    pub(super) async fn send(&mut self, channel: &mut dyn Channel, piece: Sent, bytes: Vec<u8>) -> Result<()> {
        self.take_answers(channel, piece.start.saturating_sub(2 * WINDOW_BYTES)).await?;
        Link::new(channel, piece.follower).send_now(Message::Encrypted(bytes))?;
        self.unanswered.push_back(piece);
        Ok(())
    }

    pub(super) async fn finish(mut self, channel: &mut dyn Channel) -> Result<Vec<(usize, NodeId, Vec<u64>)>> {
        self.take_answers(channel, usize::MAX).await.map(|()| self.answers)
    }

    /// Those to the pieces that start before an `end`.
    async fn take_answers(&mut self, channel: &mut dyn Channel, end: usize) -> Result<()> {
        while let Some(&Sent { follower, product, terms, .. }) = self.unanswered.front().filter(|sent| sent.start < end)
        {
            self.unanswered.pop_front();
            let link = &mut Link::new(channel, follower);
            match terms {
                Some(count) => {
                    self.answers.push((product, follower, follower::take_over(link, Side::First, count).await?))
                }
                None if matches!(link.receive("take in its vectors").await?, Message::More) => {}
                None => return Err(link.unexpected("a call for more rows")),
            }
        }
        Ok(())
    }
}
