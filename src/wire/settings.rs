//! What a node must know to join a run.

use std::fmt;
use std::time::Duration;

/// The part that a node plays.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    clap::ValueEnum,
    bincode::Encode,
    bincode::Decode,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// Holds the labels and orders every update.
    Coordinator,
    /// Holds a model shard, and perhaps a table.
    WorkerModel,
    /// Holds a table and a model shard.
    WorkerFeature,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Coordinator => "coordinator",
            Self::WorkerModel => "worker-model",
            Self::WorkerFeature => "worker-feature",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Party {
    pub(crate) name: String,
    pub(crate) role: Role,
}

/// A config's `[timeouts]`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Timeouts {
    /// How long a peer may take to make first contact.
    #[serde(deserialize_with = "seconds")]
    pub(crate) startup: Duration,
    /// How long a connection may carry nothing before it is dropped.
    #[serde(deserialize_with = "seconds")]
    pub(crate) silence: Duration,
    /// How long a peer may stay away once its connection has been lost.
    #[serde(deserialize_with = "seconds")]
    pub(crate) patience: Duration,
}

fn seconds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match serde::Deserialize::deserialize(deserializer)? {
        seconds @ 0.1..=1e7 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(serde::de::Error::custom("expected from 0.1 to 10000000 seconds")),
    }
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { startup: Duration::from_secs(600), silence: Duration::from_secs(20), patience: Duration::from_secs(60) }
    }
}

/// What a config says about links. None of it is part of a run's identity.
#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    pub(crate) address: Option<String>,
    pub(crate) plaintext: bool,
    pub(crate) timeouts: Timeouts,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The coordinator's `HOST:PORT`.
    pub(crate) address: String,
    /// Whether unencrypted links may leave loopback.
    pub(crate) plaintext: bool,
    /// The digest that all parties of one job share.
    pub(crate) job: [u8; 32],
    pub(crate) workers: Vec<Party>,
    pub(crate) timeouts: Timeouts,
}
