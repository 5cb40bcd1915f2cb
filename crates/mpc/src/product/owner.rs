//! The end of the product that owns the matrix.

use super::follower::Follower;
use super::hints;
use super::opening::Answerer;
use crate::ot::start;
use crate::shares::low_bits;
use base::error::Result;
use base::node::NodeId;

use super::agreed::stretches;
use crate::channel::{Channel, Link, Message};
use crate::random::SecretRandom;
use crate::rlwe::{Blinds, Matrix, Products, Ring, Scale};

/// An owner that has sent its part of the seed, and awaits the others'.
pub struct Contribution {
    holder: NodeId,
    bytes: [u8; 32],
    random: SecretRandom,
}

impl Contribution {
    /// Only queues it, so that it can share a packet with other messages.
    pub fn send(channel: &mut dyn Channel, holder: NodeId) -> Result<Self> {
        let mut random = SecretRandom::new()?;
        let bytes = random.bytes();
        channel.send(holder, Message::Contribution(bytes))?;
        Ok(Self { holder, bytes, random })
    }

    /// Takes the seed, and sends the hints of the `matrix`, which has all of this party's inputs.
    pub async fn start(mut self, channel: &mut dyn Channel, matrix: &dyn Matrix) -> Result<Owner> {
        let link = &mut Link::new(channel, self.holder);
        let ring = Ring::new(&self.receive_parts(link).await?, matrix.rows());
        let answerer = Answerer(start::answer(link, &mut self.random).await?);
        let blinds = hints::send(channel, &[self.holder], &ring, matrix, &mut self.random)?;
        Ok(Owner { holder: self.holder, keys: Some((blinds, answerer)) })
    }

    /// The same where the holder is the first party of a session, and shares its vectors with a `second`.
    pub async fn follow(mut self, channel: &mut dyn Channel, second: NodeId, matrix: &dyn Matrix) -> Result<Follower> {
        let parts = self.receive_parts(&mut Link::new(channel, self.holder)).await?;
        let ring = hints::followed_ring(&parts, matrix.rows());
        let blinds = hints::send(channel, &[self.holder, second], &ring, matrix, &mut self.random)?;
        Ok(Follower { first: self.holder, second, blinds })
    }

    async fn receive_parts(&self, link: &mut Link<'_>) -> Result<Vec<[u8; 32]>> {
        match link.receive("send the seed").await? {
            Message::Contributions(all) if all.contains(&self.bytes) => Ok(all),
            _ => Err(link.unexpected("a seed with this node's part in it")),
        }
    }
}

/// Multiplies one holder's vectors by some columns of its matrix. Products go by input and then by vector.
pub struct Owner {
    holder: NodeId,
    keys: Option<(Blinds, Answerer)>,
}

impl Owner {
    /// An owner that is sent the vectors in the clear.
    pub fn plain(holder: NodeId) -> Self {
        Self { holder, keys: None }
    }

    /// Takes so many vectors, and gives the holder their products.
    pub async fn multiply(
        &mut self,
        channel: &mut dyn Channel,
        matrix: &dyn Matrix,
        vectors: usize,
        scale: Scale,
    ) -> Result<()> {
        let link = &mut Link::new(channel, self.holder);
        let Some((blinds, answerer)) = &mut self.keys else {
            let sums = plain_products(link, matrix, vectors).await?;
            return link.send_now(Message::Sums(sums.iter().map(|sum| sum & low_bits(scale.width())).collect()));
        };
        let shares = encrypted_products(link, blinds, matrix, vectors, scale).await?.shares();
        answerer.answer(link, &shares, scale).await
    }
}

async fn plain_products(link: &mut Link<'_>, matrix: &dyn Matrix, vectors: usize) -> Result<Vec<u64>> {
    let mut sums = vec![0; matrix.inputs().len() * vectors];
    for stretch in stretches(matrix.rows(), vectors) {
        match link.receive("send its vectors").await? {
            Message::Plain(values) if values.len() == stretch.items.len() * vectors => {
                matrix.add_products(stretch.items, &values, vectors, &mut sums);
            }
            _ => return Err(link.unexpected("a vector with an entry for every row")),
        }
        if stretch.earns_more {
            link.send_now(Message::More)?;
        }
    }
    Ok(sums)
}

async fn encrypted_products<'a>(
    link: &mut Link<'_>,
    blinds: &Blinds,
    matrix: &'a dyn Matrix,
    vectors: usize,
    scale: Scale,
) -> Result<Products<'a>> {
    let mut products =
        Products::begin(blinds, matrix, scale, vectors, &link.receive_encrypted().await?).map_err(link.refusing())?;
    for stretch in stretches(matrix.rows(), vectors) {
        products
            .add(&link.receive_encrypted().await?, vec![0; stretch.items.len() * vectors])
            .map_err(link.refusing())?;
        if stretch.earns_more {
            link.send_now(Message::More)?;
        }
    }
    Ok(products)
}
