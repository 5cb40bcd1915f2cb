//! The bounded store of tapes that wait for their backward requests.

use std::collections::BTreeMap;

use autodiff::circuit::Tape;
use base::error::Error;

use crate::family::network::shard::refusal;
use crate::protocol::account::LinkAccount;

/// The most tapes that a worker holds at once. The optimizers need one.
pub(super) const TAPE_LIMIT: usize = 64;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("unknown tape {0}: no forward request made it")]
    Unknown(u32),
    #[error("consumed tape {0}: it was already reversed or released")]
    Consumed(u32),
    #[error("stale tape {tape}: it was made at parameter version {made}, and they are now at {now}")]
    Stale { tape: u32, made: u32, now: u32 },
    #[error("tape {tape} is out of turn: the next number is {next}")]
    OutOfTurn { tape: u32, next: u32 },
    #[error("the store already holds its limit of {TAPE_LIMIT} tapes")]
    Full,
    #[error("stage {stage} of tape {tape} is out of order")]
    Stage { tape: u32, stage: u32 },
}

impl From<Refusal> for Error {
    fn from(problem: Refusal) -> Self {
        refusal(problem)
    }
}

/// A tape, and how far it has got.
pub(super) struct Open {
    pub(super) tape: Tape,
    pub(super) version: u32,
    /// How many stages have run forward, and how many of those have been reversed.
    pub(super) forwarded: usize,
    pub(super) reversed: usize,
}

#[derive(Default)]
pub(super) struct Store {
    open: BTreeMap<u32, Open>,
}

impl Store {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Gives out a number, which must be the next.
    pub(super) fn admit(&self, tape: u32, account: &mut LinkAccount) -> Result<(), Refusal> {
        if tape != account.next_tape() {
            return Err(Refusal::OutOfTurn { tape, next: account.next_tape() });
        }
        if self.open.len() == TAPE_LIMIT {
            return Err(Refusal::Full);
        }
        account.make_tape();
        Ok(())
    }

    pub(super) fn put(&mut self, tape: u32, open: Open) {
        self.open.insert(tape, open);
    }

    pub(super) fn remove(&mut self, tape: u32, account: &LinkAccount) -> Result<Open, Refusal> {
        self.open.remove(&tape).ok_or(if tape < account.next_tape() {
            Refusal::Consumed(tape)
        } else {
            Refusal::Unknown(tape)
        })
    }
}

impl Open {
    pub(super) fn at_version(self, tape: u32, now: u32) -> Result<Self, Refusal> {
        if self.version == now { Ok(self) } else { Err(Refusal::Stale { tape, made: self.version, now }) }
    }
}
