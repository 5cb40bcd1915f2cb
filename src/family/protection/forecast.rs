//! Telling a node's user, before training, what it will cost the node's links.

use indicatif::{DecimalBytes, HumanCount};
use mpc::SessionState;
use mpc::product::{BLOCK_ROWS, HINT_BYTES, ROW_BYTES};

use super::Protect;
use crate::protocol::channels::Channels;
use crate::protocol::traffic::Traffic;

/// Where training stops by itself, a total is given for so many steps.
const USUAL_STEPS: u32 = 100;

/// It follows from public sizes, and is within about a quarter of the truth if trees grow in full.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::family) struct Forecast {
    pub(in crate::family) start_bytes: u64,
    pub(in crate::family) step: Traffic,
}

/// For the hints of so many inputs, and any transfers.
pub(in crate::family) fn start_bytes(protect: Protect, inputs: usize) -> u64 {
    match protect {
        Protect::None => 0,
        Protect::Labels => (inputs * HINT_BYTES) as u64,
        Protect::Both => (inputs * HINT_BYTES) as u64 + SessionState::START_BYTES,
    }
}

/// For one vector's product with one party's inputs.
pub(in crate::family) fn product_bytes(protect: Protect, rows: usize, inputs: usize) -> usize {
    match protect {
        _ if inputs == 0 => 0,
        Protect::None => 8 * (rows + inputs),
        Protect::Labels | Protect::Both => (rows + BLOCK_ROWS) * ROW_BYTES + 8 * inputs,
    }
}

impl Forecast {
    /// For two links together.
    pub(in crate::family) fn beside(self, other: Self) -> Self {
        Self { start_bytes: self.start_bytes + other.start_bytes, step: self.step + other.step }
    }

    /// `steps` are those that the job sets.
    pub(in crate::family) fn announce(self, channels: &Channels<'_>, steps: Option<u32>) {
        if channels.peers().len() == 0 {
            return;
        }
        let text = |Traffic { bytes, round_trips }| {
            format!("{} and {} round trips", DecimalBytes(bytes), HumanCount(round_trips))
        };
        let count = steps.unwrap_or(USUAL_STEPS);
        let mut total = self.step * count.into();
        total.bytes = total.bytes.saturating_add(self.start_bytes);
        let ending = if steps.is_some() {
            ""
        } else {
            " Training stops by itself, and may take fewer or several times as many."
        };
        tracing::info!(
            "{}: expect about {} a step, and {} for {count} steps with the set-up.{ending}",
            channels.name(channels.own()),
            text(self.step),
            text(total)
        );
    }
}
