//! Diffie-Hellman set intersection over ristretto255, for small sets (Meadows, 1986; Huberman, Franklin and Hogg,
//! 1999).
//!
//! Each side blinds its hashed ids with its own secret, and the other blinds them again. Blinding commutes, so equal
//! ids end as equal points, which only the receiver compares.

use std::collections::HashMap;

use base::secret;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek::scalar::Scalar;
use sha2::{Digest, Sha512};

use super::hashes::{ABSENT, Hashes};
use crate::block::Block;
use crate::channel::Malformed;
use crate::ot::base::{Point, decode};

const DOMAIN: &[u8] = b"cotangent alignment 2 ristretto255 SHA-512\0";

/// 96 bits of an id that both parties have blinded.
pub type Tag = [u8; 12];

/// One party's exponent. Batch compression doubles each point, so both orders of blinding end at 4ab·H(id).
pub struct Blinder(Scalar);

impl Blinder {
    /// Draws a fresh exponent.
    pub fn new() -> base::error::Result<Self> {
        Ok(Self(Scalar::from_bytes_mod_order_wide(&secret::random_bytes()?)))
    }

    /// Blinds this party's ids.
    pub fn blind(&self, ids: &Hashes<'_>) -> Vec<Point> {
        let hash = |id: &Block| {
            RistrettoPoint::from_uniform_bytes(
                &Sha512::new_with_prefix(DOMAIN).chain_update(id.to_le_bytes()).finalize().into(),
            )
        };
        let points = Vec::from_iter(ids.at(0..ids.count()).iter().map(|id| hash(id) * self.0));
        RistrettoPoint::double_and_compress_batch(&points).iter().map(|point| point.0).collect()
    }

    /// Blinds the peer's points again. The identity is refused, since no secret would change it.
    pub fn tags(self, points: &[Point]) -> Result<Vec<Tag>, Malformed> {
        let points: Option<Vec<_>> = points.iter().map(|point| Some(decode(point).ok()? * self.0)).collect();
        let points = points.ok_or(Malformed("a blinded id that is not a valid ristretto255 point"))?;
        // An encoding's first bit is always zero, so a tag starts at the second byte.
        let tag = |point: &CompressedRistretto| std::array::from_fn(|byte| point.0[1 + byte]);
        Ok(RistrettoPoint::double_and_compress_batch(&points).iter().map(tag).collect())
    }

    /// At the receiver: gives what finds the tag of one of its own ids among the sender's `points`.
    pub fn index(self, points: &[Point]) -> Result<impl Fn(&Tag) -> u32 + use<>, Malformed> {
        let positions: HashMap<Tag, u32> = self.tags(points)?.into_iter().zip(0..).collect();
        if positions.len() < points.len() {
            return Err(Malformed("the same blinded id twice"));
        }
        Ok(move |tag: &Tag| positions.get(tag).copied().unwrap_or(ABSENT))
    }
}
