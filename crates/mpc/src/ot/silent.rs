//! Transfers at 1.3 bits each: Ferret (Yang, Weng, Lan, Zhang and Wang, "Ferret: Fast Extension for coRRElated oT with
//! small communication", 2020, sections 5 and 6), with regular noise, for parties that follow the protocol.
//!
//! A round stretches k correlated transfers to many more. Each output is a leaf of a [punctured](super::punctured) tree
//! plus ten of the k, so the receiver's choices are samples of learning parity with noise. A round's last outputs start
//! the next. After the receiver's first message, only the sender sends.

use super::base::Point;
use super::hash::{Hasher, Rekeying};
use super::{Chosen, Sent, WIDTH, extension, punctured};
use crate::block;
use crate::block::{Block, Permutation};
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// The transfers that each output adds up.
const CODE_WEIGHT: usize = 10;

/// The noise has one 1 in each of `trees` stretches of 2^`depth`, and k is 2^`secret_bits`.
#[derive(Clone, Copy, Debug)]
struct Parameters {
    trees: usize,
    depth: usize,
    secret_bits: u32,
}

/// emp-ot's sets b9 and b10, on which it puts every attack that it counts at 141 bits or more. The small one comes
/// first, since its inputs cost 16 bytes each. Larger sets send less, but their k inputs fall out of the cache.
const FIRST_ROUND: Parameters = Parameters { trees: 2400, depth: 9, secret_bits: 16 };
const LATER_ROUNDS: Parameters = Parameters { trees: 2800, depth: 10, secret_bits: 17 };

impl Parameters {
    /// The transfers that a round spends: k, and one for each level of each tree.
    fn inputs(self) -> usize {
        (1 << self.secret_bits) + self.trees * self.depth
    }

    /// The trees whose outputs are given out. The others' start the next round.
    fn usable_trees(self) -> usize {
        self.trees - LATER_ROUNDS.inputs().div_ceil(1 << self.depth)
    }
}

/// What both ends do alike.
struct Rounds {
    parameters: Parameters,
    inputs: Vec<Block>,
    next_tree: usize,
    next_inputs: Vec<Block>,
    /// Draws the public code, which is fresh for every tree.
    code: Permutation,
    code_spent: u64,
    tree_keys: Rekeying,
}

impl Rounds {
    fn new(inputs: Vec<Block>, seed: Block) -> Self {
        Self {
            parameters: FIRST_ROUND,
            inputs,
            next_tree: 0,
            next_inputs: Vec::new(),
            code: Permutation::new(seed),
            code_spent: 0,
            tree_keys: Rekeying::new(&seed.to_le_bytes()),
        }
    }

    /// Gives at least `count` outputs. `tree` takes its cipher and a transfer for each level, and fills a tree's leaves.
    fn extend<E>(
        &mut self,
        count: usize,
        mut tree: impl FnMut(&Permutation, &[Block], &mut [Block]) -> Result<(), E>,
    ) -> Result<Vec<Block>, E> {
        let mut outputs = Vec::with_capacity(count + (1 << LATER_ROUNDS.depth));
        while outputs.len() < count {
            let Parameters { trees, depth, secret_bits } = self.parameters;
            let start = outputs.len();
            outputs.resize(start + (1 << depth), 0);
            let levels = &self.inputs[(1 << secret_bits) + self.next_tree * depth..][..depth];
            tree(&self.tree_keys.next_cipher(), levels, &mut outputs[start..])?;
            self.encode(&mut outputs[start..]);
            if self.next_tree >= self.parameters.usable_trees() {
                self.next_inputs.extend(outputs.drain(start..));
            }
            self.next_tree += 1;
            if self.next_tree == trees {
                (self.parameters, self.inputs, self.next_tree) =
                    (LATER_ROUNDS, std::mem::take(&mut self.next_inputs), 0);
            }
        }
        Ok(outputs)
    }

    /// Adds ten of the first k inputs to each leaf.
    fn encode(&mut self, leaves: &mut [Block]) {
        const AT_ONCE: usize = 256;
        let secret = &self.inputs[..1 << self.parameters.secret_bits];
        let mut draws = [0; AT_ONCE * CODE_WEIGHT / 4];
        for leaves in leaves.chunks_mut(AT_ONCE) {
            self.code.fill(self.code_spent, &mut draws);
            self.code_spent += draws.len() as u64;
            let rows: &[[u32; CODE_WEIGHT]] = bytemuck::cast_slice(&draws);
            // As pairs of words, blocks are read and added whole.
            let (leaves, secret): (&mut [[u64; 2]], &[[u64; 2]]) =
                (bytemuck::cast_slice_mut(leaves), bytemuck::cast_slice(secret));
            assert!(!secret.is_empty(), "so no draw needs its bounds checked");
            for (leaf, row) in leaves.iter_mut().zip(rows) {
                let inputs = row.iter().map(|&draw| secret[draw as usize & (secret.len() - 1)]);
                *leaf = inputs.fold(*leaf, |sum, input| [sum[0] ^ input[0], sum[1] ^ input[1]]);
            }
        }
    }
}

