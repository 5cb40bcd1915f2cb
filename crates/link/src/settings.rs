//! What a node must know to join a run.

use crate::dial::ProxyChoice;
use crate::dial::address::Address;
use crate::order::Posted;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base::context::RunContext;
use base::error::{self, Error};
use base::node::NodeId;

use crate::JobDigest;
use crate::keys::{PublicKey, SecretKey};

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
pub enum Role {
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

/// A node as the job lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    pub role: Role,
}

/// A config's `[timeouts]`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// How long a peer may take to make first contact.
    #[serde(deserialize_with = "seconds")]
    pub startup: Duration,
    /// How long a connection may carry nothing before it is dropped.
    #[serde(deserialize_with = "seconds")]
    pub silence: Duration,
    /// How long a peer may stay away once its connection has been lost.
    #[serde(deserialize_with = "seconds")]
    pub patience: Duration,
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
pub struct LinkConfig {
    /// The coordinator's, or the relay's.
    pub address: Option<String>,
    pub way: Way,
    pub plaintext: bool,
    pub timeouts: Timeouts,
    /// By node, or empty.
    pub keys: Vec<ListedKey>,
}

impl Settings {
    pub(crate) fn checked_address(&self) -> base::error::Result<Address> {
        Address::check(&self.address, self.plaintext || self.keys.is_some())
    }
}

/// How a node reaches its peers.
#[derive(Clone, Debug, Default)]
pub struct Way {
    /// Whether every node dials a relay, and none listens.
    pub is_relayed: bool,
    pub proxy: ProxyChoice,
    /// Whether the link is for serving, which a relay keeps apart from runs.
    pub serves: bool,
    /// Which of several runs of one job this is, where their coordinators share an address.
    pub lane: u16,
}

/// What a node makes of a peer that comes back as a new process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// It has no checkpoints, so the run fails.
    Impossible,
    /// It starts a new attempt.
    Fresh,
    /// The same, and it is itself such a process: a name that is still taken will come free.
    Resuming,
    /// The same, but its own part is done, so it waits less for the others.
    Finished,
}

/// A party's key as the job gives it.
#[derive(Clone, Debug)]
pub struct ListedKey {
    pub name: String,
    pub public: PublicKey,
    /// Where that party keeps the secret half.
    pub secret: PathBuf,
}

/// This node's secret, and every node's public key: the coordinator's, then the workers'.
#[derive(Clone, Debug)]
pub struct Keys {
    pub secret: SecretKey,
    pub listed: Vec<PublicKey>,
}

impl LinkConfig {
    /// Reads `node`'s secret, from `chosen` or else from where the job says.
    pub fn keys_of(&self, node: NodeId, chosen: Option<&Path>) -> error::Result<Option<Keys>> {
        let Some(ListedKey { name, public, secret }) = self.keys.get(node.index()) else {
            let unused = "--key is given, but no keys are listed. Give each party of the job a `key`";
            return chosen.map_or(Ok(None), |_| Err(Error::input(unused)));
        };
        let path = chosen.unwrap_or(secret);
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Err(Error::input(format!(
                "{name}'s secret key is missing: there is no {}. Put it there, or name it with `secret_key` in the \
                 job or with `node --key`",
                path.display()
            )));
        }
        let secret = SecretKey::read(path)?;
        if secret.public() != *public {
            return Err(Error::input(format!(
                "{} is not the key that the job lists for {name}: its public key is {}, and the job has {public}",
                path.display(),
                secret.public()
            )));
        }
        Ok(Some(Keys { secret, listed: self.keys.iter().map(|key| key.public).collect() }))
    }

    /// Checks every party's secret, before they are all started on this machine.
    pub fn check_secrets(&self) -> error::Result<()> {
        (0..self.keys.len()).map(NodeId::at).try_for_each(|node| self.keys_of(node, None).map(drop))
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The coordinator's `HOST:PORT`, or the relay's address.
    pub address: String,
    pub way: Way,
    /// At a coordinator: what standing workers are told. At a node that one of those has started: the order that it is for.
    pub order: Posted,
    /// Whether unencrypted links may leave loopback.
    pub plaintext: bool,
    /// With keys, every connection is encrypted, whatever `plaintext` says.
    pub keys: Option<Keys>,
    /// The digest that all parties of one job share.
    pub job: JobDigest,
    pub workers: Vec<Node>,
    pub recovery: Recovery,
    pub timeouts: Timeouts,
    pub context: RunContext,
}
