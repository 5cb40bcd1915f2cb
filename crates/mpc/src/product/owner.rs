//! The end of the product that owns the matrix.

use base::error::Result;
use base::node::NodeId;

use super::agreed::{Recipient, stretches};
use crate::channel::{Channel, Link, Message};
use crate::random::SecretRandom;
use crate::rlwe::{Blinds, Matrix, Products, Ring, Scale};

/// The hints in one message.
const HINTS_AT_ONCE: usize = 64;
const WAITING: &str = "send its vectors";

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
        let link = &mut Link { channel, peer: self.holder };
        let ring = match link.receive("send the seed").await? {
            Message::Contributions(all) if all.contains(&self.bytes) => Ring::new(&all, matrix.rows()),
            _ => return Err(link.unexpected("a seed with this node's part in it")),
        };
        let mut blinds = Blinds::default();
        while let Some(hints) = blinds.next_hints(&ring, matrix, HINTS_AT_ONCE, &mut self.random) {
            channel.send(self.holder, Message::Hints(hints))?;
        }
        Ok(Owner { holder: self.holder, keys: Some((blinds, self.random)) })
    }
}

/// Multiplies one holder's vectors by some columns of its matrix. Products go by input and then by vector.
pub struct Owner {
    holder: NodeId,
    keys: Option<(Blinds, SecretRandom)>,
}

impl Owner {
    /// An owner that is sent the vectors in the clear.
    pub fn plain(holder: NodeId) -> Self {
        Self { holder, keys: None }
    }

    /// Takes so many vectors, and gives what the owner is to have of their products.
    pub async fn multiply(
        &mut self,
        channel: &mut dyn Channel,
        matrix: &dyn Matrix,
        vectors: usize,
        scale: Scale,
        to: Recipient,
    ) -> Result<Vec<i64>> {
        let link = &mut Link { channel, peer: self.holder };
        let (replies, mut own) = if let Some((blinds, random)) = &mut self.keys {
            let products = encrypted_products(link, blinds, matrix, vectors, scale).await?;
            if to == Recipient::Holder { (products.reply(random), Vec::new()) } else { products.reply_masked(random) }
        } else {
            let sums = plain_products(link, matrix, vectors).await?;
            match to {
                Recipient::Holder => (sums, Vec::new()),
                Recipient::Owner => return Ok(scale.all_signed(sums)),
                Recipient::Neither => (vec![0; sums.len()], sums),
            }
        };
        link.send_now(Message::Sums(replies))?;
        if to == Recipient::Owner {
            match link.receive("decrypt the sums").await? {
                Message::Sums(theirs) if theirs.len() == own.len() => {
                    own.iter_mut().zip(theirs).for_each(|(own, theirs)| *own = own.wrapping_add(theirs));
                }
                _ => return Err(link.unexpected("a decrypted sum for each input and vector")),
            }
        }
        Ok(scale.all_signed(own))
    }
}

async fn plain_products(link: &mut Link<'_>, matrix: &dyn Matrix, vectors: usize) -> Result<Vec<u64>> {
    let mut sums = vec![0; matrix.inputs().len() * vectors];
    for stretch in stretches(matrix.rows(), vectors) {
        match link.receive(WAITING).await? {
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
    let receive = async |link: &mut Link<'_>| match link.receive(WAITING).await? {
        Message::Encrypted(bytes) => Ok(bytes),
        _ => Err(link.unexpected("an encrypted vector")),
    };
    let mut products =
        Products::begin(blinds, matrix, scale, vectors, &receive(link).await?).map_err(link.refusing())?;
    for stretch in stretches(matrix.rows(), vectors) {
        products.add(stretch.items.len(), &receive(link).await?).map_err(link.refusing())?;
        if stretch.earns_more {
            link.send_now(Message::More)?;
        }
    }
    Ok(products)
}