pub(crate) struct Sender {
    rounds: Rounds,
    delta: Block,
    pub(crate) hasher: Hasher,
    random: SecretRandom,
}

impl Sender {
    /// Takes the message that [`Receiver::new`] gave.
    pub(crate) fn new(
        mut extension: extension::Sender,
        message: &[u8],
        random: &mut SecretRandom,
    ) -> Result<Self, Malformed> {
        let (seed, columns) = message.split_first_chunk().ok_or(Malformed("transfers of the wrong length"))?;
        let rounds = Rounds::new(extension.correlated(FIRST_ROUND.inputs(), columns)?, Block::from_le_bytes(*seed));
        Ok(Self { rounds, delta: extension.delta(), hasher: extension.hasher, random: random.fork() })
    }

    /// Makes at least `count` transfers, in whole trees, and also gives the message for the receiver.
    pub(crate) fn extend(&mut self, count: usize) -> (Sent, Vec<u8>) {
        let mut message = Vec::new();
        let tree = |cipher: &Permutation, levels: &[Block], leaves: &mut [Block]| {
            punctured::send(cipher, self.random.blocks(1)[0], levels, self.delta, leaves, &mut message);
            Ok::<_, std::convert::Infallible>(())
        };
        let Ok(blocks) = self.rounds.extend(count, tree);
        (Sent { blocks, delta: self.delta }, block::to_bytes(&message).to_vec())
    }
}

pub(crate) struct Receiver {
    rounds: Rounds,
    pub(crate) hasher: Hasher,
}

impl Receiver {
    /// Also gives its one message: the code's seed, and the extension that starts the first round.
    pub(crate) fn new(mut extension: extension::Receiver, random: &mut SecretRandom) -> (Self, Vec<u8>) {
        let seed = random.blocks(1)[0];
        let (inputs, columns) = extension.correlated(FIRST_ROUND.inputs(), random);
        (
            Self { rounds: Rounds::new(inputs, seed), hasher: extension.hasher },
            [&seed.to_le_bytes()[..], &columns].concat(),
        )
    }

    /// Takes the sender's message for the same `count`.
    pub(crate) fn extend(&mut self, count: usize, mut message: &[u8]) -> Result<Chosen, Malformed> {
        let tree = |cipher: &Permutation, levels: &[Block], leaves: &mut [Block]| {
            let sent = block::from_bytes(message.split_off(..size_of_val(levels)).unwrap_or_default(), levels.len())?;
            punctured::receive(cipher, levels, &sent, leaves);
            Ok(())
        };
        let outputs = self.rounds.extend(count, tree)?;
        if !message.is_empty() {
            return Err(Malformed("transfers of the wrong length"));
        }
        Ok(Chosen(outputs))
    }
}

/// For a benchmark: makes `batches` batches of at least `size` random oblivious transfers, from nothing, with a thread
/// for each side. Gives the bytes that crossed.
pub fn measure(batches: usize, size: usize) -> usize {
    const RUN: usize = 1024;
    const HONEST: &str = "both sides are this program";
    let random = &mut SecretRandom::new().expect("the system has random numbers");
    let (sender, receiver) = extension::pair(random);
    let (mut receiver, first) = Receiver::new(receiver, random);
    let mut sender = Sender::new(sender, &first, random).expect(HONEST);
    let (post, messages) = std::sync::mpsc::sync_channel(4);
    let mut send = move |_| {
        let (sent, message) = sender.extend(size);
        base::ranges::cut(0..sent.count(), RUN)
            .for_each(|run| _ = std::hint::black_box(sender.hasher.sent(&sent, run, 1)));
        post.send(message)
    };
    std::thread::spawn(move || (0..batches).try_for_each(&mut send));
    let receive = |message: Vec<u8>| {
        let chosen = receiver.extend(size, &message).expect(HONEST);
        base::ranges::cut(0..chosen.count(), RUN)
            .for_each(|run| _ = std::hint::black_box(receiver.hasher.chosen(&chosen, run, 1)));
        message.len()
    };
    (1 + WIDTH) * size_of::<Point>() + first.len() + messages.into_iter().map(receive).sum::<usize>()
}
