//! What a node knows of one peer: its stream, whether it is there, and how long to wait for it.

use std::time::Duration;

use base::cause::{Cause, Failure};
use base::error::{Error, Result};
use base::node::NodeId;

use super::connection::ConnectionId;
use super::losses::Losses;
use super::settings::Timeouts;
use super::stream::Stream;
use super::transport::IDLE;

/// How long a wait lasts before it is first reported. The gaps then double, up to `LONGEST_NOTICE_GAP`.
const FIRST_NOTICE: Duration = Duration::from_secs(3);
const LONGEST_NOTICE_GAP: Duration = Duration::from_secs(300);
/// How long a closing node stays for a peer that it owes nothing but its last word.
const LINGER: Duration = Duration::from_secs(3);
/// So many connections in a row may bring a damaged frame before any other gets through.
const DAMAGE_LIMIT: u32 = 32;

pub(super) enum Presence {
    Away {
        since: Duration,
        reason: Option<String>,
    },
    Connected(ConnectionId),
    /// Given up on: nothing more is taken from this peer.
    Abandoned,
}

/// A refusal that may be why a worker is away.
pub(super) enum Refused {
    Itself {
        reason: String,
        cause: Cause,
    },
    /// The sentence for one that could have been any worker.
    Somebody(String),
}

struct Wait {
    why: &'static str,
    since: Duration,
    notice_at: Duration,
}

pub(super) struct Link {
    pub(super) node: NodeId,
    pub(super) name: String,
    pub(super) stream: Stream,
    pub(super) presence: Presence,
    /// The peer's incarnation, from first contact on.
    pub(super) incarnation: Option<u64>,
    /// The newest of the peer's dials that was welcomed.
    pub(super) dial: u64,
    /// When the peer last acknowledged a frame.
    pub(super) progress_at: Duration,
    pub(super) losses: Losses,
    /// The latest since the peer was last connected.
    pub(super) refused: Option<Refused>,
    /// Why its standing worker would not serve, as last reported.
    pub(super) declined: Option<Cause>,
    /// How many frames had got through at the last damaged one, and how many were damaged at that point.
    damage: (u64, u32),
    wait: Option<Wait>,
}

impl Link {
    pub(super) fn new(node: NodeId, name: &str, now: Duration) -> Self {
        Self {
            node,
            name: name.to_owned(),
            stream: Stream::default(),
            presence: Presence::Away { since: now, reason: None },
            incarnation: None,
            dial: 0,
            progress_at: now,
            losses: Losses::default(),
            refused: None,
            declined: None,
            damage: (0, 0),
            wait: None,
        }
    }

    pub(super) fn connection(&self) -> Option<ConnectionId> {
        if let Presence::Connected(id) = self.presence { Some(id) } else { None }
    }

    /// Whether the peer has left or been given up on.
    pub(super) fn has_ended(&self) -> bool {
        self.stream.heard_goodbye() || matches!(self.presence, Presence::Abandoned)
    }

    /// Notes a lost connection or a failed dial. Only the former starts the clock.
    pub(super) fn lose(&mut self, reason: String, now: Duration) {
        let since = match self.presence {
            Presence::Away { since, .. } => since,
            Presence::Connected(_) => now,
            Presence::Abandoned => return,
        };
        self.presence = Presence::Away { since, reason: Some(reason) };
    }

    /// Fails if reconnecting gets the link no further, as it would go on for ever.
    pub(super) fn count_damage(&mut self) -> Result<()> {
        let through = self.stream.received() + self.stream.acknowledged();
        let times = if self.damage.0 == through { self.damage.1 + 1 } else { 1 };
        self.damage = (through, times);
        if times < DAMAGE_LIMIT {
            return Ok(());
        }
        Err(Error::failed(format!(
            "a frame from {} was damaged on {times} connections in a row. Check the network between the two, and any \
             proxy or firewall that changes what passes",
            self.name
        )))
    }

