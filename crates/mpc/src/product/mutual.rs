//! The product in both directions at once, for vectors that are held in shares. Each party encrypts its shares for the
//! other's matrix, and nothing comes back. So it takes one exchange. Any followers' matrices take a round trip after that.

use super::follower::take_over;
use super::forwarding::{Forwarding, Sent};
use crate::channel::Channel;
use base::node::NodeId;
use std::collections::VecDeque;
use std::ops::Range;

use base::error::Result;

use super::agreed::{Vectors, stretches, values_of};
use super::hints;
use crate::channel::{Link, Message};
use crate::random::SecretRandom;
use crate::rlwe::{BLOCK_ROWS, Blinds, Encryptor, Hints, Matrix, Products, Ring, Scale};
use crate::shares::{Shares, Side};
use crate::window::WINDOW_BYTES;

/// Some vectors, and the inputs of each party's matrix that they are multiplied by.
pub struct Product<'a> {
    /// Some columns of the matrix that this party started with.
    pub matrix: &'a dyn Matrix,
    /// By node: the numbers of its inputs. This party's own are those of the `matrix`.
    pub inputs: &'a [Vec<usize>],
    /// Each has `lanes` vectors side by side.
    pub lists: Vec<&'a Shares>,
    /// See `lists`.
    pub lanes: usize,
}

impl Vectors for Product<'_> {
    fn count(&self) -> usize {
        self.lists.len() * self.lanes
    }

    fn fill(&self, rows: Range<usize>, values: &mut [u64]) {
        for vector in 0..self.count() {
            let words = self.lists[vector / self.lanes].words[rows.start * self.lanes + vector % self.lanes..].iter();
            let places = values[vector..].iter_mut().step_by(self.count());
            places.zip(words.step_by(self.lanes)).for_each(|(place, &word)| *place = word);
        }
        self.lists.iter().for_each(|list| list.release());
    }
}

/// By node: one party's shares of a product with that node's matrix.
pub(crate) type Sums = Vec<Vec<u64>>;

/// One message of a product in each direction: b₀, or some rows. It is empty if no matrix beyond it has inputs.
struct Piece {
    product: usize,
    rows: Option<Range<usize>>,
    /// About the bytes of all pieces before it.
    start: usize,
}

fn pieces(products: &[Product<'_>]) -> Vec<Piece> {
    let mut all = Vec::new();
    let mut start = 0;
    for (product, vectors) in products.iter().enumerate() {
        let stretches = stretches(vectors.matrix.rows(), vectors.count()).map(|stretch| Some(stretch.items));
        for rows in std::iter::once(None).chain(stretches) {
            let values = rows.as_ref().map_or(BLOCK_ROWS, Range::len) * vectors.count();
            all.push(Piece { product, rows, start });
            start += values * size_of::<u64>();
        }
    }
    all
}

impl Product<'_> {
    /// The nodes that have inputs in it, but for `some`.
    fn others<const COUNT: usize>(&self, some: [NodeId; COUNT]) -> impl Iterator<Item = NodeId> {
        NodeId::all(self.inputs.len() - 1).filter(move |&node| !some.contains(&node) && !self.inputs[node].is_empty())
    }
}

/// One party's ends of the product in both directions.
pub(crate) struct Mutual {
    side: Side,
    own: NodeId,
    ring: Ring,
    blinds: Blinds,
    /// By node.
    hints: Vec<Hints>,
    random: SecretRandom,
}

impl Mutual {
    /// This party is the node `own`, and has the `matrix`. Each node's has as many rows, and so many `inputs`.
    pub(crate) async fn start(
        link: &mut Link<'_>,
        side: Side,
        own: NodeId,
        matrix: &dyn Matrix,
        inputs: &[usize],
    ) -> Result<Self> {
        let mut random = SecretRandom::new()?;
        let (peer, is_first) = (link.peer, side == Side::First);
        let is_follower = |&node: &NodeId| node != own && node != peer && inputs[node] > 0;
        let followers = Vec::from_iter(NodeId::all(inputs.len() - 1).filter(is_follower));
        let linked = if is_first { &followers[..] } else { &[] };
        let ring = hints::agree_on_ring(link, side, linked, matrix.rows(), &mut random).await?;
        let blinds = hints::send(link.channel, &[peer], &ring, matrix, &mut random)?;

        let mut hints = Vec::from_iter(inputs.iter().map(|_| Hints::default()));
        hints[peer] = hints::receive(link, inputs[peer], None).await?;
        for follower in followers {
            let link = &mut Link::new(link.channel, follower);
            hints[follower] = hints::receive(link, inputs[follower], is_first.then_some(peer)).await?;
        }
        Ok(Self { side, own, ring, blinds, hints, random })
    }

