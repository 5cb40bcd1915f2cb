//! The greetings: a worker's hello and the coordinator's answer, and with keys the Noise messages before them.

use crate::dial::Leg;
use crate::order::Standing;
use base::cause::Cause;
use bincode::{Decode, Encode};

use super::JobDigest;
use super::fault::Fault;
use super::frame;
use super::framing::Writer;
use super::noise::{First, Second, Third};
use super::settings::{Role, Settings};
use super::version::preamble;
use crate::keys::PublicKey;

/// The most bytes in a worker's name.
pub(super) const NAME_LIMIT: usize = 1024;

/// A worker's greeting.
#[derive(Clone, Debug, Encode, Decode)]
pub(super) enum Call {
    Hello(Hello),
    First(First),
    Third(Third),
    /// In place of `Third`: the coordinator's key is not the one in this worker's job.
    Distrust,
    /// In place of `Hello`, from a worker that asks what the job is.
    Standing(Hello, Standing),
}

#[derive(Clone, Debug, Encode, Decode)]
pub(super) struct Hello {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) job: JobDigest,
    pub(super) incarnation: u64,
    /// The incarnation of the coordinator that this worker has met, if any.
    pub(super) met: Option<u64>,
    /// Grows with each dial, so that a hello which was held up cannot displace a newer connection.
    pub(super) dial: u64,
    pub(super) received: u64,
    /// The id of the order for which a standing worker has started this node.
    pub(super) order: Option<u64>,
    pub(super) lane: u16,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(super) enum Answer {
    Welcome {
        incarnation: u64,
        received: u64,
    },
    Refused(Refusal),
    Second(Second),
    /// To a standing worker: the next bytes of an order, and then its id.
    PieceOfOrder(Vec<u8>),
    Order(u64),
}

/// Why the coordinator turns a worker away. The words read the same at both ends.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the protocol versions differ. Run the same release of cotangent on every node")]
    Version,
    /// With a phrase that names the settings.
    #[error("the jobs differ{}. Give every node the same job", frame::printable(.0))]
    Job(String),
    #[error("the coordinator's job has no worker of that name. Check the name against the job")]
    Name,
    #[error("the job gives that name the role {0}. Start the node with that role")]
    Role(Role),
    #[error("another process already holds that name. Start each worker once")]
    Taken,
    #[error("the worker has restarted, and this run keeps no checkpoints. Start every node again")]
    WorkerRestarted,
    #[error("the coordinator has restarted, and this run keeps no checkpoints. Start every node again")]
    CoordinatorRestarted,
    #[error("the coordinator has given up on that worker. Start every node again")]
    Abandoned,
    #[error("the coordinator's job does not list that key. Put the worker's public key in every copy of the job")]
    UnknownKey,
    #[error("the coordinator's job lists that key for another party. Give every node the same job")]
    OthersKey,
    #[error("the coordinator's job lists keys, and the worker's does not. Give every node the same job")]
    KeyNeeded,
    #[error("the worker's job lists keys, and the coordinator's does not. Give every node the same job")]
    NoKeys,
    #[error("the coordinator that asked for this run has gone, and another has started")]
    OtherOrder,
    #[error("the coordinator has another --part")]
    OtherLane,
}

impl Refusal {
    /// The step of joining that has failed, if the fault is in the settings.
    pub(super) fn leg(&self) -> Option<Leg> {
        match self {
            Self::Job(_) | Self::Name | Self::Role(_) => Some(Leg::Job),
            Self::UnknownKey | Self::OthersKey | Self::KeyNeeded | Self::NoKeys => Some(Leg::Key),
            Self::Version
            | Self::Taken
            | Self::WorkerRestarted
            | Self::CoordinatorRestarted
            | Self::Abandoned
            | Self::OtherOrder
            | Self::OtherLane => None,
        }
    }

    /// Why the worker that was turned away stops.
    pub(super) fn cause(&self) -> Cause {
        match self {
            Self::Version
            | Self::WorkerRestarted
            | Self::CoordinatorRestarted
            | Self::Abandoned
            | Self::OtherOrder
            | Self::OtherLane => Cause::Refused,
            Self::Job(_)
            | Self::Name
            | Self::Role(_)
            | Self::Taken
            | Self::UnknownKey
            | Self::OthersKey
            | Self::KeyNeeded
            | Self::NoKeys => Cause::Misconfigured,
        }
    }
}

impl Hello {
    /// Which of the job's workers this is.
    pub(super) fn identify(&self, settings: &Settings, key: Option<PublicKey>) -> Result<usize, Refusal> {
        let peer = self.identify_party(settings, key)?;
        let difference = settings.job.difference(&self.job);
        if difference.is_none() && self.lane != settings.way.lane {
            return Err(Refusal::OtherLane);
        }
        if self.order.is_some_and(|id| settings.order.get().is_none_or(|order| order.id != id)) {
            return Err(Refusal::OtherOrder);
        }
        difference.map_or(Ok(peer), |settings| Err(Refusal::Job(settings)))
    }

    /// The same, whatever its job.
    pub(super) fn identify_party(&self, settings: &Settings, key: Option<PublicKey>) -> Result<usize, Refusal> {
        let Settings { workers, keys, .. } = settings;
        // The key comes first, so that a stranger learns nothing of the job.
        let owner = keys
            .as_ref()
            .map(|keys| keys.listed.iter().position(|&it| Some(it) == key).ok_or(Refusal::UnknownKey))
            .transpose()?;
        let known = workers.iter().position(|worker| worker.name == self.name);
        // Names and roles feed the job's digest, so they come first: theirs is the more exact reason.
        let peer = known.ok_or(Refusal::Name)?;
        if owner.is_some_and(|node| node != peer + 1) {
            return Err(Refusal::OthersKey);
        }
        if workers[peer].role != self.role {
            return Err(Refusal::Role(workers[peer].role));
        }
        Ok(peer)
    }
}

pub(super) fn write(greeting: &impl Encode, writer: &mut Writer) {
    writer.greeting(|body| {
        body.extend(preamble());
        frame::encode(greeting, body);
    });
}

pub(super) fn parse<T: Decode<()>>(body: &[u8]) -> Result<T, Fault> {
    frame::decode(body.strip_prefix(&preamble()[..]).ok_or_else(|| Fault::of_other_greeting(body))?)
}
