//! Base transfers: the protocol of Chou and Orlandi ("The Simplest Protocol for Oblivious Transfer", 2015, section 2),
//! over ristretto255.
//!
//! The sender offers S = y·B. For each transfer the receiver answers R = c·S + x·B, and takes the hash of x·S. The
//! sender's keys are the hashes of y·R and y·R − y·S.

use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek::scalar::Scalar;
use curve25519_dalek::traits::Identity;
use subtle::{Choice, ConditionallySelectable};

use super::WIDTH;
use crate::block::{Block, block_of};
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// A point's encoding.
pub type Point = [u8; 32];

/// The sender of 128 base transfers, until the receiver has answered.
pub struct Offer {
    secret: Scalar,
    point: RistrettoPoint,
}

fn scalar(random: &mut SecretRandom) -> Scalar {
    let mut bytes = [0; 64];
    bytes.copy_from_slice([random.bytes(), random.bytes()].as_flattened());
    Scalar::from_bytes_mod_order_wide(&bytes)
}

pub(crate) fn decode(point: &Point) -> Result<RistrettoPoint, Malformed> {
    let decoded = CompressedRistretto(*point).decompress().filter(|point| *point != RistrettoPoint::identity());
    decoded.ok_or(Malformed("a point that is not a valid ristretto255 point"))
}

/// The hash is salted with both messages and the transfer's number.
fn key(offer: &Point, answer: &Point, number: usize, shared: RistrettoPoint) -> Block {
    let material = [&offer[..], answer, &(number as u64).to_le_bytes(), shared.compress().as_bytes()].concat();
    block_of(&blake3::derive_key("cotangent base transfer 1", &material))
}

impl Offer {
    /// Also gives the point to send.
    pub fn new(random: &mut SecretRandom) -> (Self, Point) {
        let secret = scalar(random);
        let point = RistrettoPoint::mul_base(&secret);
        (Self { secret, point }, point.compress().0)
    }

    /// Each transfer's two keys.
    pub(super) fn keys(self, answers: &[Point]) -> Result<Vec<[Block; 2]>, Malformed> {
        if answers.len() != WIDTH {
            return Err(Malformed("the wrong number of base transfers"));
        }
        let (offer, shift) = (self.point.compress().0, self.point * self.secret);
        let keys = |(number, answer): (usize, &Point)| {
            let shared = decode(answer)? * self.secret;
            Ok([shared, shared - shift].map(|shared| key(&offer, answer, number, shared)))
        };
        answers.iter().enumerate().map(keys).collect()
    }
}

/// Chooses by each bit of `choices`. Gives the keys chosen, and the answers to send.
pub(super) fn choose(
    offer: &Point,
    choices: Block,
    random: &mut SecretRandom,
) -> Result<(Vec<Block>, Vec<Point>), Malformed> {
    let offered = decode(offer)?;
    let transfer = |number: usize| {
        let secret = scalar(random);
        let choice = Choice::from((choices >> number & 1) as u8);
        let shift = RistrettoPoint::conditional_select(&RistrettoPoint::identity(), &offered, choice);
        let answer = (shift + RistrettoPoint::mul_base(&secret)).compress().0;
        (key(offer, &answer, number, offered * secret), answer)
    };
    Ok((0..WIDTH).map(transfer).unzip())
}
