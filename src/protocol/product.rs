//! The messages of the product Xᵀv, where one node owns X and the other holds v.

use bincode::{Decode, Encode};

use super::encoding::{Bulk, List};
use super::{Message, conversation, kind};

/// All but the first are the [`mpc::Message`]s of the same names.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Product {
    /// From the coordinator, first: a number that tells this attempt's records from another's in the logs.
    Attempt(u64),
    Contribution([u8; 32]),
    Contributions(List<[u8; 32]>),
    Hints(Bulk<u64>),
    Plain(Bulk<u64>),
    Encrypted(Bulk<u8>),
    More,
    Sums(Bulk<u64>),
    Inputs {
        vectors: u32,
        inputs: Bulk<u32>,
    },
}

impl Message for Product {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::PRODUCT];
}
