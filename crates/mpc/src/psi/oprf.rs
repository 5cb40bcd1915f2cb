//! A batch of oblivious pseudorandom functions (OPRFs): Kolesnikov, Kumaresan, Rosulek and Trieu, "Efficient Batched
//! Oblivious PRF with Applications to Private Set Intersection", 2016, section 3, on a [VOLE](crate::ot::small_field) in place of
//! their extension of transfers.
//!
//! The functions are numbered. The receiver learns each one's value at one input r of its own, and the sender can evaluate any of
//! them anywhere. Function j at x is H(j, vⱼ ⊕ (C(r) ⊕ C(x))·Δ), where C is a pseudorandom code. Each bit in which two codewords
//! differ brings in six bits of Δ, so the code is a third as long as the paper's.

use rayon::prelude::*;

use crate::block::{Block, Permutation};
use crate::channel::Malformed;
use crate::ot::base::{Offer, Point};
use crate::ot::extension::{self, ChosenKeys};
use crate::ot::small_field::{Planes, Row, TRANSFERS, Vole, Word};
use crate::random::SecretRandom;

/// What the receiver sends for one function.
pub(super) const QUERY_BYTES: usize = size_of::<Word>();
/// A thread is woken only for so many values.
const AT_ONCE: usize = 2048;

/// C: AES under two keys, as the paper has it. Two codewords hide under 128 bits of Δ with a chance below 2⁻⁷³.
struct Code([Permutation; 2]);

impl Code {
    fn new(seed: Block) -> Self {
        let mut keys = [0; 2];
        Permutation::new(seed).fill(0, &mut keys);
        Self(keys.map(Permutation::new))
    }

    fn words(&self, inputs: &[Block]) -> impl Iterator<Item = Word> + use<> {
        let [low, high] = self.0.each_ref().map(|cipher| {
            let mut blocks = inputs.to_vec();
            cipher.apply(&mut blocks);
            blocks
        });
        low.into_iter().zip(high).map(|halves| {
            *bytemuck::cast::<[Block; 2], [u32; 8]>(halves.into()).first_chunk().expect("a word is shorter")
        })
    }
}

fn xor(one: Word, other: Word) -> Word {
    std::array::from_fn(|at| one[at] ^ other[at])
}

/// A function's value. Its tag may be shown, and its key stays secret from whoever cannot evaluate it there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub(crate) tag: Block,
    pub(crate) key: Block,
}

/// H is BLAKE3 of the planes' 120 bytes and the function's number.
fn hash(number: u64, planes: &Planes) -> Value {
    let mut bytes = [0; size_of::<Planes>() + size_of::<u64>()];
    let (start, end) = bytes.split_at_mut(size_of::<Planes>());
    start.copy_from_slice(bytemuck::bytes_of(planes));
    end.copy_from_slice(&number.to_le_bytes());
    let [tag, key] = bytemuck::cast(*blake3::hash(&bytes).as_bytes());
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
    vole: Vole,
    code: Code,
    next_function: u64,
    /// The message that starts the VOLE, until it has gone ahead of the first queries.
    unsent: Vec<u8>,
}

impl Receiver {
    /// Takes the columns and the code's seed that [`OprfSender::new`] gave.
    pub(crate) fn new(
        mut answer: Answer,
        columns: &[u8],
        seed: Block,
        random: &mut SecretRandom,
    ) -> Result<Self, Malformed> {
        let (vole, unsent) = Vole::own(&answer.0.extend(TRANSFERS, columns)?, random);
        Ok(Self { vole, code: Code::new(seed), next_function: 0, unsent })
    }

    /// Puts an input to each of the next functions. Gives the message for the sender, and what yields their values.
    pub(crate) fn query(&mut self, inputs: &[Block]) -> (Vec<u8>, Values) {
        let rows = self.vole.take(inputs.len());
        let mut message = std::mem::take(&mut self.unsent);
        message.reserve(rows.len() * QUERY_BYTES);
        for (row, codeword) in rows.iter().zip(self.code.words(inputs)) {
            message.extend_from_slice(bytemuck::bytes_of(&xor(row.u, codeword)));
        }
        let first = self.next_function;
        self.next_function += rows.len() as u64;
        (message, Values { first, rows })
    }
}

/// A batch of functions at the receiver's inputs.
pub(crate) struct Values {
    first: u64,
    rows: Vec<Row>,
}

impl Values {
    /// The value of the function at `place` in the batch.
    pub(crate) fn at(&self, place: usize) -> Value {
        hash(self.first + place as u64, &self.rows[place].planes)
    }
}

/// The party that can evaluate the functions anywhere.
pub struct OprfSender {
    transfers: ChosenKeys,
    /// With Δ, once the first queries have come.
    vole: Option<(Vole, Planes)>,
    code: Code,
    next_function: u64,
}

