//! A batch of oblivious pseudorandom functions (OPRFs): Kolesnikov, Kumaresan, Rosulek and Trieu, "Efficient Batched
//! Oblivious PRF with Applications to Private Set Intersection", 2016, section 3.
//!
//! The functions are numbered. The receiver learns each one's value at one input of its own, and the sender can
//! evaluate any of them anywhere. Function j at x is H(j, qⱼ ⊕ (C(x) ∧ s)), where C is a pseudorandom code and q comes
//! from [extending](crate::ot) transfers with the receiver's codewords as rows.

use rayon::prelude::*;

use crate::block::{self, Block, Permutation};
use crate::channel::Malformed;
use crate::ot::base::{Offer, Point};
use crate::ot::{ColumnsReceiver, ColumnsSender, WIDTH, extension, transpose};
use crate::random::SecretRandom;

/// The code's length, and so the number of transfers to start from. Two codewords are under 128 bits apart with a
/// chance below 2⁻⁸⁰.
pub(crate) const CODE_BITS: usize = 480;
/// A codeword is kept as so many blocks, of which the last is short.
const PARTS: usize = CODE_BITS.div_ceil(WIDTH);
/// Functions are made in multiples of this.
pub(crate) const BATCH_UNIT: usize = WIDTH;

/// C: AES under a key for each part, as the paper has it.
struct Code([Permutation; PARTS]);

impl Code {
    fn new(seed: Block) -> Self {
        let mut keys = [0; PARTS];
        Permutation::new(seed).fill(0, &mut keys);
        Self(keys.map(Permutation::new))
    }

    fn part(&self, part: usize, inputs: &[Block]) -> Vec<Block> {
        let mut words = inputs.to_vec();
        self.0[part].apply(&mut words);
        words
    }
}

/// A function's value. Its tag may be shown, and its key stays secret from whoever cannot evaluate it there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub(crate) tag: Block,
    pub(crate) key: Block,
}

/// H is BLAKE3 of the row's 60 bytes and the function's number.
fn hash(number: u32, mut row: [Block; PARTS]) -> Value {
    row[PARTS - 1] |= Block::from(number) << (CODE_BITS % WIDTH);
    let [tag, key] = bytemuck::cast(*blake3::hash(block::to_bytes(&row)).as_bytes());
    Value { tag, key }
}

/// The receiver of the functions, once it has answered their sender's [`Offer`].
pub struct Answer(extension::Sender);

impl Answer {
    /// Also gives the points to send.
    pub fn new(offer: &Point, random: &mut SecretRandom) -> Result<(Self, Vec<Point>), Malformed> {
        extension::Sender::new(offer, random).map(|(sender, points)| (Self(sender), points))
    }
}

pub(crate) struct Receiver {
    parts: Vec<ColumnsReceiver>,
    code: Code,
    pub(crate) next_function: u32,
}

impl Receiver {
    /// Takes the columns and the code's seed that [`OprfSender::new`] gave.
    pub(crate) fn new(mut answer: Answer, columns: &[u8], seed: Block) -> Result<Self, Malformed> {
        let [zeros, ones] = answer.0.extend(CODE_BITS, columns)?;
        let part =
            |(zeros, ones): (&[Block], &[Block])| ColumnsReceiver::new(zeros.iter().zip(ones).map(|(&a, &b)| [a, b]));
        let parts = zeros.chunks(WIDTH).zip(ones.chunks(WIDTH)).map(part).collect();
        Ok(Self { parts, code: Code::new(seed), next_function: 0 })
    }

    /// Puts an input to each of the next functions. Gives the message for the sender, and what yields their values.
    pub(crate) fn query(&mut self, inputs: &[Block]) -> (Vec<u8>, Values) {
        assert!(!inputs.is_empty() && inputs.len().is_multiple_of(BATCH_UNIT));
        let mut message = Vec::with_capacity(inputs.len() * CODE_BITS / 8);
        let rows = std::array::from_fn(|part| {
            let mut codewords = self.code.part(part, inputs);
            transpose(&mut codewords);
            self.parts[part].extend(&codewords, &mut message)
        });
        self.next_function += inputs.len() as u32;
        (message, Values { first: self.next_function - inputs.len() as u32, rows })
    }
}

/// A batch of functions at the receiver's inputs.
pub(crate) struct Values {
    first: u32,
    rows: [Vec<Block>; PARTS],
}

impl Values {
    /// The value of the function at `place` in the batch.
    pub(crate) fn at(&self, place: usize) -> Value {
        hash(self.first + place as u32, self.rows.each_ref().map(|rows| rows[place]))
    }
}

