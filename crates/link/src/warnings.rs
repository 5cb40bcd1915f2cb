//! Warnings about connections that never carried a link.

use std::time::Duration;

/// The most warnings about strangers in one `WARNING_WINDOW`, so that they cannot fill a disk.
const WARNING_LIMIT: u32 = 20;
const WARNING_WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Warnings {
    count: u32,
    window_ends: Duration,
    /// When a failure to accept may be reported again.
    accept_error_at: Duration,
}

impl Warnings {
    pub(crate) fn turned_away(&mut self, address: &str, reason: &str, now: Duration) {
        if now >= self.window_ends {
            (self.count, self.window_ends) = (0, now + WARNING_WINDOW);
        }
        self.count = self.count.saturating_add(1);
        if self.count <= WARNING_LIMIT {
            let more =
                if self.count == WARNING_LIMIT { " (more of these go unreported for up to a minute)" } else { "" };
            tracing::warn!("turned away a connection with {address}: {reason}{more}");
        }
    }

    pub(crate) fn cannot_accept(&mut self, reason: &str, now: Duration) {
        if now >= self.accept_error_at {
            self.accept_error_at = now + WARNING_WINDOW;
            tracing::warn!("cannot accept connections: {reason}. If this lasts, raise `ulimit -n`");
        }
    }
}
