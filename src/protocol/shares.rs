//! The messages of computing on shares, between the coordinator and its one worker.

use async_trait::async_trait;
use base::error::{Error, Result};
use bincode::{Decode, Encode};
use mpc::Malformed;
use mpc::shares::Link;

use super::channels::Channels;
use super::encoding::Bulk;
use super::{Message, conversation, kind};

/// Every reason for which a shared value is ever opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) enum Purpose {
    /// To the coordinator: G and H of a tree's root.
    RootTotals,
    /// To both: whether a node is split, and by whose column.
    SplitOwner,
    /// To a split's owner: its column and bin.
    OwnSplit,
    /// To the coordinator: G and H of a split node's left child.
    ChildTotals,
    /// To each party: a linear model's Xᵀd for its own inputs.
    OwnGradient,
    /// To the coordinator: the sum over the validation rows.
    ValidationLoss,
    /// To the coordinator: the finished trees' scores of rows that did not train them.
    FinalScores,
    /// To the coordinator: whether `monotone` binds a split.
    SplitIsMonotone,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Shares {
    /// What makes transfers, or is padded with them.
    Padded(Bulk<u8>),
    /// The sender's shares of values that the receiver is to learn.
    Opened { purpose: Purpose, shares: Bulk<u64> },
}

impl Message for Shares {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::SHARES];
}

#[async_trait(?Send)]
impl Link for Channels<'_> {
    fn send_bytes(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.send(self.only_peer(), &Shares::Padded(Bulk(bytes)))?;
        self.flush()
    }

    async fn receive_bytes(&mut self) -> Result<Vec<u8>> {
        match self.receive(self.only_peer(), "compute on shares").await? {
            Shares::Padded(Bulk(bytes)) => Ok(bytes),
            Shares::Opened { .. } => Err(self.unexpected(self.only_peer(), "the next step on shares")),
        }
    }

    fn refuse(&self, problem: Malformed) -> Error {
        self.blaming(self.only_peer())(problem)
    }
}