    /// A peer that is connected was not the one refused, and its own refusal says more than that of somebody.
    pub(super) fn refuse(&mut self, refused: Refused) {
        let is_vaguer = matches!((&self.refused, &refused), (Some(Refused::Itself { .. }), Refused::Somebody(_)));
        if self.connection().is_none() && !is_vaguer {
            self.refused = Some(refused);
        }
    }

    fn allowance(&self, timeouts: &Timeouts) -> Duration {
        if self.incarnation.is_some() { timeouts.patience } else { timeouts.startup }
    }

    /// When the peer's absence becomes a failure.
    pub(super) fn absent_at(&self, timeouts: &Timeouts) -> Option<Duration> {
        match self.presence {
            Presence::Away { since, .. } if !self.has_ended() => Some(since.saturating_add(self.allowance(timeouts))),
            _ => None,
        }
    }

    /// The error for a peer that has stayed away too long.
    pub(super) fn absence(&self, timeouts: &Timeouts) -> Error {
        let (cause, what) = match self.incarnation {
            Some(_) => (Cause::Lost(self.node), "was lost and did not come back"),
            None => (Cause::NoContact(self.node), "made no contact"),
        };
        let (name, seconds, reason) = (&self.name, self.allowance(timeouts).as_secs_f64(), self.last_reason());
        let advice = "Check that it is running, and the network between the two";
        match &self.refused {
            None => Error::new(cause, format!("{name} {what} within {seconds} s{reason}. {advice}")),
            Some(Refused::Somebody(refusal)) => {
                Error::new(cause, format!("{refusal}. {name} did not join within {seconds} s"))
            }
            // The failure is the worker's. This node's own files may be right, so a restart can still mend the run.
            Some(Refused::Itself { reason, cause }) => Error::relayed(
                Failure { origin: self.node, cause: *cause },
                format!("{name} was refused: {reason}. It did not join within {seconds} s"),
            ),
        }
    }

    fn last_reason(&self) -> String {
        match &self.presence {
            Presence::Away { reason: Some(reason), .. } => format!(" ({reason})"),
            _ => String::new(),
        }
    }

    /// When a node that began to close at `since` stops waiting for this peer. Each acknowledgement buys more time.
    pub(super) fn leave_at(&self, since: Duration, failed: bool, timeouts: &Timeouts) -> Duration {
        let owes_packets = self.stream.holds_packets() && !failed && !self.has_ended();
        let stay = if owes_packets {
            self.allowance(timeouts).saturating_add(timeouts.silence)
        } else {
            LINGER.min(timeouts.patience)
        };
        since.max(self.progress_at).saturating_add(stay)
    }

    pub(super) fn begin_wait(&mut self, why: &'static str, now: Duration) {
        self.wait.take_if(|wait| wait.why == IDLE && why != IDLE);
        self.wait.get_or_insert(Wait { why, since: now, notice_at: now + FIRST_NOTICE }).why = why;
    }

    pub(super) fn end_wait(&mut self) {
        self.wait = None;
    }

    pub(super) fn notice_at(&self) -> Option<Duration> {
        self.wait.as_ref().map(|wait| wait.notice_at)
    }

    /// Says for whom this node waits, and why, if that is due.
    pub(super) fn notice(&mut self, now: Duration) {
        let Some(wait) = self.wait.as_mut().filter(|wait| now >= wait.notice_at) else { return };
        let (waited, why) = (now - wait.since, wait.why);
        wait.notice_at = now + waited.min(LONGEST_NOTICE_GAP);
        let state = match (self.connection(), self.incarnation) {
            (Some(_), _) if why == IDLE => return,
            (Some(_), _) => "it is connected",
            (None, _) if matches!(self.refused, Some(Refused::Itself { .. })) => "it was refused",
            (None, Some(_)) => "its connection was lost",
            (None, None) => "there has been no contact yet",
        };
        let (name, seconds, reason) = (&self.name, waited.as_secs(), self.last_reason());
        tracing::info!("waiting for {name} to {why}, {seconds} s so far: {state}{reason}");
    }
}
