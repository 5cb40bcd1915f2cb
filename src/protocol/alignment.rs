//! The messages that match ids.

use bincode::{Decode, Encode};
use mpc::psi::{Point, Tag};

use super::encoding::{Bulk, List};
use super::{Message, conversation, kind};

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Alignment {
    Size(Size),
    /// The receiver of a long stream has taken in enough for more to be sent.
    More,
    Points(List<Point>),
    /// A worker's answer to the coordinator's points, in their order.
    Tags(List<Tag>),
    Outcome(Outcome),
    /// For each of the next slots: where its row stood in the worker's secret order, or `ABSENT`.
    Positions(Bulk<u32>),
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
    /// The coordinator's masked codewords for the next part's bins. The first also start the VOLE.
    Queries(Bulk<u8>),
    /// For a worker's next entries in that part, the values of their three bins' functions.
    Values(Bulk<u8>),
    /// A bit for each bucket that hashes of so many bits make. Only the rows in those that are set take part. Answered by the
    /// `Size` of those.
    Buckets {
        bits: u8,
        wanted: Bulk<u8>,
    },
    /// In serving: for each line, how many rows its bucket has. Then the tags of all those.
    Crowds {
        sizes: Bulk<u32>,
        tags: Bulk<u64>,
    },
    /// For the next rows, a record under each of their seals. The record of a blank row follows the last, unsealed.
    Sealed(Bulk<u64>),
    /// For a worker's next rows, in its secret order: the random names that they are matched by in a second pass.
    Aliases(Bulk<u128>),
}

/// What a party says of its table before ids are matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct Size {
    pub(crate) rows: u32,
    /// How many ids a row can have.
    pub(crate) kinds: u8,
    /// From the coordinator: whether `Buckets` follow.
    pub(crate) names_buckets: bool,
    /// From a worker: the fewest shared rows that its terms allow.
    pub(crate) least_overlap: u64,
}

/// What a worker is told once ids are matched.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Outcome {
    /// So many `Positions` follow.
    pub(crate) slots: u32,
    /// Its rows that are the coordinator's too. Where ids are hidden, it is only a bound on those.
    pub(crate) shared: u32,
    /// Whether they are as many as its terms ask.
    pub(crate) is_enough: bool,
}

/// What a worker gives for each of some rows that both parties know by their numbers.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Records(pub(crate) Bulk<u64>);

impl Message for Records {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::RECORDS];
}

impl Message for Alignment {
    const PREFIX: &[u8] = &[kind::ALIGNMENT];
}
