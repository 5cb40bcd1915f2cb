//! A party that lends its matrix to a session, and holds no share.
//!
//! The first party adds its own encrypted shares to the second's, and sends the follower the sum, which is encrypted under the sum of
//! their secrets. Both have the follower's hints. The follower gives its term to the first party under a mask that the second takes
//! off its own share. So it learns nothing even with the help of one of the two.

use base::error::Result;
use base::node::NodeId;

use super::agreed::stretches;
use crate::channel::{Channel, Link, Message};
use crate::noisy::NoisyShares;
use crate::rlwe::{Blinds, Matrix, Products, Scale};
use crate::shares::Side;

/// The terms in one message.
const MESSAGE_TERMS: usize = 1 << 20;

/// [`Contribution::follow`](super::Contribution::follow) starts one.
pub struct Follower {
    pub(super) first: NodeId,
    pub(super) second: NodeId,
    pub(super) blinds: Blinds,
}

impl Follower {
    /// Takes part in one product, of at most so many vectors. `select` gives the part of its matrix that has some inputs, if any does.
    pub async fn multiply<M: Matrix>(
        &self,
        channel: &mut dyn Channel,
        scale: Scale,
        most_vectors: usize,
        select: impl FnOnce(&[usize]) -> Option<M>,
    ) -> Result<()> {
        let link = &mut Link::new(channel, self.first);
        let asked = match link.receive("send its vectors").await? {
            Message::Inputs(vectors, inputs) if (1..=most_vectors).contains(&(vectors as usize)) => {
                select(&Vec::from_iter(inputs.into_iter().map(|input| input as usize))).zip(Some(vectors as usize))
            }
            _ => None,
        };
        let (matrix, vectors) =
            asked.ok_or_else(|| link.unexpected("some of this node's inputs, and not too many vectors"))?;
        let first = link.receive_encrypted().await?;
        let mut products = Products::begin(&self.blinds, &matrix, scale, vectors, &first).map_err(link.refusing())?;
        for stretch in stretches(matrix.rows(), vectors) {
            link.channel.send(self.first, Message::More)?;
            let rows = link.receive_encrypted().await?;
            products.add(&rows, vec![0; stretch.items.len() * vectors]).map_err(link.refusing())?;
        }
        self.hand_over(channel, NoisyShares::new(products.shares(), scale))
    }

    /// Turns this party's `terms` of some sums into shares of the other two's, who take them over.
    pub fn hand_over(&self, channel: &mut dyn Channel, terms: NoisyShares) -> Result<()> {
        for terms in terms.into_words().chunks(MESSAGE_TERMS) {
            let masks = channel.masks(self.second, terms.len())?;
            let masked = terms.iter().zip(masks).map(|(term, mask)| term.wrapping_add(mask));
            channel.send(self.first, Message::Sums(masked.collect()))?;
        }
        channel.flush()
    }
}

/// The shares of the party on this `side`, in so many terms of the follower on the `link`.
pub(crate) async fn take_over(link: &mut Link<'_>, side: Side, count: usize) -> Result<Vec<u64>> {
    if side == Side::Second {
        return Ok(link.channel.masks(link.peer, count)?.into_iter().map(u64::wrapping_neg).collect());
    }
    let mut shares = Vec::new();
    for terms in base::ranges::cut(0..count, MESSAGE_TERMS) {
        match link.receive("send its sums").await? {
            Message::Sums(words) if words.len() == terms.len() => shares.extend(words),
            _ => return Err(link.unexpected("its term of each sum")),
        }
    }
    Ok(shares)
}
