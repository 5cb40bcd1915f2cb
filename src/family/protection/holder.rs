//! The end of the product that holds the vectors: the coordinator's, and under `both` the worker's too.

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use base::secret;
use mpc::random::SecretRandom;
use mpc::sealed::{HINT_BYTES, Hints, Matrix, Opener, Ring, Scale, Sealer};

use super::{Protect, check_memory, stretches};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};
use crate::protocol::product::Product;

/// Some vectors over the training rows, which are made a stretch at a time.
pub(in crate::family) trait Vectors {
    fn count(&self) -> usize;

    /// Writes each of these rows' entries in turn. `values` starts as zeros.
    fn fill(&self, rows: Range<usize>, values: &mut [u64]);
}

fn values_of(vectors: &dyn Vectors, rows: Range<usize>) -> Vec<u64> {
    let mut values = vec![0; rows.len() * vectors.count()];
    vectors.fill(rows, &mut values);
    values
}

/// The product with the holder's own columns, by input and then by vector.
pub(in crate::family) fn own_products(matrix: &dyn Matrix, vectors: &dyn Vectors) -> Vec<i64> {
    let mut sums = vec![0; matrix.inputs().len() * vectors.count()];
    for stretch in stretches(if sums.is_empty() { 0 } else { matrix.rows() }, vectors.count()) {
        matrix.add_products(stretch.rows.clone(), &values_of(vectors, stretch.rows), vectors.count(), &mut sums);
    }
    sums.into_iter().map(|sum| sum as i64).collect()
}

pub(in crate::family) struct Holder {
    rows: usize,
    sealing: Option<Sealing>,
}

struct Sealing {
    ring: Ring,
    /// By owner.
    hints: Vec<Hints>,
    random: SecretRandom,
}

/// A product whose vectors have been sent.
pub(in crate::family) struct Sent {
    scale: Scale,
    /// Each owner that was asked, how many sums it owes, and what opens them if they are sealed.
    replies: Vec<(NodeId, usize, Option<Opener>)>,
}

impl Holder {
    /// `inputs` are the numbers of its peers' inputs, and `rows` that of the training rows.
    pub(in crate::family) async fn start(
        channels: &mut Channels<'_>,
        protect: Protect,
        rows: usize,
        inputs: &[usize],
    ) -> Result<Self> {
        let mut random = SecretRandom::new()?;
        if channels.own().is_coordinator() {
            let attempt = u64::from_le_bytes(secret::random_bytes()?);
            channels.broadcast(&Product::Attempt(attempt))?;
            channels.protected = Some((protect.name(), attempt));
        }
        if protect == Protect::None || inputs.is_empty() {
            return Ok(Self { rows, sealing: None });
        }
        let count: usize = inputs.iter().sum();
        let advice = "Lower `bins`, or have them `ignore` some columns";
        check_memory(count * HINT_BYTES, &format!("the hints for the other parties' {count} inputs"), advice)?;
        channels.context.activity.begin("taking hints");
        let mut contributions = vec![random.bytes()];
        for owner in channels.peers() {
            let Product::Contribution(bytes) = channels.receive(owner, "add to the seed").await? else {
                return Err(channels.unexpected(owner, "its part of the seed"));
            };
            contributions.push(bytes);
        }
        channels.broadcast(&Product::Contributions(List(contributions.clone())))?;
        channels.flush()?;
        let (ring, mut hints) = (Ring::new(&contributions, rows), Vec::new());
        for (owner, &count) in channels.peers().zip(inputs) {
            hints.push(receive_hints(channels, owner, count).await?);
        }
        Ok(Self { rows, sealing: Some(Sealing { ring, hints, random }) })
    }

    pub(in crate::family) fn is_sealed(&self) -> bool {
        self.sealing.is_some()
    }

