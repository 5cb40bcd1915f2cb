//! Any number of transfers from 128 base ones, at 16 bytes each: the extension of Ishai, Kilian, Nissim and Petrank
//! ("Extending Oblivious Transfers Efficiently", 2003).
//!
//! The receiver sends an [`Offer`], the sender answers it, and from then on only the receiver sends.

use super::base::{self, Offer, Point};
use super::hash::{Hasher, Rekeying};
use super::{Chosen, ColumnsReceiver, ColumnsSender, Sent, WIDTH};
use crate::block;
use crate::block::Block;
use crate::channel::Malformed;
use crate::random::SecretRandom;

pub(crate) struct Sender {
    columns: ColumnsSender,
    pub(super) hasher: Hasher,
}

impl Sender {
    /// Also gives its answers to the offer.
    pub(crate) fn new(offer: &Point, random: &mut SecretRandom) -> Result<(Self, Vec<Point>), Malformed> {
        let delta = random.blocks(1)[0] | 1;
        let (keys, answers) = base::choose(offer, delta, random)?;
        let hasher = Hasher::new(Rekeying::new(answers.as_flattened()));
        Ok((Self { columns: ColumnsSender::new(delta, &keys), hasher }, answers))
    }

    pub(super) fn delta(&self) -> Block {
        self.columns.choices
    }

    pub(super) fn correlated(&mut self, count: usize, message: &[u8]) -> Result<Vec<Block>, Malformed> {
        let rows = self.columns.extend(&block::from_bytes(message, count.max(1).next_multiple_of(WIDTH))?);
        Ok(rows.into_iter().take(count).map(|row| row & !1).collect())
    }

    /// Takes the receiver's message for so many transfers. Gives their keys, by choice.
    pub(crate) fn extend(&mut self, count: usize, message: &[u8]) -> Result<[Vec<Block>; 2], Malformed> {
        let transfers = Sent { blocks: self.correlated(count, message)?, delta: self.delta() };
        Ok(self.hasher.sent(&transfers, 0..count, 1).map(<[Block]>::to_vec))
    }
}

/// The receiver's side of some transfers.
pub(crate) struct ChosenKeys {
    /// Each is 0 or 1.
    pub(crate) choices: Vec<u8>,
    pub(crate) keys: Vec<Block>,
}

pub(crate) struct Receiver {
    columns: ColumnsReceiver,
    pub(super) hasher: Hasher,
}

impl Receiver {
    pub(crate) fn new(offer: Offer, answers: &[Point]) -> Result<Self, Malformed> {
        let hasher = Hasher::new(Rekeying::new(answers.as_flattened()));
        Ok(Self { columns: ColumnsReceiver::new(offer.keys(answers)?.into_iter()), hasher })
    }

    pub(super) fn correlated(&mut self, count: usize, random: &mut SecretRandom) -> (Vec<Block>, Vec<u8>) {
        // Every column of C is the choices, so a row is all zeros or all ones.
        let choices = random.blocks(count.max(1).div_ceil(WIDTH));
        let mut message = Vec::new();
        let rows = self.columns.extend(&choices.repeat(WIDTH), &mut message);
        let choice = |row: usize| choices[row % choices.len()] >> (row / choices.len()) & 1;
        (rows.into_iter().take(count).enumerate().map(|(row, key)| key & !1 | choice(row)).collect(), message)
    }

    /// Also gives the message for the sender.
    pub(crate) fn extend(&mut self, count: usize, random: &mut SecretRandom) -> (ChosenKeys, Vec<u8>) {
        let (correlated, message) = self.correlated(count, random);
        let (choices, keys) = self.hasher.chosen(&Chosen(correlated), 0..count, 1);
        (ChosenKeys { choices: choices.to_vec(), keys: keys.to_vec() }, message)
    }
}

/// Both ends, for tests and measurements.
pub(crate) fn pair(random: &mut SecretRandom) -> (Sender, Receiver) {
    let (offer, point) = Offer::new(random);
    let (sender, answers) = Sender::new(&point, random).expect("the offer is honest");
    (sender, Receiver::new(offer, &answers).expect("the answers are honest"))
}
