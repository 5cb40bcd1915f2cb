//! The messages of computing on shares, between the coordinator and the lead, and the channel
//! that carries all of [`mpc`]'s messages.

use async_trait::async_trait;
use base::error::{Error, Result};
use base::node::NodeId;
use bincode::{Decode, Encode};
use mpc::Side;

use super::channels::Channels;
use super::encoding::{Bulk, List};
use super::product::Product;
use super::{Message, conversation, kind};

/// Every reason for which a shared value is ever revealed. Its position is its number on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    /// To the coordinator: G and H of a tree's root.
    RootTotals,
    /// To each party: whether a node is split and by whose column, and which split it is if that is its own. The
    /// coordinator also learns whether `monotone` binds it.
    Split,
    /// To the coordinator: G and H of a split node's left child.
    ChildTotals,
    /// To the coordinator: a linear model's Xᵀd, for every party's inputs.
    Gradient,
    /// To the coordinator: the sum over the validation rows.
    ValidationLoss,
    /// To the coordinator: for each row that is scored, the trees' score or each worker's part of a linear one.
    FinalScores,
    /// To the coordinator: the counts and sums by which a finished model is judged.
    Tally,
    /// To the coordinator: what a partner's column would add to its own model.
    ColumnGain,
}

impl mpc::Purpose for Purpose {
    fn number(self) -> u32 {
        self as u32
    }

    /// The coordinator is the first side.
    fn may_go_to(self, side: Side) -> bool {
        side == Side::First || matches!(self, Self::Split)
    }
}

/// These are the [`mpc::Message`]s of the same names.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Shares {
    Padded(Bulk<u8>),
    Revealed { purpose: u32, shares: Bulk<u64> },
    Learned(Bulk<u64>),
}

impl Message for Shares {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::SHARES];
}

/// The size of one worker's sums of chosen terms.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) struct SumSize {
    pub(crate) worker: NodeId,
    /// How many bits its row has.
    pub(crate) bits: u32,
    /// The terms of one score. They take the bits in turn, and begin again when those run out.
    pub(crate) terms: u32,
}

/// Tells a lead that has followers whose sums come next.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct SumSizes(pub(crate) List<SumSize>);

impl Message for SumSizes {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::TERMS];
}

#[async_trait(?Send)]
impl mpc::Channel for Channels<'_> {
    fn send(&mut self, peer: NodeId, message: mpc::Message) -> Result<()> {
        let product = match message {
            mpc::Message::Padded(bytes) => return self.send(peer, &Shares::Padded(Bulk(bytes))),
            mpc::Message::Revealed(purpose, words) => {
                return self.send(peer, &Shares::Revealed { purpose, shares: Bulk(words) });
            }
            mpc::Message::Learned(values) => return self.send(peer, &Shares::Learned(Bulk(values))),
            mpc::Message::Contribution(bytes) => Product::Contribution(bytes),
            mpc::Message::Contributions(all) => Product::Contributions(List(all)),
            mpc::Message::Hints(words) => Product::Hints(Bulk(words)),
            mpc::Message::Plain(words) => Product::Plain(Bulk(words)),
            mpc::Message::Encrypted(bytes) => Product::Encrypted(Bulk(bytes)),
            mpc::Message::More => Product::More,
            mpc::Message::Sums(words) => Product::Sums(Bulk(words)),
            mpc::Message::Inputs(vectors, inputs) => Product::Inputs { vectors, inputs: Bulk(inputs) },
        };
        if self.is_far(peer) { self.send_far(peer, &product) } else { self.send(peer, &product) }
    }

    fn flush(&mut self) -> Result<()> {
        Channels::flush(self)
    }

    async fn receive(&mut self, peer: NodeId, why: &'static str) -> Result<mpc::Message> {
        if !self.is_far(peer) && self.next_is::<Shares>(peer, why).await? {
            return Ok(match self.read(peer)? {
                Shares::Padded(Bulk(bytes)) => mpc::Message::Padded(bytes),
                Shares::Learned(Bulk(values)) => mpc::Message::Learned(values),
                Shares::Revealed { purpose, shares: Bulk(words) } => mpc::Message::Revealed(purpose, words),
            });
        }
        let product = if self.is_far(peer) { self.receive_far(peer).await? } else { self.read(peer)? };
        Ok(match product {
            Product::Attempt(_) => return Err(self.unexpected(peer, "no other attempt")),
            Product::Contribution(bytes) => mpc::Message::Contribution(bytes),
            Product::Contributions(List(all)) => mpc::Message::Contributions(all),
            Product::Hints(Bulk(words)) => mpc::Message::Hints(words),
            Product::Plain(Bulk(words)) => mpc::Message::Plain(words),
            Product::Encrypted(Bulk(bytes)) => mpc::Message::Encrypted(bytes),
            Product::More => mpc::Message::More,
            Product::Sums(Bulk(words)) => mpc::Message::Sums(words),
            Product::Inputs { vectors, inputs } => mpc::Message::Inputs(vectors, inputs.0),
        })
    }

    async fn relay(&mut self, follower: NodeId, lead: NodeId) -> Result<()> {
        self.pass_on(follower, lead).await
    }

    fn masks(&mut self, other: NodeId, count: usize) -> Result<Vec<u64>> {
        Channels::masks(self, other, count)
    }

    fn blame(&self, peer: NodeId, how: &str) -> Error {
        Channels::blame(self, peer, format_args!("broke the protocol: {how}"))
    }
}
