//! The end of the product that holds the vectors.

use crate::shares::low_bits;
use std::collections::BTreeMap;

use base::error::Result;
use base::node::NodeId;

use super::agreed::{Vectors, stretches, values_of};
use super::hints;
use super::opening::{Asked, Asker};
use crate::channel::{Channel, Link, Message};
use crate::ot::start;
use crate::random::SecretRandom;
use crate::rlwe::{Encryptor, Hints, Matrix, Ring, Scale};

/// Has several owners multiply the same vectors.
pub struct Holder(Option<Keys>);

struct Keys {
    ring: Ring,
    owners: BTreeMap<NodeId, (Hints, Asker)>,
    random: SecretRandom,
}

impl Holder {
    /// A holder that sends its vectors in the clear.
    pub fn plain() -> Self {
        Self(None)
    }

    /// A holder that encrypts vectors of so many `rows`. Each of the `owners` comes with its number of inputs.
    pub async fn start(channel: &mut dyn Channel, owners: &[(NodeId, usize)], rows: usize) -> Result<Self> {
        let mut random = SecretRandom::new()?;
        let mut contributions = vec![random.bytes()];
        for &(peer, _) in owners {
            contributions.push(hints::receive_contribution(&mut Link::new(channel, peer)).await?);
        }
        broadcast(channel, owners, Message::Contributions(contributions.clone()))?;
        let offers = owners.iter().map(|&(peer, _)| start::offer(&mut Link::new(channel, peer), &mut random));
        let offers = offers.collect::<Result<Vec<_>>>()?;
        let mut keys = Keys { ring: Ring::new(&contributions, rows), owners: BTreeMap::new(), random };
        for (&(peer, count), offer) in owners.iter().zip(offers) {
            let link = &mut Link::new(channel, peer);
            let asker = Asker(start::accept(link, offer).await?);
            keys.owners.insert(peer, (hints::receive(link, count, None).await?, asker));
        }
        Ok(Self(Some(keys)))
    }

    /// Whether owners are kept from seeing the vectors.
    pub fn encrypts(&self) -> bool {
        self.0.is_some()
    }

    /// Gives the products with the holder's `own` matrix, and those with each owner's, by input and then by
    /// vector. Each owner in `asked` has been told to multiply by the inputs that are listed with it.
    pub async fn multiply(
        &mut self,
        channel: &mut dyn Channel,
        own: &dyn Matrix,
        asked: &[(NodeId, Vec<usize>)],
        vectors: &dyn Vectors,
        scale: Scale,
    ) -> Result<(Vec<i64>, Vec<Vec<i64>>)> {
        let mut openings = self.send(channel, asked, own.rows(), vectors, scale).await?.into_iter();
        let own_sums = own_products(own, vectors);
        let is_in_range = |&sum: &u64| sum <= low_bits(scale.width());
        let mut replies = Vec::new();
        for &(peer, ref inputs) in asked {
            let link = &mut Link::new(channel, peer);
            let sums = match openings.next() {
                Some(opening) => opening.results(link, scale).await?,
                None => match link.receive("send its sums").await? {
                    Message::Sums(sums)
                        if sums.len() == inputs.len() * vectors.count() && sums.iter().all(is_in_range) =>
                    {
                        sums
                    }
                    _ => return Err(link.unexpected("a sum for each input and vector")),
                },
            };
            replies.push(scale.all_signed(sums));
        }
        Ok((own_sums, replies))
    }

    /// Gives what opens each owner's results, if the vectors are encrypted.
    async fn send(
        &mut self,
        channel: &mut dyn Channel,
        asked: &[(NodeId, Vec<usize>)],
        rows: usize,
        vectors: &dyn Vectors,
        scale: Scale,
    ) -> Result<Vec<Asked>> {
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let Some(Keys { ring, owners, random }) = &mut self.0 else {
            return send_rows(channel, asked, rows, vectors, Message::Plain).await.map(|()| Vec::new());
        };
        let (mut encryptor, first) = Encryptor::begin(ring, scale, vectors.count(), random);
        broadcast(channel, asked, Message::Encrypted(first))?;
        send_rows(channel, asked, rows, vectors, |values| Message::Encrypted(encryptor.encrypt(&values))).await?;
        let ask = |(peer, inputs): &(NodeId, Vec<usize>)| {
            let (hints, asker) = owners.get_mut(peer).expect("only owners are asked");
            asker.ask(&mut Link::new(channel, *peer), &encryptor.shares(hints, inputs), scale, random)
        };
        asked.iter().map(ask).collect()
    }
}

async fn send_rows(
    channel: &mut dyn Channel,
    asked: &[(NodeId, Vec<usize>)],
    rows: usize,
    vectors: &dyn Vectors,
    mut message: impl FnMut(Vec<u64>) -> Message,
) -> Result<()> {
    for stretch in stretches(rows, vectors.count()) {
        for &(peer, _) in asked.iter().filter(|_| stretch.awaits_more) {
            let link = &mut Link::new(channel, peer);
            if !matches!(link.receive("take in its vectors").await?, Message::More) {
                return Err(link.unexpected("a call for more rows"));
            }
        }
        broadcast(channel, asked, message(values_of(vectors, stretch.items)))?;
    }
    Ok(())
}

fn broadcast<T>(channel: &mut dyn Channel, owners: &[(NodeId, T)], message: Message) -> Result<()> {
    let copies = std::iter::repeat_n(message, owners.len());
    owners.iter().zip(copies).try_for_each(|(&(owner, _), message)| channel.send(owner, message))?;
    channel.flush()
}

fn own_products(matrix: &dyn Matrix, vectors: &dyn Vectors) -> Vec<i64> {
    let mut sums = vec![0; matrix.inputs().len() * vectors.count()];
    for stretch in stretches(if sums.is_empty() { 0 } else { matrix.rows() }, vectors.count()) {
        matrix.add_products(stretch.items.clone(), &values_of(vectors, stretch.items), vectors.count(), &mut sums);
    }
    bytemuck::cast_vec(sums)
}
