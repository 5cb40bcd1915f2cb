//! The end of the product that holds the vectors.

use std::collections::BTreeMap;
use std::ops::Range;

use base::error::Result;
use base::node::NodeId;

use super::agreed::{Recipient, stretches};
use crate::channel::{Channel, Link, Message};
use crate::random::SecretRandom;
use crate::rlwe::{Decryptor, Encryptor, Hints, Matrix, Ring, Scale};

/// Some vectors with an entry for each of a matrix's rows, which are made a stretch at a time.
pub trait Vectors {
    /// How many vectors there are.
    fn count(&self) -> usize;

    /// Writes each of these rows' entries in turn. `values` starts as zeros.
    fn fill(&self, rows: Range<usize>, values: &mut [u64]);
}

fn values_of(vectors: &dyn Vectors, rows: Range<usize>) -> Vec<u64> {
    let mut values = vec![0; rows.len() * vectors.count()];
    vectors.fill(rows, &mut values);
    values
}

/// Has several owners multiply the same vectors.
pub struct Holder(Option<Keys>);

struct Keys {
    ring: Ring,
    hints: BTreeMap<NodeId, Hints>,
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
            let link = &mut Link { channel, peer };
            let Message::Contribution(bytes) = link.receive("add to the seed").await? else {
                return Err(link.unexpected("its part of the seed"));
            };
            contributions.push(bytes);
        }
        broadcast(channel, owners, Message::Contributions(contributions.clone()))?;
        let ring = Ring::new(&contributions, rows);
        let mut hints = BTreeMap::new();
        for &(peer, count) in owners {
            hints.insert(peer, receive_hints(&mut Link { channel, peer }, count).await?);
        }
        Ok(Self(Some(Keys { ring, hints, random })))
    }

    /// Whether owners are kept from seeing the vectors.
    pub fn encrypts(&self) -> bool {
        self.0.is_some()
    }

    /// Gives the products with the holder's `own` matrix, and what it is to have of each owner's, by input and then by
    /// vector. Each owner in `asked` has been told to multiply by the inputs that are listed with it.
    pub async fn multiply(
        &mut self,
        channel: &mut dyn Channel,
        own: &dyn Matrix,
        asked: &[(NodeId, Vec<usize>)],
        vectors: &dyn Vectors,
        scale: Scale,
        to: Recipient,
    ) -> Result<(Vec<i64>, Vec<Vec<i64>>)> {
        let mut decryptors = self.send(channel, asked, own.rows(), vectors, scale).await?.into_iter();
        let own_sums = own_products(own, vectors);
        let mut replies = Vec::new();
        for &(peer, ref inputs) in asked.iter().filter(|_| self.encrypts() || to != Recipient::Owner) {
            let link = &mut Link { channel, peer };
            let sums = match (link.receive("send its sums").await?, decryptors.next()) {
                (Message::Sums(sums), Some(decryptor)) => decryptor.decrypt(&sums).map_err(link.refusing())?,
                (Message::Sums(sums), None) if sums.len() == inputs.len() * vectors.count() => sums,
                _ => return Err(link.unexpected("a sum for each input and vector")),
            };
            match to {
                Recipient::Owner => channel.send(peer, Message::Sums(sums))?,
                Recipient::Holder | Recipient::Neither => replies.push(scale.all_signed(sums)),
            }
        }
        Ok((own_sums, replies))
    }

    /// Gives what decrypts each owner's replies, if the vectors are encrypted.
    async fn send(
        &mut self,
        channel: &mut dyn Channel,
        asked: &[(NodeId, Vec<usize>)],
        rows: usize,
        vectors: &dyn Vectors,
        scale: Scale,
    ) -> Result<Vec<Decryptor>> {
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let mut encrypting = None;
        if let Some(Keys { ring, hints, random }) = &mut self.0 {
            let (encryptor, first) = Encryptor::begin(ring, scale, vectors.count(), random);
            broadcast(channel, asked, Message::Encrypted(first))?;
            encrypting = Some((encryptor, &*hints));
        }
        for stretch in stretches(rows, vectors.count()) {
            for &(peer, _) in asked.iter().filter(|_| stretch.awaits_more) {
                let link = &mut Link { channel, peer };
                if !matches!(link.receive("take in its vectors").await?, Message::More) {
                    return Err(link.unexpected("a call for more rows"));
                }
            }
            let values = values_of(vectors, stretch.items);
            match &mut encrypting {
                Some((encryptor, _)) => broadcast(channel, asked, Message::Encrypted(encryptor.encrypt(&values)))?,
                None => broadcast(channel, asked, Message::Plain(values))?,
            }
        }
        let Some((encryptor, hints)) = encrypting else { return Ok(Vec::new()) };
        Ok(encryptor.finish(asked.iter().map(|(owner, inputs)| (&hints[owner], &inputs[..]))))
    }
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

async fn receive_hints(link: &mut Link<'_>, count: usize) -> Result<Hints> {
    let mut hints = Hints::default();
    while hints.count() < count {
        let Message::Hints(words) = link.receive("send its hints").await? else { break };
        hints.extend(&words).map_err(link.refusing())?;
    }
    if hints.count() == count { Ok(hints) } else { Err(link.unexpected("a hint for each input")) }
}
