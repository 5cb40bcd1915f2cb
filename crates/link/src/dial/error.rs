//! Why a dial failed, and on which leg of the way.

use std::{fmt, io};

use async_tungstenite::tungstenite;

use crate::keys::PublicKey;
use crate::relay::introduction::Verdict;

/// The steps of joining a run, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leg {
    Name,
    Proxy,
    Relay,
    Key,
    Job,
}

impl Leg {
    /// Starts a message about a `problem` on this leg.
    pub(crate) fn failed(self, problem: impl fmt::Display) -> String {
        let name = match self {
            Self::Name => "name",
            Self::Proxy => "proxy",
            Self::Relay => "relay",
            Self::Key => "key",
            Self::Job => "job",
        };
        format!("joining failed at the {name}: {problem}")
    }
}

#[derive(Debug)]
pub(crate) struct DialError {
    /// None for the plain connection to the coordinator.
    pub(crate) leg: Option<Leg>,
    problem: String,
    /// Whether only a change of settings can mend it, so that waiting is of no use.
    pub(crate) is_lasting: bool,
}

impl fmt::Display for DialError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.leg.map_or_else(|| self.problem.clone(), |leg| leg.failed(&self.problem)))
    }
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> Self {
        Self { leg: None, problem: error.to_string(), is_lasting: false }
    }
}

impl DialError {
    pub(super) fn passing(leg: Leg, problem: String) -> Self {
        Self { leg: Some(leg), problem, is_lasting: false }
    }

    pub(super) fn lasting(leg: Leg, problem: String) -> Self {
        Self { leg: Some(leg), problem, is_lasting: true }
    }

    pub(super) fn of_websocket(url: &str, error: tungstenite::Error) -> Self {
        let tungstenite::Error::Http(response) = error else {
            return Self::passing(Leg::Relay, format!("{url} opened no WebSocket: {error}"));
        };
        let status = response.status();
        if status.is_server_error() {
            return Self::passing(
                Leg::Relay,
                format!("{url} answered {status}. Check that the relay behind it is running"),
            );
        }
        let advice = "Check the path, and that the web server passes `Upgrade` and `Connection` on";
        let problem = format!("{url} answered {status}, and opened no WebSocket. {advice}");
        Self { is_lasting: status != http::StatusCode::TOO_MANY_REQUESTS, ..Self::passing(Leg::Relay, problem) }
    }

    /// What the relay at `address` has said to the node with the key `own`, which asked for a peer with this name and key.
    pub(super) fn of_relay(
        address: &str,
        verdict: io::Result<Verdict>,
        own: PublicKey,
        (peer, key): (&str, PublicKey),
    ) -> Result<(), Self> {
        let unlisted = |whose: &str, key: PublicKey| {
            let problem = format!("{address} does not allow {whose} key. Start the relay with --allow {key}");
            Self::lasting(Leg::Relay, problem)
        };
        Err(match verdict {
            Ok(Verdict::Joined) => return Ok(()),
            Ok(Verdict::OwnKeyUnlisted) => unlisted("this node's", own),
            Ok(Verdict::PeerUnlisted) => unlisted(&format!("{peer}'s"), key),
            Ok(Verdict::Absent) => Self::passing(
                Leg::Relay,
                format!(
                    "{address} answers, but {peer} is not waiting there for this node's key, with the same command"
                ),
            ),
            Ok(Verdict::Full) => Self::passing(Leg::Relay, format!("{address} has reached its limit of connections")),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let advice = "Check the address. Behind a web server, it starts with wss://";
                Self::lasting(Leg::Relay, format!("{address} is not a relay of this release of cotangent. {advice}"))
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::passing(Leg::Relay, format!("{address} closed the connection. Check that it is a relay"))
            }
            Err(error) => Self::passing(Leg::Relay, format!("{address}: {error}")),
        })
    }
}
