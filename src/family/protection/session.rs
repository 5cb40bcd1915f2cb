//! The session on shares between the coordinator and the lead, under `both`.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use base::error::Result;
use base::node::NodeId;
use base::ranges;
use base::sync::lock;
use mpc::product::{Contribution, Follower, Matrix};
use mpc::{Session, SessionState, Side};

use super::Protect;
use super::product::{begin_attempt, check_hints};
use crate::protocol::channels::Channels;

/// The coordinator has the labels, so it makes the tables of a lookup.
pub(in crate::family) const COORDINATOR_SIDE: Side = Side::First;
pub(in crate::family) const WORKER_SIDE: Side = Side::Second;

/// One step on shares takes about so many rows at once, and so many values in all. That bounds its memory.
const BATCH_ROWS: usize = 1 << 17;
pub(in crate::family) const BATCH_VALUES: usize = 1 << 22;
/// What a row's `lookup` counts for among those.
pub(in crate::family) const LOOKUP_VALUES: usize = 32;

/// So many rows have steps of half the size. They leave less memory to spare, and have so many bytes that round trips hardly count.
const TALL_ROWS: usize = 1 << 20;

/// How many of some `rows`, each with so many `values`, one step takes.
pub(in crate::family) fn batch_rows(rows: usize, values: usize) -> usize {
    let most = BATCH_VALUES >> u32::from(rows >= TALL_ROWS);
    (most / values.max(1)).clamp(1, BATCH_ROWS)
}

/// How both parties cut some rows, each with so many `values`, into steps.
pub(in crate::family) fn batches(rows: Range<usize>, values: usize) -> impl Iterator<Item = Range<usize>> {
    ranges::cut(rows.clone(), batch_rows(rows.len(), values))
}

/// Both nodes say so when the sums that the coordinator learns are over too few of a `worker`'s rows.
pub(in crate::family) fn warn_of_few_rows(channels: &Channels<'_>, worker: NodeId, are_too_few: bool) {
    if are_too_few {
        channels.context.warn(format_args!(
            "the training rows are too few to hide in this model's sums, so the coordinator may work out some of {}'s \
             table",
            channels.name(worker)
        ));
    }
}

fn peer_and_side(channels: &Channels<'_>) -> (NodeId, Side) {
    match channels.own() {
        NodeId::COORDINATOR => (channels.crew.lead, COORDINATOR_SIDE),
        _ => (NodeId::COORDINATOR, WORKER_SIDE),
    }
}

/// For training. `matrix` has all of this party's inputs, and `inputs` counts each node's. Its largest step takes about
/// so many oblivious `transfers`.
pub(in crate::family) async fn start_session(
    channels: &mut Channels<'_>,
    matrix: &dyn Matrix,
    inputs: &[usize],
    transfers: usize,
    home: &KeptSession,
) -> Result<HeldSession> {
    lock(&home.0).take();
    let (peer, side) = peer_and_side(channels);
    let own = channels.own();
    begin_attempt(channels, Protect::Both).await?;
    check_hints(inputs.iter().sum::<usize>() - inputs[own])?;
    channels.context.activity.begin("exchanging hints");
    let state =
        SessionState::start(channels, peer, side, transfers).await?.with_matrix(channels, own, matrix, inputs).await?;
    Ok(HeldSession { state: Some(state), home: home.clone() })
}

/// The same at any other worker. One without inputs has nothing to lend.
pub(in crate::family) async fn start_follower(
    channels: &mut Channels<'_>,
    matrix: &dyn Matrix,
) -> Result<Option<Follower>> {
    let lends = !matrix.inputs().is_empty();
    let contribution = lends.then(|| Contribution::send(channels, NodeId::COORDINATOR)).transpose()?;
    begin_attempt(channels, Protect::Both).await?;
    let Some(contribution) = contribution else { return Ok(None) };
    channels.context.activity.begin("making its hints");
    let lead = channels.crew.lead;
    contribution.follow(channels, lead, matrix).await.map(Some)
}

/// A session in use. It then goes back `home`, so that the tally or the next batch need not start another.
pub(in crate::family) struct HeldSession {
    state: Option<SessionState>,
    home: KeptSession,
}

impl HeldSession {
    pub(in crate::family) fn on<'a>(&'a mut self, channels: &'a mut Channels<'_>) -> Session<'a> {
        self.state.as_mut().expect("it is there until it is dropped").on(channels)
    }
}

impl Drop for HeldSession {
    fn drop(&mut self) {
        *lock(&self.home.0) = self.state.take();
    }
}

/// The session that scores rows, from one batch to the next. Whoever serves a link keeps one for as long as that link
/// lasts. Clones are the same one.
#[derive(Clone, Default)]
pub(crate) struct KeptSession(Arc<Mutex<Option<SessionState>>>);

impl KeptSession {
    /// Starts the session if there is none. After a failure, the link must end.
    pub(in crate::family) async fn take(&self, channels: &mut Channels<'_>) -> Result<HeldSession> {
        let (peer, side) = peer_and_side(channels);
        let kept = lock(&self.0).take();
        let state = match kept {
            Some(state) => state,
            None => SessionState::start(channels, peer, side, 0).await?,
        };
        Ok(HeldSession { state: Some(state), home: self.clone() })
    }

    /// Prepares for the next batch, while the link is idle.
    pub(crate) fn work_ahead(&self) {
        lock(&self.0).iter_mut().for_each(SessionState::work_ahead);
    }
}
