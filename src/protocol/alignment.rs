//! The messages that match ids.

use bincode::{Decode, Encode};
use mpc::psi::{Point, Tag};

use super::encoding::{Bulk, List};
use super::{Message, kind};

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Alignment {
    /// How many ids the sender holds.
    Size(u32),
    /// The receiver of a long stream has taken in enough for more to be sent.
    More,
    Points(List<Point>),
    /// A worker's answer to the coordinator's points, in their order.
    Tags(List<Tag>),
    /// How many ids all parties hold.
    Shared(u32),
    /// Where the shared ids stood among the worker's points or values, ascending.
    Positions(List<u32>),
    /// A worker's offer of base transfers. It is answered by `Points`.
    Offer(Point),
    /// A worker's extension of those transfers, and the seed of its code.
    Extension {
        columns: Bulk<u8>,
        seed: u128,
    },
    /// The seed that sends ids to bins.
    Bins {
        seed: u128,
    },
    /// The coordinator's masked codewords for the next bins.
    Queries(Bulk<u8>),
    /// For each of a worker's next ids, the values of its three bins' functions.
    Values(Bulk<u8>),
}

impl Message for Alignment {
    const PREFIX: &[u8] = &[kind::ALIGNMENT];
}
