//! Whether an endpoint listens or dials, and when it dials next.

use std::time::Duration;

use base::node::NodeId;

const FIRST_BACKOFF: Duration = Duration::from_millis(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);

pub(super) enum Side {
    Listener,
    Dialler { worker: usize, dial_at: Duration, backoff: Duration },
}

impl Side {
    pub(super) fn dialler(worker: usize, now: Duration) -> Self {
        Self::Dialler { worker, dial_at: now, backoff: FIRST_BACKOFF }
    }

    /// The node at this end.
    pub(super) fn node(&self) -> NodeId {
        match *self {
            Self::Listener => NodeId::COORDINATOR,
            Self::Dialler { worker, .. } => NodeId::worker(worker),
        }
    }

    pub(super) fn back_off(&mut self, now: Duration) {
        if let Self::Dialler { dial_at, backoff, .. } = self {
            *dial_at = now + *backoff;
            *backoff = (*backoff * 2).min(LONGEST_BACKOFF);
        }
    }
}
