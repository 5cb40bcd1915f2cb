//! The product in both directions at once, for vectors that are held in shares. Each party encrypts its shares for the
//! other's matrix, and nothing comes back. So it takes one exchange.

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
    /// The numbers of the peer's.
    pub peer_inputs: &'a [usize],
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
    }
}

/// One party's shares of a product with its own matrix, and with its peer's.
pub(crate) type Sums = [Vec<u64>; 2];

/// One message of a product in each direction: b₀, or some rows. It is empty if its receiver has no inputs.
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

/// One party's ends of the product in both directions.
pub(crate) struct Mutual {
    ring: Ring,
    blinds: Blinds,
    hints: Hints,
    random: SecretRandom,
}

impl Mutual {
    /// This party owns the `matrix`, and its peer one with as many rows and `peer_inputs`.
    pub(crate) async fn start(
        link: &mut Link<'_>,
        side: Side,
        matrix: &dyn Matrix,
        peer_inputs: usize,
    ) -> Result<Self> {
        let mut random = SecretRandom::new()?;
        let ring = hints::agree_on_ring(link, side, matrix.rows(), &mut random).await?;
        let blinds = hints::send(link, &ring, matrix, &mut random)?;
        Ok(Self { ring, blinds, hints: hints::receive(link, peer_inputs).await?, random })
    }

    /// A party sends at most a window ahead of what it has received, so pieces pile up at neither end.
    pub(crate) async fn multiply(
        &mut self,
        link: &mut Link<'_>,
        products: &[Product<'_>],
        scale: Scale,
    ) -> Result<Vec<Sums>> {
        let Self { ring, blinds, hints, random } = self;
        let pieces = pieces(products);
        let mut unsent = pieces.iter().peekable();
        let mut encryptors = Vec::from_iter(products.iter().map(|_| None));
        let mut multiplying = Vec::from_iter(products.iter().map(|_| None));
        let mut sums = vec![Sums::default(); products.len()];
        for due in &pieces {
            while let Some(piece) = unsent.next_if(|piece| piece.start <= due.start + 2 * WINDOW_BYTES) {
                let bytes =
                    encrypt(&products[piece.product], piece, &mut encryptors[piece.product], (ring, scale), random);
                link.send_now(Message::Encrypted(bytes))?;
            }
            // The shares that need no message are worked out while the peer's are on their way.
            let sent = unsent.peek().map_or(products.len(), |piece| piece.product);
            for place in due.product..sent {
                if let Some(encryptor) = encryptors[place].take() {
                    sums[place][1] = encryptor.shares(hints, products[place].peer_inputs);
                }
            }
            let product = &products[due.product];
            let bytes = link.receive_encrypted().await?;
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
        sums.iter_mut()
            .zip(multiplying)
            .for_each(|(sums, own)| sums[0] = own.map(Products::shares).unwrap_or_default());
        Ok(sums)
    }
}

fn encrypt<'a>(
    product: &Product<'_>,
    piece: &Piece,
    encryptor: &mut Option<Encryptor<'a>>,
    (ring, scale): (&'a Ring, Scale),
    random: &mut SecretRandom,
) -> Vec<u8> {
    match (&piece.rows, &mut *encryptor) {
        (None, _) if !product.peer_inputs.is_empty() => {
            let (begun, first) = Encryptor::begin(ring, scale, product.count(), random);
            *encryptor = Some(begun);
            first
        }
        (Some(rows), Some(encryptor)) => encryptor.encrypt(&values_of(product, rows.clone())),
        _ => Vec::new(),
    }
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
    Ok([sums, vec![0; product.peer_inputs.len() * product.count()]])
}
