//! The end of the product that owns the matrix: a worker's, and under `both` the coordinator's too.

use base::error::Result;
use mpc::random::SecretRandom;
use mpc::sealed::{Blinds, Matrix, Products, Ring, Scale};
use mpc::shares::Share;

use super::{Protect, Stretch, stretches};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::product::Product;

/// The hints in one message.
const HINTS_AT_ONCE: usize = 64;
const WAITING: &str = "send its vectors";

pub(in crate::family) struct Owner {
    /// None if vectors come as they are.
    sealing: Option<(Blinds, SecretRandom)>,
}

impl Owner {
    /// `matrix` has all of this node's inputs.
    pub(in crate::family) async fn start(
        channels: &mut Channels<'_>,
        protect: Protect,
        matrix: &dyn Matrix,
    ) -> Result<Self> {
        let holder = channels.only_peer();
        let mut random = SecretRandom::new()?;
        let contribution = random.bytes();
        if protect != Protect::None {
            channels.send(holder, &Product::Contribution(contribution))?;
        }
        if !channels.own().is_coordinator() {
            let Product::Attempt(attempt) = channels.receive(holder, "begin training").await? else {
                return Err(channels.unexpected(holder, "the number of its attempt"));
            };
            channels.protected = Some((protect.name(), attempt));
        }
        if protect == Protect::None {
            return Ok(Self { sealing: None });
        }
        let ring = match channels.receive(holder, "send the seed").await? {
            Product::Contributions(all) if all.0.contains(&contribution) => Ring::new(&all.0, matrix.rows()),
            _ => return Err(channels.unexpected(holder, "a seed with this node's part in it")),
        };
        channels.context.activity.begin("making its hints");
        let mut blinds = Blinds::default();
        while let Some(hints) = blinds.next_hints(&ring, matrix, HINTS_AT_ONCE, &mut random) {
            channels.send(holder, &Product::Hints(Bulk(hints)))?;
        }
        Ok(Self { sealing: Some((blinds, random)) })
    }

    /// Takes so many vectors, and gives their products to the holder.
    pub(in crate::family) async fn multiply_for_holder(
        &mut self,
        channels: &mut Channels<'_>,
        matrix: &dyn Matrix,
        vectors: usize,
        scale: Scale,
    ) -> Result<()> {
        let holder = channels.only_peer();
        let sums = match &mut self.sealing {
            None => plain_products(channels, matrix, vectors).await?,
            Some((blinds, random)) => {
                sealed_products(channels, blinds, matrix, vectors, scale).await?.reply_for_holder(random)
            }
        };
        channels.send(holder, &Product::Sums(Bulk(sums)))
    }

    /// Takes so many vectors, and keeps their products, by input and then by vector.
    pub(in crate::family) async fn multiply_for_itself(
        &mut self,
        channels: &mut Channels<'_>,
        matrix: &dyn Matrix,
        vectors: usize,
        scale: Scale,
    ) -> Result<Vec<i64>> {
        let holder = channels.only_peer();
        let sums = match &mut self.sealing {
            None => plain_products(channels, matrix, vectors).await?,
            Some((blinds, random)) => {
                let (replies, masks) =
                    sealed_products(channels, blinds, matrix, vectors, scale).await?.reply_masked(random);
                channels.send(holder, &Product::Sums(Bulk(replies)))?;
                let Product::Sums(Bulk(opened)) = channels.receive(holder, "open the sums").await? else {
                    return Err(channels.unexpected(holder, "the opened sums"));
                };
                masks.remove(&opened).map_err(channels.blaming(holder))?
            }
        };
        Ok(sums.into_iter().map(|sum| scale.signed(sum)).collect())
    }

    /// Takes so many sealed vectors, and keeps one share of their products. The holder opens the other.
    pub(super) async fn multiply_into_shares(
        &mut self,
        channels: &mut Channels<'_>,
        matrix: &dyn Matrix,
        vectors: usize,
        scale: Scale,
    ) -> Result<Vec<Share>> {
        let holder = channels.only_peer();
        let (blinds, random) = self.sealing.as_mut().expect("shares are sealed");
        let (replies, masks) = sealed_products(channels, blinds, matrix, vectors, scale).await?.reply_masked(random);
        channels.send(holder, &Product::Sums(Bulk(replies)))?;
        channels.flush()?;
        Ok(masks.into_shares())
    }
}

fn ask_for_more(channels: &mut Channels<'_>, stretch: &Stretch) -> Result<()> {
    let holder = channels.only_peer();
    if stretch.earns_more { channels.send(holder, &Product::More).and_then(|()| channels.flush()) } else { Ok(()) }
}

async fn plain_products(channels: &mut Channels<'_>, matrix: &dyn Matrix, vectors: usize) -> Result<Vec<u64>> {
    let holder = channels.only_peer();
    let mut sums = vec![0; matrix.inputs().len() * vectors];
    for stretch in stretches(matrix.rows(), vectors) {
        match channels.receive(holder, WAITING).await? {
            Product::Plain(Bulk(values)) if values.len() == stretch.rows.len() * vectors => {
                matrix.add_products(stretch.rows.clone(), &values, vectors, &mut sums);
            }
            _ => return Err(channels.unexpected(holder, "a vector with an entry for every training row")),
        }
        ask_for_more(channels, &stretch)?;
    }
    Ok(sums)
}

async fn receive_sealed(channels: &mut Channels<'_>) -> Result<Vec<u8>> {
    let holder = channels.only_peer();
    match channels.receive(holder, WAITING).await? {
        Product::Sealed(Bulk(bytes)) => Ok(bytes),
        _ => Err(channels.unexpected(holder, "a sealed vector")),
    }
}

async fn sealed_products<'a>(
    channels: &mut Channels<'_>,
    blinds: &Blinds,
    matrix: &'a dyn Matrix,
    vectors: usize,
    scale: Scale,
) -> Result<Products<'a>> {
    let holder = channels.only_peer();
    let first = receive_sealed(channels).await?;
    let mut products = Products::begin(blinds, matrix, scale, vectors, &first).map_err(channels.blaming(holder))?;
    for stretch in stretches(matrix.rows(), vectors) {
        let sealed = receive_sealed(channels).await?;
        products.add(stretch.rows.len(), &sealed).map_err(channels.blaming(holder))?;
        ask_for_more(channels, &stretch)?;
    }
    Ok(products)
}
