//! The messages that fit a linear model by L-BFGS, and score rows with it.

use bincode::{Decode, Encode};

use super::encoding::{Bulk, List};
use super::{Message, conversation, kind};

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Request {
    /// Start again from here with this penalty. Answered by `InnerProducts`.
    Penalty(f64),
    /// Move by these multiples of the stored vectors. Answered by the training rows' `RoundedScores`, then the product
    /// that gives the worker its gradient, then `InnerProducts`.
    Move(List<f64>),
    /// Answered by the other rows' `RoundedScores`.
    Validate,
    /// Remember the weights, or go back to those.
    Keep,
    ReturnToKept,
    /// Answered by the partial scores at these positions, as the bits of `f64`s.
    Score {
        first: u32,
        count: u32,
    },
    /// Under `both`, as training begins: how many inputs the coordinator has. `Move` and `Validate` then work on
    /// shares.
    Inputs(u32),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Reply {
    /// As training begins.
    Inputs(u32),
    /// The worker's part of the inner product of each stored vector with itself and with each before it.
    InnerProducts(List<f64>),
    /// The next rows' partial scores on the grid, as signed numbers of one byte for classes and four for amounts.
    RoundedScores(Bulk<u8>),

    /// For an amount, the answer to `ReturnToKept`: what rounding its terms takes off the mean training row.
    RoundingLoss(f64),
}

impl Message for Request {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::LINEAR];
}

impl Message for Reply {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::LINEAR];
}
