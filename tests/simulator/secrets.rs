//! Watches all that nodes send, in every attempt, for signs of a secret that has served before.
//!
//! Each generator of secrets shows its first draw on the wire, as a part of a seed or as a point. All else that is
//! drawn, padded or encrypted is uniform too. So no 16 bytes of those messages recur, unless a key or a pad does.

use crate::protocol::session::Control;
use std::collections::{HashMap, HashSet};

use base::node::NodeId;

use crate::protocol::encoding::{Bulk, decode};
use crate::protocol::product::Product;
use crate::protocol::shares::Shares;
use crate::wiretap::message_length;

/// One block of 16 bytes in so many is remembered.
const SPACING: usize = 16;

pub(super) struct Secrets {
    seen: HashSet<[u8; 16]>,
    repeats: usize,
    /// With the planted fault: the first attempt's parts of seeds, by node and by their order in an attempt.
    kept: Option<HashMap<(usize, usize), Vec<u8>>>,
    /// By node: how many parts it has sent in this attempt.
    parts: HashMap<usize, usize>,
}

impl Secrets {
    pub(super) fn new(keeps_keys: bool) -> Self {
        Self { seen: HashSet::new(), repeats: 0, kept: keeps_keys.then(HashMap::new), parts: HashMap::new() }
    }

    pub(super) fn watch(&mut self, node: usize, peer: usize, mut packet: &mut [u8]) {
        let to = if node == 0 { NodeId::worker(peer) } else { NodeId::COORDINATOR };
        // Several workers are sent the same seed and vectors, so only the first one's are watched.
        while let (0, Ok(length)) = (peer, message_length(packet, to)) {
            let message = packet.split_off_mut(..length).expect("it was just read");
            if let Ok((Control::Greeting(_), _)) = decode(message) {
                self.parts.remove(&node);
            }
            if let (Some(kept), Ok((Product::Contribution(_), _))) = (&mut self.kept, decode(message)) {
                let number = *self.parts.entry(node).and_modify(|sent| *sent += 1).or_default();
                message.copy_from_slice(kept.entry((node, number)).or_insert_with(|| message.to_vec()));
            }
            let uniform = match (decode(message), decode(message)) {
                (Ok((Product::Contribution(bytes), _)), _) => bytes.to_vec(),
                (Ok((Product::Contributions(all), _)), _) => all.0[0].to_vec(),
                (Ok((Product::Hints(Bulk(words)), _)), _) => bytemuck::cast_slice(&words).to_vec(),
                (Ok((Product::Encrypted(Bulk(bytes)), _)), _) | (_, Ok((Shares::Padded(Bulk(bytes)), _))) => bytes,
                _ => continue,
            };
            let blocks = uniform.as_chunks().0.iter().step_by(SPACING);
            self.repeats += blocks.filter(|&&block| !self.seen.insert(block)).count();
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.repeats == 0 { Ok(()) } else { Err(format!("{} secrets or pads were used twice", self.repeats)) }
    }
}
