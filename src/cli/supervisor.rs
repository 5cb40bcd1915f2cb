//! The clock and the signals of a real node.

use std::cell::Cell;
use std::time::{Duration, Instant};

use base::stop::{Pending, Stop};

use crate::runtime::checkpoint::Supervisor;

/// The least time between checkpoints.
const LEAST_GAP: Duration = Duration::from_millis(500);
/// The gap is at least this many times the cost of the last checkpoint.
const GAP_FACTOR: u32 = 60;

pub(super) struct Process {
    stop: Stop,
    due: Cell<Instant>,
    /// When the checkpoint in the making was called for.
    asked: Cell<Instant>,
}

impl Process {
    pub(super) fn new(stop: Stop) -> Self {
        Self { stop, due: Instant::now().into(), asked: Instant::now().into() }
    }
}

impl Supervisor for Process {
    fn is_checkpoint_due(&self) -> bool {
        self.asked.set(Instant::now());
        self.asked.get() >= self.due.get()
    }

    fn checkpointed(&self) {
        self.due.set(Instant::now() + LEAST_GAP.max(GAP_FACTOR * self.asked.get().elapsed()));
    }

    fn wants_stop(&self) -> bool {
        self.stop.is_requested()
    }

    fn set_training(&self, training: bool) {
        self.stop.set(Pending::Work, training);
    }
}