/// The party that can evaluate the functions anywhere.
pub struct OprfSender {
    parts: Vec<ColumnsSender>,
    code: Code,
    next_function: u32,
}

impl OprfSender {
    /// Takes the answers to its offer, and extends them to OTs whose choices are s. Also gives the columns and the
    /// code's seed, to send.
    pub fn new(
        offer: Offer,
        answers: &[Point],
        random: &mut SecretRandom,
    ) -> Result<(Self, Vec<u8>, Block), Malformed> {
        let (transfers, columns) = extension::Receiver::new(offer, answers)?.extend(CODE_BITS, random);
        let seed = random.blocks(1)[0];
        let part = |(choices, keys): (&[u8], &[Block])| {
            ColumnsSender::new(choices.iter().rev().fold(0, |bits, &choice| bits << 1 | Block::from(choice)), keys)
        };
        let parts = transfers.choices.chunks(WIDTH).zip(transfers.keys.chunks(WIDTH)).map(part).collect();
        Ok((Self { parts, code: Code::new(seed), next_function: 0 }, columns, seed))
    }

    /// Takes the receiver's message about the next `count` functions.
    pub(crate) fn functions(&mut self, count: usize, message: &[u8]) -> Result<Functions<'_>, Malformed> {
        assert!(count > 0 && count.is_multiple_of(BATCH_UNIT));
        self.next_function
            .checked_add(count as u32)
            .ok_or(Malformed("queries for more functions than have numbers"))?;
        let masked = block::from_bytes(message, count / WIDTH * CODE_BITS)?;
        let rows = self.parts.iter_mut().zip(masked.chunks(count)).map(|(part, masked)| part.extend(masked)).collect();
        self.next_function += count as u32;
        Ok(Functions { first: self.next_function - count as u32, rows, sender: self })
    }
}

/// A batch of functions, as the sender has them.
pub(crate) struct Functions<'a> {
    first: u32,
    rows: Vec<Vec<Block>>,
    sender: &'a OprfSender,
}

impl Functions<'_> {
    /// Evaluates the function at each of `places` in the batch, on the input that goes with it.
    pub(crate) fn evaluate(&self, places: &[u32], inputs: &[Block]) -> Vec<Value> {
        const AT_ONCE: usize = 2048;
        let piece = |(places, inputs): (&[u32], &[Block])| {
            let codewords: [_; PARTS] = std::array::from_fn(|part| self.sender.code.part(part, inputs));
            let value = |(at, &place): (usize, &u32)| {
                let part = |part: usize| {
                    self.rows[part][place as usize] ^ codewords[part][at] & self.sender.parts[part].choices
                };
                hash(self.first + place, std::array::from_fn(part))
            };
            places.iter().enumerate().map(value).collect::<Vec<_>>()
        };
        if places.len() <= AT_ONCE {
            return piece((places, inputs));
        }
        places.par_chunks(AT_ONCE).zip(inputs.par_chunks(AT_ONCE)).map(piece).collect::<Vec<_>>().concat()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_two_sides_agree_at_the_receivers_input_and_nowhere_else() {
        let random = &mut SecretRandom::new().unwrap();
        let (offer, point) = Offer::new(random);
        let (answer, points) = Answer::new(&point, random).unwrap();
        let (mut sender, columns, seed) = OprfSender::new(offer, &points, random).unwrap();
        let mut receiver = Receiver::new(answer, &columns, seed).unwrap();
        let mut seen = HashSet::new();
        for count in [128, 384, 128] {
            let (inputs, places) =
                (Vec::from_iter((0..count as Block).map(|at| at % 5)), Vec::from_iter(0..count as u32));
            let (message, values) = receiver.query(&inputs);
            let functions = sender.functions(count, &message).unwrap();
            let own = functions.evaluate(&places, &inputs);
            assert_eq!(own, Vec::from_iter((0..count).map(|place| values.at(place))));
            let elsewhere = functions.evaluate(&places, &Vec::from_iter(inputs.iter().map(|input| input + 1)));
            assert!(own.into_iter().chain(elsewhere).all(|value| seen.insert(value)));
        }
        assert!(sender.functions(128, &[0; 16]).is_err());
    }

    #[test]
    fn codewords_are_rarely_closer_than_128_bits() {
        let (mut chance, mut total) = (libm::exp2(-(CODE_BITS as f64)), 0.0);
        for distance in 0..128 {
            total += chance;
            chance *= (CODE_BITS - distance) as f64 / (distance + 1) as f64;
        }
        assert!(libm::log2(total) < -80.0);
    }
}
