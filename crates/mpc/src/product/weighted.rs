//! Both ends of the product Xw, where one party owns the matrix and the other holds the weights.

use crate::noisy::NoisyShares;
use std::ops::Range;

use base::error::Result;
use base::node::NodeId;

use super::hints::AT_ONCE;
use super::opening::parts;
use crate::channel::{Channel, Link, Message};
use crate::packed;
use crate::random::SecretRandom;
use crate::rlwe::{BLOCK_ROWS, BlockBlinds, BlockHints, Matrix, Ring, Scale, Tiling};
use crate::shares::Side;

/// The results in one message.
const MESSAGE_ROWS: usize = 1 << 20;

/// The end that holds the weights.
pub struct WeightHolder {
    owner: NodeId,
    scale: Scale,
    keys: Option<(Ring, BlockHints, SecretRandom)>,
}

impl WeightHolder {
    /// One that sends its weights in the clear.
    pub fn plain(owner: NodeId, scale: Scale) -> Self {
        Self { owner, scale, keys: None }
    }

    /// Takes the `owner`'s hints. The `scale` comes from the `tiling`.
    pub async fn start(channel: &mut dyn Channel, owner: NodeId, tiling: Tiling, scale: Scale) -> Result<Self> {
        let (link, mut random) = (&mut Link::new(channel, owner), SecretRandom::new()?);
        let ring = super::hints::agree_on_ring(link, Side::First, &[], tiling.spread_length(), &mut random).await?;
        let mut words = Vec::new();
        for blocks in base::ranges::cut(0..tiling.blocks(), AT_ONCE) {
            match link.receive("send its hints").await? {
                Message::Hints(more) if more.len() == blocks.len() * BLOCK_ROWS => words.extend(more),
                _ => return Err(link.unexpected("a hint for each block of rows")),
            }
        }
        Ok(Self { owner, scale, keys: Some((ring, BlockHints::new(tiling, &words), random)) })
    }

    /// This party's shares of the weighted sums of some `rows`, by vector of `weights` and then by row. It waits for nothing.
    pub fn share(
        &mut self,
        channel: &mut dyn Channel,
        weights: &[Vec<i64>],
        rows: Range<usize>,
    ) -> Result<NoisyShares> {
        let (ring, hints, random) = self.keys.as_mut().expect("only an encrypted product has shares");
        let mut encryptors = Vec::new();
        for weights in weights {
            let (encryptor, bytes) = hints.encrypt(ring, weights, self.scale, random);
            Link::new(channel, self.owner).send_now(Message::Encrypted(bytes))?;
            encryptors.push(encryptor);
        }
        let shares = encryptors.iter().flat_map(|encryptor| hints.shares(encryptor, rows.clone()));
        Ok(NoisyShares::new(shares.collect(), self.scale))
    }

    /// The sums themselves, from an owner that gives them.
    pub async fn learn(
        &mut self,
        channel: &mut dyn Channel,
        weights: &[Vec<i64>],
        rows: Range<usize>,
    ) -> Result<Vec<i64>> {
        let scale = self.scale;
        let mut sums = match self.keys {
            Some(_) => self.share(channel, weights, rows)?.into_words(),
            None => {
                channel.send(self.owner, Message::Plain(bytemuck::cast_vec(weights.concat())))?;
                vec![0; weights.len() * rows.len()]
            }
        };
        let link = &mut Link::new(channel, self.owner);
        for sums in sums.chunks_mut(MESSAGE_ROWS) {
            let length = packed::length(sums.len(), scale.width() + 1).div_ceil(8);
            let bytes = match link.receive("send its part of each row's sum").await? {
                Message::Sums(words) if words.len() == length => {
                    Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes))
                }
                _ => return Err(link.unexpected("its part of each row's sum")),
            };
            for (sum, theirs) in sums.iter_mut().zip(packed::read(&bytes, scale.width() + 1)) {
                let (high, bit) = parts(sum.wrapping_add(scale.offset()), scale);
                *sum = high.wrapping_add(theirs >> 1).wrapping_add(bit | theirs & 1);
            }
        }
        Ok(scale.all_signed(sums))
    }
}

/// The end that owns the matrix.
pub struct WeightedOwner {
    holder: NodeId,
    scale: Scale,
    blinds: Option<BlockBlinds>,
}

impl WeightedOwner {
    /// One that is sent the weights in the clear.
    pub fn plain(holder: NodeId, scale: Scale) -> Self {
        Self { holder, scale, blinds: None }
    }

