//! Giving the holder the results of a product, and none of their noise.
//!
//! A result is the sum of the two shares' high bits, plus the carry out of their noise. The noise's highest bit is clear
//! in the sum, so there is a carry if either share has that bit set. The owner works out its part for both values of the
//! holder's bit, and the holder picks one by an oblivious transfer.

use base::error::Result;

use crate::channel::{Link, Malformed, Message};

use crate::ot::extension;
use crate::packed;
use crate::random::SecretRandom;
use crate::rlwe::Scale;
use crate::shares::low_bits;

/// What opening one result costs.
pub const OPENING_BYTES: usize = 32;

/// A share's bits above the noise, and the highest bit of its noise.
pub(super) fn parts(share: u64, scale: Scale) -> (u64, u64) {
    (share >> scale.noise_bits(), share >> (scale.noise_bits() - 1) & 1)
}

/// The holder's end.
pub(super) struct Asker(pub(super) extension::Receiver);

/// For each result: the holder's share of it, and the pad of the part that it has asked for.
pub(super) struct Asked(Vec<(u64, u64)>);

impl Asker {
    pub(super) fn ask(
        &mut self,
        link: &mut Link<'_>,
        shares: &[u64],
        scale: Scale,
        random: &mut SecretRandom,
    ) -> Result<Asked> {
        let shares = shares.iter().map(|share| share.wrapping_add(scale.offset()));
        let (transfers, mut message) = self.0.extend(shares.len(), random);
        let flips =
            shares.clone().zip(transfers.choices).map(|(share, choice)| parts(share, scale).1 ^ u64::from(choice));
        packed::append(flips, 1, random.byte(), &mut message);
        link.send_now(Message::Padded(message))?;
        Ok(Asked(shares.zip(transfers.keys).map(|(share, key)| (share, key as u64)).collect()))
    }
}

impl Asked {
    pub(super) async fn results(self, link: &mut Link<'_>, scale: Scale) -> Result<Vec<u64>> {
        let words = match link.receive("send its sums").await? {
            Message::Sums(words) if words.len() == 2 * self.0.len() => words,
            _ => return Err(link.unexpected("a sum for each input and vector")),
        };
        let result = |((share, pad), &[if_clear, if_set]): ((u64, u64), &[u64; 2])| {
            let (high, bit) = parts(share, scale);
            let theirs = if_clear ^ (if_clear ^ if_set) & bit.wrapping_neg() ^ pad;
            (theirs <= low_bits(scale.width())).then_some(high.wrapping_add(theirs) & low_bits(scale.width()))
        };
        let results: Option<Vec<u64>> = self.0.into_iter().zip(words.as_chunks().0).map(result).collect();
        results.ok_or_else(|| link.refusing()(Malformed("a sum that is out of range")))
    }
}

/// The owner's end.
pub(super) struct Answerer(pub(super) extension::Sender);

impl Answerer {
    pub(super) async fn answer(&mut self, link: &mut Link<'_>, shares: &[u64], scale: Scale) -> Result<()> {
        let message = link.receive_padded().await?;
        let (columns, flips) = message.split_at(message.len().saturating_sub(packed::length(shares.len(), 1)));
        let keys = self.0.extend(shares.len(), columns).map_err(link.refusing())?;
        let mut words = Vec::with_capacity(2 * shares.len());
        for (at, (&share, flip)) in shares.iter().zip(packed::read(flips, 1)).enumerate() {
            let (high, bit) = parts(share, scale);
            let padded = |theirs: u64| {
                (high + (bit | theirs)) & low_bits(scale.width()) ^ keys[(theirs ^ flip) as usize][at] as u64
            };
            words.extend([0, 1].map(padded));
        }
        link.send_now(Message::Sums(words))
    }
}