    /// Sends vectors to the owners in `asked`, each of which has been told to multiply them by the inputs listed.
    pub(in crate::family) async fn send(
        &mut self,
        channels: &mut Channels<'_>,
        asked: &[(NodeId, Vec<usize>)],
        vectors: &dyn Vectors,
        scale: Scale,
    ) -> Result<Sent> {
        if asked.is_empty() {
            return Ok(Sent { scale, replies: Vec::new() });
        }
        let send = |channels: &mut Channels<'_>, message: Product| {
            asked.iter().try_for_each(|(owner, _)| channels.send(*owner, &message)).and_then(|()| channels.flush())
        };
        let mut sealing = None;
        if let Some(Sealing { ring, hints, random }) = &mut self.sealing {
            let (sealer, first) = Sealer::begin(ring, scale, vectors.count(), random);
            send(channels, Product::Sealed(Bulk(first)))?;
            sealing = Some((sealer, &*hints));
        }
        for stretch in stretches(self.rows, vectors.count()) {
            for (owner, _) in asked.iter().filter(|_| stretch.awaits_more) {
                if channels.receive::<Product>(*owner, "take in its vectors").await? != Product::More {
                    return Err(channels.unexpected(*owner, "a call for more rows"));
                }
            }
            let values = values_of(vectors, stretch.rows);
            match &mut sealing {
                Some((sealer, _)) => send(channels, Product::Sealed(Bulk(sealer.seal(&values))))?,
                None => send(channels, Product::Plain(Bulk(values)))?,
            }
        }
        let openers = sealing.map(|(sealer, hints)| {
            sealer.finish(asked.iter().map(|(owner, inputs)| (&hints[owner.place().unwrap_or(0)], &inputs[..])))
        });
        let mut openers = openers.into_iter().flatten();
        let replies = asked.iter().map(|(owner, inputs)| (*owner, inputs.len() * vectors.count(), openers.next()));
        Ok(Sent { scale, replies: replies.collect() })
    }
}

impl Sent {
    /// Takes the products, which are for the holder, or are its shares: each owner's, by input and then by vector.
    pub(in crate::family) async fn receive(self, channels: &mut Channels<'_>) -> Result<Vec<(NodeId, Vec<i64>)>> {
        let mut products = Vec::new();
        for (owner, count, opener) in self.replies {
            let sums = receive_sums(channels, owner, count, opener).await?;
            products.push((owner, sums.into_iter().map(|sum| self.scale.signed(sum)).collect()));
        }
        Ok(products)
    }

    /// Lets each owner have its own products. If they are sealed, it masks them, and has them opened.
    pub(in crate::family) async fn leave_to_owners(self, channels: &mut Channels<'_>) -> Result<()> {
        for (owner, count, opener) in self.replies.into_iter().filter(|(.., opener)| opener.is_some()) {
            let masked = receive_sums(channels, owner, count, opener).await?;
            channels.send(owner, &Product::Sums(Bulk(masked)))?;
        }
        Ok(())
    }
}

async fn receive_sums(
    channels: &mut Channels<'_>,
    owner: NodeId,
    count: usize,
    opener: Option<Opener>,
) -> Result<Vec<u64>> {
    match (channels.receive(owner, "send its sums").await?, opener) {
        (Product::Sums(Bulk(sums)), Some(opener)) => opener.open(&sums).map_err(channels.blaming(owner)),
        (Product::Sums(Bulk(sums)), None) if sums.len() == count => Ok(sums),
        _ => Err(channels.unexpected(owner, "a sum for each input and vector")),
    }
}

async fn receive_hints(channels: &mut Channels<'_>, owner: NodeId, count: usize) -> Result<Hints> {
    let mut hints = Hints::default();
    while hints.count() < count {
        let Product::Hints(Bulk(words)) = channels.receive(owner, "send its hints").await? else { break };
        hints.extend(&words).map_err(channels.blaming(owner))?;
    }
    if hints.count() == count { Ok(hints) } else { Err(channels.unexpected(owner, "a hint for each input")) }
}