    /// A party sends at most a window ahead of what it has received, so pieces pile up at neither end.
    pub(crate) async fn multiply(
        &mut self,
        link: &mut Link<'_>,
        products: &[Product<'_>],
        scale: Scale,
    ) -> Result<Vec<Sums>> {
        let Self { side, own, ref ring, ref blinds, ref hints, ref mut random } = *self;
        let holders = [own, link.peer];
        let forwards = |product: &Product<'_>| side == Side::First && product.others(holders).next().is_some();
        let pieces = pieces(products);
        let mut unsent = pieces.iter().peekable();
        let mut encryptors = Vec::from_iter(products.iter().map(|_| None));
        let mut multiplying = Vec::from_iter(products.iter().map(|_| None));
        let mut sums = vec![vec![Vec::new(); hints.len()]; products.len()];
        let mut to_forward = VecDeque::new();
        let mut forwarding = Forwarding::default();
        for due in &pieces {
            while let Some(piece) = unsent.next_if(|piece| piece.start <= due.start + 2 * WINDOW_BYTES) {
                let product = &products[piece.product];
                let mut bytes = Vec::new();
                if product.others([own]).next().is_some() {
                    bytes = encrypt(product, piece, &mut encryptors[piece.product], (ring, scale), random);
                }
                to_forward.extend(forwards(product).then(|| bytes.clone()));
                if side == Side::First && product.inputs[link.peer].is_empty() {
                    bytes.clear();
                }
                link.send_now(Message::Encrypted(bytes))?;
            }
            // The shares that need no message are worked out while the peer's are on their way.
            let sent = unsent.peek().map_or(products.len(), |piece| piece.product);
            for place in due.product..sent {
                let Some(encryptor) = encryptors[place].take() else { continue };
                for node in products[place].others([own]) {
                    sums[place][node] = encryptor.shares(&hints[node], &products[place].inputs[node]);
                }
            }
            let product = &products[due.product];
            let bytes = link.receive_encrypted().await?;
            if forwards(product) {
                let own = to_forward.pop_front().expect("each piece is sent before the peer's is read");
                let both = scale.add(&own, &bytes, due.rows.as_ref().map(Range::len), product.count());
                let both = both.map_err(link.refusing())?;
                forward(link.channel, &mut forwarding, (product, due), holders, both).await?;
            }
            match (&due.rows, &mut multiplying[due.product]) {
                (None, begun) if !product.matrix.inputs().is_empty() => {
                    let first = Products::begin(blinds, product.matrix, scale, product.count(), &bytes);
                    *begun = Some(first.map_err(link.refusing())?);
                }
                (Some(rows), Some(begun)) => {
                    begun.add(&bytes, values_of(product, rows.clone())).map_err(link.refusing())?
                }
                _ => {}
            }
        }
        for (sums, products) in sums.iter_mut().zip(multiplying) {
            sums[own] = products.map(Products::shares).unwrap_or_default();
        }

        let mut of_followers = forwarding.finish(link.channel).await?;
        for (place, product) in products.iter().enumerate().filter(|_| side == Side::Second) {
            for follower in product.others(holders) {
                let link = &mut Link::new(link.channel, follower);
                of_followers.push((place, follower, take_over(link, side, sums[place][follower].len()).await?));
            }
        }
        for (place, follower, terms) in of_followers {
            sums[place][follower].iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(term));
        }
        Ok(sums)
    }
}

/// Sends the `bytes` of a piece to each follower that has inputs in its product.
async fn forward(
    channel: &mut dyn Channel,
    forwarding: &mut Forwarding,
    (product, piece): (&Product<'_>, &Piece),
    holders: [NodeId; 2],
    bytes: Vec<u8>,
) -> Result<()> {
    for follower in product.others(holders) {
        let inputs = &product.inputs[follower];
        if piece.rows.is_none() {
            let inputs = inputs.iter().map(|&input| input as u32).collect();
            channel.send(follower, Message::Inputs(product.count() as u32, inputs))?;
        }
        let is_last = piece.rows.as_ref().is_some_and(|rows| rows.end == product.matrix.rows());
        let terms = is_last.then_some(inputs.len() * product.count());
        forwarding
            .send(channel, Sent { follower, product: piece.product, start: piece.start, terms }, bytes.clone())
            .await?;
    }
    Ok(())
}

fn encrypt<'a>(
    product: &Product<'_>,
    piece: &Piece,
    encryptor: &mut Option<Encryptor<'a>>,
    (ring, scale): (&'a Ring, Scale),
    random: &mut SecretRandom,
) -> Vec<u8> {
    if let Some((rows, encryptor)) = piece.rows.clone().zip(encryptor.as_mut()) {
        return encryptor.encrypt(&values_of(product, rows));
    }
    let (begun, first) = Encryptor::begin(ring, scale, product.count(), random);
    *encryptor = Some(begun);
    first
}

/// What the product means, for the plain twin. Each result has a little noise.
pub(crate) async fn multiply_in_clear(link: &mut Link<'_>, product: &Product<'_>, scale: Scale) -> Result<Sums> {
    let rows = 0..product.matrix.rows();
    let own = values_of(product, rows.clone());
    link.send_now(Message::Plain(own.clone()))?;
    let Message::Plain(theirs) = link.receive("show its vectors").await? else {
        return Err(link.unexpected("vectors"));
    };
    let values = Vec::from_iter(own.into_iter().zip(theirs).map(|(own, theirs)| scale.raise(own.wrapping_add(theirs))));
    let mut sums = vec![u64::MAX; product.matrix.inputs().len() * product.count()];
    product.matrix.add_products(rows, &values, product.count(), &mut sums);
    let mut all = vec![sums; 2];
    all[link.peer] = vec![0; product.inputs[link.peer].len() * product.count()];
    Ok(all)
}
