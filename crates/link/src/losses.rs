//! Telling the user of a link's lost connections, without a line for each of thousands.

use std::time::Duration;

/// So many losses are each reported. After them, one in each `GAP` is.
const FIRST_FEW: u64 = 3;
const GAP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Losses {
    count: u64,
    /// The number of the loss that was last reported, and when.
    reported: (u64, Duration),
}

impl Losses {
    pub(super) fn report(&mut self, peer: &str, reason: &str, patience: Duration, now: Duration) {
        self.count += 1;
        if self.count > FIRST_FEW && now < self.reported.1 + GAP {
            return;
        }
        self.reported = (self.count, now);
        let (seconds, count) = (patience.as_secs_f64(), self.count);
        let tally = if count < FIRST_FEW {
            String::new()
        } else {
            format!(". That makes {count} losses; at most one a minute is reported from here on")
        };
        tracing::warn!("lost {peer} ({reason}); allowing {seconds} s to reconnect{tally}");
    }

    /// Whether the user was told of the latest loss, and so should hear of its end.
    pub(super) fn was_reported(&self) -> bool {
        self.count > 0 && self.reported.0 == self.count
    }
}
