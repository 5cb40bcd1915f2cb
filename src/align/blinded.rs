//! Diffie-Hellman set intersection over ristretto255, for small sets (Meadows, 1986; Huberman, Franklin and Hogg,
//! 1999).
//!
//! Each side blinds its hashed ids with its own secret, and the other blinds them again. Blinding commutes, so equal
//! ids end as equal points, which only the coordinator compares.

use std::collections::HashMap;

use base::error::Result;
use base::node::NodeId;
use base::secret;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek::scalar::Scalar;
use sha2::{Digest, Sha512};

use super::checks::counted;
use super::{ABSENT, IdList};
use crate::protocol::alignment::{Alignment, Point, Tag};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;

const DOMAIN: &[u8] = b"cotangent alignment 1 ristretto255 SHA-512\0";
const IDENTITY: Point = [0; 32];

/// One party's exponent. Batch compression doubles each point, so both orders of blinding end at 4ab·H(id).
pub(super) struct Secret(Scalar);

impl Secret {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(Scalar::from_bytes_mod_order_wide(&secret::random_bytes()?)))
    }

    pub(super) fn blind(&self, ids: &dyn IdList, rows: impl Iterator<Item = usize>) -> Alignment {
        let points: Vec<_> = rows.map(|row| hash_to_group(ids.get(row)) * self.0).collect();
        Alignment::Points(RistrettoPoint::double_and_compress_batch(&points).iter().map(|point| point.0).collect())
    }

    /// Receives `due` points and blinds them again.
    async fn tag(&self, channels: &mut Channels<'_>, peer: NodeId, due: usize) -> Result<Vec<Tag>> {
        let Alignment::Points(points) = channels.receive(peer, "send its blinded ids").await? else {
            return Err(channels.unexpected(peer, "blinded ids"));
        };
        // No secret would change the identity.
        let again =
            |point: Point| Some(CompressedRistretto(point).decompress().filter(|_| point != IDENTITY)? * self.0);
        let points: Option<Vec<_>> =
            counted(channels, peer, points, due, "blinded ids")?.into_iter().map(again).collect();
        let points =
            points.ok_or_else(|| channels.blame(peer, "sent a blinded id that is not a valid ristretto255 point"))?;
        // An encoding's first bit is always zero, so a tag starts at the second byte.
        let tag = |point: &CompressedRistretto| std::array::from_fn(|byte| point.0[1 + byte]);
        Ok(RistrettoPoint::double_and_compress_batch(&points).iter().map(tag).collect())
    }
}

fn hash_to_group(id: &str) -> RistrettoPoint {
    RistrettoPoint::from_uniform_bytes(&Sha512::new_with_prefix(DOMAIN).chain_update(id).finalize().into())
}

/// The coordinator's points go in id order: a worker never learns which of them matched, so their order tells nothing.
pub(super) fn begin(channels: &mut Channels<'_>, worker: NodeId, ids: &dyn IdList) -> Result<Secret> {
    let secret = Secret::new()?;
    channels.send(worker, &secret.blind(ids, 0..ids.len()))?;
    Ok(secret)
}

/// By the coordinator's row: where its id stands among the worker's. `sizes` are the coordinator's and the worker's.
pub(super) async fn positions(
    channels: &mut Channels<'_>,
    worker: NodeId,
    secret: Secret,
    sizes: [usize; 2],
) -> Result<Vec<u32>> {
    let index: HashMap<Tag, u32> = secret.tag(channels, worker, sizes[1]).await?.into_iter().zip(0..).collect();
    if index.len() < sizes[1] {
        return Err(channels.blame(worker, "sent the same blinded id twice"));
    }
    let Alignment::Tags(tags) = channels.receive(worker, "answer blinded ids").await? else {
        return Err(channels.unexpected(worker, "tags"));
    };
    Ok(counted(channels, worker, tags, sizes[0], "tags")?
        .iter()
        .map(|tag| index.get(tag).copied().unwrap_or(ABSENT))
        .collect())
}

/// A worker's side. Its ids go in `order`, and the coordinator has so many of `theirs`.
pub(super) async fn answer(channels: &mut Channels<'_>, ids: &dyn IdList, order: &[u32], theirs: usize) -> Result<()> {
    let secret = Secret::new()?;
    channels.send(NodeId::COORDINATOR, &secret.blind(ids, order.iter().map(|&row| row as usize)))?;
    let tags = secret.tag(channels, NodeId::COORDINATOR, theirs).await?;
    channels.send(NodeId::COORDINATOR, &Alignment::Tags(List(tags)))
}
