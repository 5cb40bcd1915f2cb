//! Finding single ids, each among a bucket of the sender's rows. An id has a line, with an OPRF of its own.

use super::oprf::{self, Answer, OprfSender, Value};
use super::sealing::{Hit, Seal, Sealer};
use crate::block::Block;
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// The receiver, from one batch of ids to the next.
pub struct Asker(oprf::Receiver);

/// The receiver, until the sender has answered one batch.
pub struct Asking(Vec<Value>);

impl Asker {
    /// Takes the `columns` and the `seed` that the sender's functions began with.
    pub fn new(answer: Answer, columns: &[u8], seed: Block, random: &mut SecretRandom) -> Result<Self, Malformed> {
        oprf::Receiver::new(answer, columns, seed, random).map(Self)
    }

    /// Gives the queries for the `hashes` of one or more ids.
    pub fn ask(&mut self, hashes: &[Block]) -> (Vec<u8>, Asking) {
        let (queries, values) = self.0.query(hashes);
        (queries, Asking((0..hashes.len()).map(|line| values.at(line)).collect()))
    }
}

impl Asking {
    /// By line: its id's seal, if the tags of its bucket have it. `sizes` has each bucket's. A tag has 64 bits, so in a bucket
    /// of a million rows another is taken for the id's with a chance of 2⁻⁴⁴.
    pub fn find(self, sizes: &[u32], tags: &[u64]) -> Result<Vec<Option<Hit>>, Malformed> {
        if sizes.len() != self.0.len() || sizes.iter().map(|&size| size as usize).sum::<usize>() != tags.len() {
            return Err(Malformed("other than a bucket of tags for each id"));
        }
        let mut end = 0;
        let find = |(value, &size): (Value, &u32)| {
            end += size;
            // The whole bucket is read, so the time does not tell where the id stood.
            let seal = (end - size..end)
                .fold(None, |found, seal| if tags[seal as usize] == value.tag as u64 { Some(seal) } else { found });
            seal.map(|seal| Hit::new(seal, value.key))
        };
        Ok(self.0.into_iter().zip(sizes).map(find).collect())
    }
}

impl OprfSender {
    /// Answers the `queries` for one or more `lines`. Each of its `rows` has a line and its id's hash. Gives their tags, and
    /// what seals their records.
    pub fn answer(
        &mut self,
        lines: usize,
        queries: &[u8],
        rows: (&[u32], &[Block]),
    ) -> Result<(Vec<u64>, Sealer), Malformed> {
        let values = self.functions(lines, queries)?.evaluate(rows.0, rows.1);
        let seals = rows.0.iter().zip(&values).map(|(&line, value)| Seal::new(line, value.key)).collect();
        Ok((values.iter().map(|value| value.tag as u64).collect(), Sealer::new(seals, 1, lines)))
    }
}
