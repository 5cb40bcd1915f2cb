//! Transfers at 2.4 bits each: Ferret (Yang, Weng, Lan, Zhang and Wang, "Ferret: Fast Extension for coRRElated oT with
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

/// The noise has one 1 in each of so many trees, and k is [`SECRET`]. This is emp-ot's set b9, on which it puts every
/// attack that it counts at 144 bits or more. Larger sets send less, but their k inputs fall out of a processor's cache.
const TREES: usize = 2400;
const DEPTH: usize = 9;
const LEAVES: usize = 1 << DEPTH;
const SECRET: usize = 1 << u16::BITS;
/// The transfers that a round spends: k, and one for each level of each tree.
const INPUTS: usize = SECRET + TREES * DEPTH;
/// The trees whose outputs are given out. The others' start the next round.
const USABLE_TREES: usize = TREES - INPUTS.div_ceil(LEAVES);

/// What both ends do alike.
struct Rounds {
    inputs: Vec<Block>,
    next_tree: usize,
    next_inputs: Vec<Block>,
    /// Draws the public code, which is fresh for every tree.
    code: Permutation,
    code_spent: u64,
    draws: Vec<Block>,
    tree_keys: Rekeying,
}

impl Rounds {
    fn new(inputs: Vec<Block>, seed: Block) -> Self {
        Self {
            inputs,
            next_tree: 0,
            next_inputs: Vec::new(),
            code: Permutation::new(seed),
            code_spent: 0,
            draws: vec![0; LEAVES * CODE_WEIGHT * size_of::<u16>() / size_of::<Block>()],
            tree_keys: Rekeying::new(&seed.to_le_bytes()),
        }
    }

    /// Gives at least `count` outputs. `tree` takes its cipher and a transfer for each level, and fills a tree's leaves.
    fn extend<E>(
        &mut self,
        count: usize,
        mut tree: impl FnMut(&Permutation, &[Block], &mut [Block]) -> Result<(), E>,
    ) -> Result<Vec<Block>, E> {
        let mut outputs = Vec::with_capacity(count.next_multiple_of(LEAVES));
        let mut leaves = [0; LEAVES];
        while outputs.len() < count {
            let levels = &self.inputs[SECRET + self.next_tree * DEPTH..][..DEPTH];
            tree(&self.tree_keys.next_cipher(), levels, &mut leaves)?;
            self.code.fill(self.code_spent, &mut self.draws);
            self.code_spent += self.draws.len() as u64;
            let into = if self.next_tree < USABLE_TREES { &mut outputs } else { &mut self.next_inputs };
            encode(&leaves, &self.draws, &self.inputs, into);
            self.next_tree += 1;
            if self.next_tree == TREES {
                std::mem::swap(&mut self.inputs, &mut self.next_inputs);
                self.next_inputs.clear();
                self.next_tree = 0;
            }
        }
        Ok(outputs)
    }
}

/// Appends each leaf, plus the ten of the first k `inputs` that its `draws` name.
fn encode(leaves: &[Block], draws: &[Block], inputs: &[Block], outputs: &mut Vec<Block>) {
    // As pairs of words, blocks are read and added whole.
    let secret: &[[u64; 2]; SECRET] = bytemuck::cast_slice(inputs).first_chunk().expect("there are k inputs");
    let rows: &[[u16; CODE_WEIGHT]] = bytemuck::cast_slice(draws);
    let output = |(&leaf, row): (&Block, &[u16; CODE_WEIGHT])| -> Block {
        let inputs = row.iter().map(|&draw| secret[usize::from(draw)]);
        bytemuck::cast(inputs.fold(bytemuck::cast(leaf), |sum: [u64; 2], input| [sum[0] ^ input[0], sum[1] ^ input[1]]))
    };
    outputs.extend(leaves.iter().zip(rows).map(output));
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
        let rounds = Rounds::new(extension.correlated(INPUTS, columns)?, Block::from_le_bytes(*seed));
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
        let (inputs, columns) = extension.correlated(INPUTS, random);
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