impl OprfSender {
    /// Takes the answers to its offer, and extends them to the transfers that choose Δ. Also gives the columns and the code's seed,
    /// to send.
    pub fn new(
        offer: Offer,
        answers: &[Point],
        random: &mut SecretRandom,
    ) -> Result<(Self, Vec<u8>, Block), Malformed> {
        let (transfers, columns) = extension::Receiver::new(offer, answers)?.extend(TRANSFERS, random);
        let seed = random.blocks(1)[0];
        Ok((Self { transfers, vole: None, code: Code::new(seed), next_function: 0 }, columns, seed))
    }

    /// Takes the receiver's message about the next `count` functions.
    pub(crate) fn functions(&mut self, count: usize, message: &[u8]) -> Result<Functions<'_>, Malformed> {
        const WRONG_LENGTH: Malformed = Malformed("queries of the wrong length");
        let (start, queries) = message.split_at(message.len().checked_sub(count * QUERY_BYTES).ok_or(WRONG_LENGTH)?);
        let (vole, delta) = match &mut self.vole {
            Some(started) if start.is_empty() => started,
            Some(_) => return Err(WRONG_LENGTH),
            unstarted => unstarted.insert(Vole::punctured(&self.transfers, start)?),
        };
        let mut rows = vole.take(count);
        rows.iter_mut()
            .zip(queries.chunks_exact(QUERY_BYTES))
            .for_each(|(row, query)| row.u = bytemuck::pod_read_unaligned(query));
        let first = self.next_function;
        self.next_function += count as u64;
        Ok(Functions { first, rows, delta: *delta, code: &self.code })
    }
}

/// A batch of functions, as the sender has them.
pub(crate) struct Functions<'a> {
    first: u64,
    /// Each has its query in place of u.
    rows: Vec<Row>,
    delta: Planes,
    code: &'a Code,
}

impl Functions<'_> {
    /// Evaluates the function at each of `places` in the batch, on the input that goes with it.
    pub(crate) fn evaluate(&self, places: &[u32], inputs: &[Block]) -> Vec<Value> {
        let piece = |((places, inputs), values): ((&[u32], &[Block]), &mut [Value])| {
            // Finding all the rows before hashing any lets their cache misses overlap.
            let planes = Vec::from_iter(places.iter().zip(self.code.words(inputs)).map(|(&place, codeword)| {
                let Row { planes, u } = self.rows[place as usize];
                let turn = xor(u, codeword);
                std::array::from_fn(|bit| xor(planes[bit], std::array::from_fn(|at| turn[at] & self.delta[bit][at])))
            }));
            for ((value, &place), planes) in values.iter_mut().zip(places).zip(&planes) {
                *value = hash(self.first + u64::from(place), planes);
            }
        };
        let mut values = vec![Value::default(); places.len()];
        if places.len() <= AT_ONCE {
            piece(((places, inputs), &mut values));
        } else {
            places
                .par_chunks(AT_ONCE)
                .zip(inputs.par_chunks(AT_ONCE))
                .zip(values.par_chunks_mut(AT_ONCE))
                .for_each(piece);
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::ot::small_field::{COLUMNS, FIELD_BITS};

    #[test]
    fn the_two_sides_agree_at_the_receivers_input_and_nowhere_else() {
        let random = &mut SecretRandom::new().unwrap();
        let (offer, point) = Offer::new(random);
        let (answer, points) = Answer::new(&point, random).unwrap();
        let (mut sender, columns, seed) = OprfSender::new(offer, &points, random).unwrap();
        let mut receiver = Receiver::new(answer, &columns, seed, random).unwrap();
        let mut seen = HashSet::new();
        for count in [1, 5000, 128] {
            let inputs = Vec::from_iter((0..count as Block).map(|at| at % 5));
            let places = Vec::from_iter(0..count as u32);
            let (message, values) = receiver.query(&inputs);
            let functions = sender.functions(count, &message).unwrap();
            let own = functions.evaluate(&places, &inputs);
            assert_eq!(own, Vec::from_iter((0..count).map(|place| values.at(place))));
            let elsewhere = functions.evaluate(&places, &Vec::from_iter(inputs.iter().map(|input| input + 1)));
            assert!(own.into_iter().chain(elsewhere).all(|value| seen.insert(value)));
        }
        assert!([19, 21].iter().all(|&bytes| sender.functions(1, &vec![0; bytes]).is_err()));
    }

    #[test]
    fn codewords_rarely_hide_under_128_bits() {
        let (mut chance, mut total) = (libm::exp2(-(COLUMNS as f64)), 0.0);
        for distance in 0..128_usize.div_ceil(FIELD_BITS) {
            total += chance;
            chance *= (COLUMNS - distance) as f64 / (distance + 1) as f64;
        }
        assert!(libm::log2(total) < -73.0, "{}", libm::log2(total));
    }
}
