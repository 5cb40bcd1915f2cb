//! One end's account of a link, for the log.

use std::collections::BTreeMap;

use cotangent_verify::record::{Flow, Link, ProtectedLink, Tapes};

use super::kind;

/// BLAKE3 is several times faster on whole blocks of this size than on single messages.
const HASH_BLOCK: usize = 1 << 15;

/// One direction of a link.
#[derive(Debug)]
struct Meter {
    /// The digest of the segment before.
    before: [u8; 32],
    messages: u64,
    bytes: u64,
    hasher: blake3::Hasher,
    unhashed: Vec<u8>,
}

impl Meter {
    fn after(digest: &[u8; 32]) -> Self {
        Self { before: *digest, messages: 0, bytes: 0, hasher: blake3::Hasher::new(), unhashed: digest.to_vec() }
    }

    fn add(&mut self, message: &[u8]) {
        self.messages += 1;
        self.bytes += message.len() as u64;
        let (filling, rest) = message.split_at(message.len().min(HASH_BLOCK - self.unhashed.len()));
        self.unhashed.extend_from_slice(filling);
        if self.unhashed.len() == HASH_BLOCK {
            let (whole, rest) = rest.split_at(rest.len() / HASH_BLOCK * HASH_BLOCK);
            self.hasher.update(&self.unhashed).update(whole);
            rest.clone_into(&mut self.unhashed);
        }
    }

    fn close(&mut self) -> Flow {
        let digest = self.hasher.update(&self.unhashed).finalize();
        let closed = std::mem::replace(self, Self::after(digest.as_bytes()));
        Flow { messages: closed.messages, bytes: closed.bytes, digest: digest.to_hex().to_string() }
    }
}

/// Where a link stood between two segments: its next tape, and the digest of each direction.
#[derive(Clone, Copy, Debug, bincode::Encode, bincode::Decode)]
pub(crate) struct LinkPosition {
    next_tape: u32,
    down: [u8; 32],
    up: [u8; 32],
}

#[derive(Debug)]
pub(crate) struct LinkAccount {
    down: Meter,
    up: Meter,
    /// Protected messages, down and up. They are of one attempt, so resuming does not touch them.
    protected: [Meter; 2],
    requests: BTreeMap<&'static str, u64>,
    rows: u64,
    tapes: Tapes,
    /// Tapes are numbered from zero over the whole run.
    next_tape: u32,
}

impl Default for LinkAccount {
    fn default() -> Self {
        let meter = || Meter::after(&[0; 32]);
        Self {
            down: meter(),
            up: meter(),
            protected: [meter(), meter()],
            requests: BTreeMap::new(),
            rows: 0,
            tapes: Tapes::default(),
            next_tape: 0,
        }
    }
}

impl LinkAccount {
    /// Enters a message's bytes, if it is of a kind that logs account for.
    pub(super) fn enter(&mut self, message: &[u8], is_up: bool) {
        match message[0] {
            kind::COMPUTATION if is_up => self.up.add(message),
            kind::COMPUTATION => self.down.add(message),
            kind::PROTECTED => self.protected[usize::from(is_up)].add(message),
            _ => {}
        }
    }

    pub(crate) fn close_protected(&mut self) -> ProtectedLink {
        let [down, up] = self.protected.each_mut().map(Meter::close);
        ProtectedLink { down, up }
    }

    /// Counts a request, which names `rows` rows.
    pub(crate) fn count(&mut self, name: &'static str, rows: usize) {
        *self.requests.entry(name).or_default() += 1;
        self.rows += rows as u64;
    }

    pub(crate) fn next_tape(&self) -> u32 {
        self.next_tape
    }

    /// Gives out the next tape's number.
    pub(crate) fn make_tape(&mut self) -> u32 {
        extend(&mut self.tapes.made, self.next_tape);
        self.next_tape += 1;
        self.next_tape - 1
    }

    pub(crate) fn consumed(&mut self, tape: u32) {
        extend(&mut self.tapes.consumed, tape);
    }

    pub(crate) fn released(&mut self, tape: u32) {
        extend(&mut self.tapes.released, tape);
    }

    /// Just after a segment has closed, what the next one continues.
    pub(crate) fn position(&self) -> LinkPosition {
        LinkPosition { next_tape: self.next_tape, down: self.down.before, up: self.up.before }
    }

    /// Forgets the segment so far, and continues from an earlier position.
    pub(crate) fn resume(&mut self, LinkPosition { next_tape, down, up }: LinkPosition) {
        let Self { protected, .. } = std::mem::take(self);
        *self = Self { down: Meter::after(&down), up: Meter::after(&up), protected, next_tape, ..Self::default() };
    }

    /// Ends a segment and starts the next.
    pub(crate) fn close(&mut self) -> Link {
        let requests = std::mem::take(&mut self.requests).into_iter();
        Link {
            down: self.down.close(),
            up: self.up.close(),
            requests: requests.map(|(name, count)| (name.to_owned(), count)).collect(),
            rows: std::mem::take(&mut self.rows),
            tapes: std::mem::take(&mut self.tapes),
        }
    }
}

fn extend(ranges: &mut Vec<[u32; 2]>, tape: u32) {
    match ranges.last_mut() {
        Some([_, end]) if *end == tape => *end += 1,
        _ => ranges.push([tape, tape + 1]),
    }
}
