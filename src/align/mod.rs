//! Finds the rows that all parties share, without showing anyone an id. See docs/matching.md.
//!
//! The coordinator meets each worker in a private set intersection, and so learns where each of its own ids stands in
//! that worker's secret order. It then names the positions of the ids that everyone holds.

use table::Ids;

mod bins;
mod blinded;
mod checks;
mod coordinator;
mod hashed;
#[cfg(test)]
mod tests;
mod worker;

pub(crate) use coordinator::at_coordinator;
pub(crate) use worker::at_worker;

/// Up to so many ids on both sides together, blinding each takes no longer than setting up transfers, and far fewer
/// bytes.
const BLINDED_LIMIT: usize = 400;

/// Chooses the protocol, from the two public sizes. With an empty set there is nothing to match, and no protocol.
fn protocol(sizes: [usize; 2]) -> Option<Protocol> {
    (!sizes.contains(&0)).then_some(if sizes[0] + sizes[1] <= BLINDED_LIMIT {
        Protocol::Blinded
    } else {
        Protocol::Hashed
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Protocol {
    Blinded,
    Hashed,
}

/// The position of an id that a worker lacks.
const ABSENT: u32 = u32::MAX;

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
