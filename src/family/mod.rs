//! The kinds of model, and the seams that a job reaches them through.
//!
//! A [`Family`] starts a [`Learner`] at the coordinator and a [`Party`] at each worker. Each ends with its shard, and
//! [`scorer`] makes a [`Scorer`] of a stored one. Stopping, checkpoints, logs and files are the job's, not a family's.

pub(crate) mod explanation;
mod guard;
mod judging;
mod kind;
pub(crate) mod linear;
pub(crate) mod network;
pub(crate) mod plain;
mod prior;
mod protection;
pub(crate) mod screen;
mod setup;
mod shapes;
mod stored;
mod training;
pub(crate) mod trees;

use autodiff::circuit::WORKER_LIMIT;
use serde::Deserialize;

pub(crate) use self::guard::{Guard, Opened, PeerInputs, Unguarded};
pub(crate) use self::judging::{Judged, tally};
pub(crate) use self::kind::FamilyKind;
pub(crate) use self::prior::Prior;
pub(crate) use self::protection::{KeptSession, Protect, begin_attempt};
pub(crate) use self::setup::{
    Inputs, Judging, KnownRows, ModelShape, Participant, PartySettings, Seating, Setup, Supervision,
};
use self::stored::inconsistent_shard;
pub(crate) use self::stored::{REFERENCE_PREFIX, Scorer, StoredShard, bad_shard};
pub(crate) use self::training::{Family, Learner, Party, Step, Stopping};

/// Opens a shard of any family.
pub(crate) fn scorer(shard: StoredShard) -> serde_json::Result<Box<dyn Scorer>> {
    #[derive(Deserialize)]
    struct Outline {
        kind: String,
        coding: Option<serde::de::IgnoredAny>,
        #[serde(default, rename = "seats")]
        participants: Vec<serde::de::IgnoredAny>,
    }
    let outline: Outline = serde_json::from_str(shard.architecture.get())?;
    if outline.participants.len() > 1 + WORKER_LIMIT {
        return Err(serde::de::Error::custom("it lists too many parties"));
    }
    Ok(match outline {
        Outline { kind, .. } if kind == prior::KIND => Box::new(Prior::open(&shard)?),
        Outline { coding: None, .. } => Box::new(network::StoredNetwork::open(shard)?),
        Outline { kind, .. } if kind == trees::KIND => Box::new(trees::StoredTrees::open(shard)?),
        Outline { .. } => Box::new(linear::StoredLinear::open(shard)?),
    })
}
