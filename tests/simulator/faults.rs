//! What goes wrong in one seed, and when.

use std::time::Duration;

use fastrand::Rng;
use link::Timeouts;

pub(super) const TIMEOUTS: Timeouts =
    Timeouts { startup: Duration::from_secs(600), silence: Duration::from_secs(5), patience: Duration::from_secs(60) };
/// Even end to end, and each noticed only after `silence`, this many outages fit within `patience`.
const MOST_FAULTS: usize = 4;
const LONGEST_OUTAGE_MS: u64 = 8000;
/// Longer than any node waits.
const FOR_GOOD: Duration = Duration::from_secs(5000);

/// What a crash leaves on the disk.
#[derive(Clone, Copy, Debug)]
pub(super) enum Tear {
    CutLog,
    CutCheckpoint,
    CorruptCheckpoint,
    LeavePartial,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Crash {
    /// Whether its connections close, as when a process dies and its machine does not.
    pub(super) closes: bool,
    pub(super) tear: Option<Tear>,
    pub(super) restart_after: Option<Duration>,
}

/// A link's fault is on a worker's link. `side` is the end that it strikes: zero for the coordinator's.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// The next write is cut short, and the connection is reset.
    Reset {
        side: usize,
    },
    /// One bit of the next write is flipped.
    Flip {
        side: usize,
    },
    /// Nothing reaches one end, on any connection.
    Silence {
        side: usize,
        length: Duration,
    },
    /// The node computes, and its links are served.
    Slow(Duration),
    /// Nothing of the node runs.
    Freeze(Duration),
    Crash(Crash),
    Stop,
}

/// A fault strikes `delay` after the run's `tick`th step, so it can also fall where no packet moves.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimedFault {
    pub(super) tick: u64,
    pub(super) delay: Duration,
    pub(super) node: usize,
    pub(super) fault: Fault,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    pub(super) seed: u64,
    pub(super) permanent: bool,
    pub(super) keyed: bool,
    /// A planted fault: in every attempt, a node sends what it drew in its first.
    pub(super) keeps_keys: bool,
    /// A planted fault: a worker of a network comes back from a crash having counted one update too few.
    pub(super) forgets_a_step: bool,
    pub(super) latency_us: u64,
    /// The share of writes that are short, and so of reads.
    pub(super) short_percent: u8,
    /// The share of validations that take a checkpoint.
    pub(super) checkpoint_percent: u8,
    pub(super) timed_faults: Vec<TimedFault>,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn crash(rng: &mut Rng, restart_after: Option<Duration>) -> Fault {
    let tear = pick(rng, &[Tear::CutLog, Tear::CutCheckpoint, Tear::CorruptCheckpoint, Tear::LeavePartial]);
    Fault::Crash(Crash { closes: rng.bool(), tear: (rng.u8(..3) > 0).then_some(tear), restart_after })
}

fn healing(rng: &mut Rng, crashes: bool) -> Fault {
    let longest_ms = pick(rng, &[20, LONGEST_OUTAGE_MS, LONGEST_OUTAGE_MS]);
    let (side, length) = (rng.usize(..2), Duration::from_millis(rng.u64(..longest_ms)));
    match rng.u8(..if crashes { 15 } else { 8 }) {
        0 | 1 => Fault::Reset { side },
        2 | 3 => Fault::Silence { side, length },
        // Often longer than `patience`.
        4 => Fault::Slow(length * 15),
        5 => Fault::Freeze(length),
        6 | 7 => Fault::Flip { side },
        8 => Fault::Stop,
        _ => crash(rng, Some(length)),
    }
}

fn lasting(rng: &mut Rng) -> Fault {
    match rng.u8(..3) {
        0 => Fault::Silence { side: rng.usize(..2), length: FOR_GOOD },
        1 => Fault::Freeze(FOR_GOOD),
        _ => crash(rng, None),
    }
}

impl Plan {
    /// `ticks` is the length of the unbroken run.
    pub(super) fn draw(seed: u64, nodes: usize, ticks: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let (permanent, crashes) = (rng.u8(..5) == 0, rng.u8(..4) > 0);
        let mut timed_faults = Vec::<TimedFault>::new();
        for number in 0..rng.usize(1..=MOST_FAULTS) {
            // The start, the end and a recovery are short, and hold most of the cases.
            let tick = match (rng.u8(..8), timed_faults.last()) {
                (0, _) => rng.u64(..40),
                (1 | 2, _) => ticks - rng.u64(..30),
                (3 | 4, Some(last)) => last.tick + rng.u64(..40),
                _ => rng.u64(..ticks),
            };
            let longest_us = pick(rng, &[0, 0, 0, 30_000, 6_000_000]);
            let fault = if permanent && number == 0 { lasting(rng) } else { healing(rng, crashes) };
            let first = usize::from(matches!(fault, Fault::Reset { .. } | Fault::Flip { .. } | Fault::Silence { .. }));
            let delay = Duration::from_micros(rng.u64(..=longest_us));
            timed_faults.push(TimedFault { tick, delay, node: rng.usize(first..nodes), fault });
        }
        Self {
            seed,
            permanent,
            keyed: rng.u8(..4) == 0,
            keeps_keys: false,
            forgets_a_step: false,
            latency_us: pick(rng, &[100, 5000, 100_000]),
            short_percent: pick(rng, &[0, 10, 50]),
            checkpoint_percent: pick(rng, &[30, 70, 100]),
            timed_faults,
        }
    }
}
