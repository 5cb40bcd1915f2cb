//! The seam through which a model in training asks its node's terms, before it opens anything.

use std::ops::{Add, Sub};

use base::error::Result;

/// So many numbers, by the party that learns them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Opened {
    pub(crate) to_coordinator: u64,
    pub(crate) to_worker: u64,
}

impl Add for Opened {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { to_coordinator: self.to_coordinator + other.to_coordinator, to_worker: self.to_worker + other.to_worker }
    }
}

impl Sub for Opened {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { to_coordinator: self.to_coordinator - other.to_coordinator, to_worker: self.to_worker - other.to_worker }
    }
}

/// The inputs of all a node's peers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PeerInputs {
    pub(crate) count: usize,
    /// The margins of a row.
    pub(crate) scores: usize,
    pub(crate) training_rows: usize,
    /// Whether they are bins that trees split by. Otherwise each has a weight.
    pub(crate) are_split: bool,
}

/// The provided methods allow everything.
pub(crate) trait Guard: Send + Sync {
    fn admit_inputs(&self, _: PeerInputs) -> Result<()> {
        Ok(())
    }

    /// At a worker: whether the coordinator may be told of each of its columns.
    fn shows_columns(&self) -> bool {
        true
    }

    /// At the coordinator: whether both parties' terms leave the model room to open so much more.
    fn has_room(&self, _most: Opened) -> bool {
        true
    }

    /// Both parties call it before a step that may open so much.
    fn open(&self, _most: Opened) -> Result<()> {
        Ok(())
    }

    /// They call this after the step, with what it did not open of that.
    fn take_back(&self, _unopened: Opened) {}
}

/// For the label holder's own model, and for scoring, which has terms of its own.
pub(crate) struct Unguarded;

impl Guard for Unguarded {}