    /// Sends the hints of the `matrix`, which the `tiling` is of.
    pub async fn start(
        channel: &mut dyn Channel,
        holder: NodeId,
        matrix: &dyn Matrix,
        tiling: Tiling,
        scale: Scale,
    ) -> Result<Self> {
        let (link, mut random) = (&mut Link::new(channel, holder), SecretRandom::new()?);
        let ring = super::hints::agree_on_ring(link, Side::Second, &[], tiling.spread_length(), &mut random).await?;
        let mut blinds = BlockBlinds::new(tiling);
        while let Some(hints) = blinds.next_hints(&ring, matrix, AT_ONCE, &mut random) {
            link.send_now(Message::Hints(hints))?;
        }
        Ok(Self { holder, scale, blinds: Some(blinds) })
    }

    /// The other end of [`WeightHolder::share`], for so many `vectors`.
    pub async fn share(
        &self,
        channel: &mut dyn Channel,
        matrix: &dyn Matrix,
        vectors: usize,
        rows: Range<usize>,
    ) -> Result<NoisyShares> {
        let (link, mut shares) = (&mut Link::new(channel, self.holder), Vec::new());
        let blinds = self.blinds.as_ref().expect("only an encrypted product has shares");
        for _ in 0..vectors {
            let encrypted = link.receive_encrypted().await?;
            shares.extend(blinds.shares(&encrypted, matrix, self.scale, rows.clone()).map_err(link.refusing())?);
        }
        Ok(NoisyShares::new(shares, self.scale))
    }

    /// The other end of [`WeightHolder::learn`]. The holder also gets the top bit of each share's noise, so this is only for an owner
    /// that does not hide its matrix.
    pub async fn give(
        &self,
        channel: &mut dyn Channel,
        matrix: &dyn Matrix,
        vectors: usize,
        rows: Range<usize>,
    ) -> Result<()> {
        let (scale, inputs) = (self.scale, matrix.inputs().len());
        let shares = match self.blinds {
            Some(_) => self.share(channel, matrix, vectors, rows).await?.into_words(),
            None => match channel.receive(self.holder, "send its weights").await? {
                Message::Plain(weights) if weights.len() == vectors * inputs => {
                    let sums = |weights| matrix.weighted_sums(rows.clone(), bytemuck::cast_slice(weights));
                    weights.chunks(inputs).flat_map(sums).map(|sum| scale.raise(sum as u64)).collect()
                }
                _ => return Err(Link::new(channel, self.holder).unexpected("a weight for each input")),
            },
        };
        shares.chunks(MESSAGE_ROWS).try_for_each(|shares| {
            let mut bytes = Vec::new();
            packed::append(
                shares.iter().map(|share| share >> (scale.noise_bits() - 1)),
                scale.width() + 1,
                0,
                &mut bytes,
            );
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
            Link::new(channel, self.holder).send_now(Message::Sums(words))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plain::both_parties;
    use crate::rlwe::tests::Dense;

    #[test]
    fn the_holder_gets_each_rows_weighted_sum_for_any_tiling_sealed_or_plain() {
        let mut draws = fastrand::Rng::with_seed(1);
        for (rows, inputs, largest, width) in
            [(1, 1, 1, 8), (9000, 3, 2047, 38), (700, 300, 1, 16), (4097, 40, 2047, 24)]
        {
            let matrix =
                Dense::new((0..inputs).map(|_| (0..rows).map(|_| draws.i16(-largest..=largest)).collect()).collect());
            let weights = [(); 2].map(|()| Vec::from_iter((0..inputs).map(|_| draws.i64(..))));
            let tiling = Tiling::new(rows, inputs);
            let scale = tiling.scale(width, inputs as u64 * (largest as u64).pow(2), 1).unwrap();
            let wanted = rows / 3..rows;
            let due = weights.iter().flat_map(|weights| matrix.weighted_sums(wanted.clone(), weights));
            let due = Vec::from_iter(due.map(|sum| scale.signed(sum as u64)));
            for is_sealed in [true, false] {
                let [found, _] = both_parties(async |channel, peer, side| {
                    if side == Side::First {
                        let mut holder = match is_sealed {
                            true => WeightHolder::start(channel, peer, tiling, scale).await?,
                            false => WeightHolder::plain(peer, scale),
                        };
                        return holder.learn(channel, &weights, wanted.clone()).await;
                    }
                    let owner = match is_sealed {
                        true => WeightedOwner::start(channel, peer, &matrix, tiling, scale).await?,
                        false => WeightedOwner::plain(peer, scale),
                    };
                    owner.give(channel, &matrix, weights.len(), wanted.clone()).await.map(|()| Vec::new())
                });
                assert_eq!(found, due, "{rows} rows of {inputs} inputs");
            }
        }
    }
}
