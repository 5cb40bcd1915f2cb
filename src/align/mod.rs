//! Finds the rows that all parties share, without showing anyone an id. See docs/matching.md.
//!
//! The coordinator meets each worker in a private set intersection (PSI), and so learns where each of its own ids
//! stands in that worker's secret order. It then names the positions of the ids that everyone holds.

use mpc::psi::Sizes;
use table::Ids;

mod coordinator;
mod messages;
#[cfg(test)]
mod tests;
mod worker;

pub(crate) use coordinator::at_coordinator;
pub(crate) use worker::at_worker;

/// Up to so many ids on both sides together, blinding each takes no longer than setting up transfers, and far fewer
/// bytes.
const BLINDED_LIMIT: usize = 400;

/// Chooses the protocol, from the two public sizes. With an empty set there is nothing to match, and no protocol.
fn protocol(Sizes { receiver, sender }: Sizes) -> Option<Protocol> {
    let protocol = if receiver + sender <= BLINDED_LIMIT { Protocol::Blinded } else { Protocol::Hashed };
    (receiver > 0 && sender > 0).then_some(protocol)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Protocol {
    Blinded,
    Hashed,
}

/// What a party learns from matching.
#[derive(Debug, Default)]
pub(crate) struct Matched {
    /// Its rows whose ids every party with a table holds, ascending.
    pub(crate) rows: Vec<u32>,
    /// The size of the smallest table that it knows of.
    pub(crate) possible: usize,
}

/// A party's ids: distinct, and sorted bytewise.
pub(crate) trait IdList: Sync {
    fn len(&self) -> usize;
    fn get(&self, row: usize) -> &str;
}

impl IdList for Ids {
    fn len(&self) -> usize {
        Ids::len(self)
    }

    fn get(&self, row: usize) -> &str {
        Ids::get(self, row)
    }
}
