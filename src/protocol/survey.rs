//! The messages of what comes before and around training: counting shared ids, screening columns, and tuning.

use bincode::{Decode, Encode};

use super::encoding::{Bulk, List};
use super::{Message, conversation, kind};

/// A worker's column that is screened.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct ScreenedColumn {
    /// From 1, among its table's features in the order of their names.
    pub(crate) number: u32,
    pub(crate) bins: u32,
    /// In UTF-8, if the worker has set `explain`.
    pub(crate) name: Option<Bulk<u8>>,
}

/// What is left of one party's terms, between two runs of a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct Left {
    pub(crate) runs: u64,
    pub(crate) sums: u64,
    /// The `sums` that the last run took.
    pub(crate) spent: u64,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Survey {
    /// From both ends: a bound on the number of its ids, and its part of the seed of the sketches.
    Size { ids: u32, seed: [u8; 32] },
    /// To a worker: the sketches' inner product, with both parties' noise.
    Count(i64),
    /// From a worker.
    Columns(List<ScreenedColumn>),
    /// To the lead, by node: the bins of each column.
    Bins(List<List<u32>>),
    /// From a worker, before each run of a search.
    Left(Left),
    /// The next run of a search. It takes these places among the values of each setting, or else leaves the setting to the job.
    Trial(List<Option<u8>>),
    /// The last run is the best so far.
    Best,
}

impl Message for Survey {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::SURVEY];
}
