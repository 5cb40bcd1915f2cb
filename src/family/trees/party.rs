//! A worker's side of boosted trees.

use crate::family::protection::forecast;
use crate::family::{Participant, Protect};
use std::sync::Arc;

use async_trait::async_trait;
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use table::Quantized;

use super::bits::Conditions;
use super::forest::Forest;
use super::open::{self, OpenWorker};
use super::protection::WorkerProtection;
use super::scorer::Description;
use super::shared::{FollowedTrees, SharedTrees};
use super::{Trees, columns};
use crate::family::{Party, Setup, StoredShard};
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::trees::{ColumnShape, Reply, Request};
use crate::runtime::{Responder, Resumable, Snapshot, SnapshotWriter};

const COORDINATOR: NodeId = NodeId::COORDINATOR;

pub(super) struct TreeParty {
    description: Description,
    table: Arc<Quantized>,
    protection: Box<dyn WorkerProtection>,
    /// The trees in a step.
    scores: usize,
    forest: Forest,
}

/// Under `both`: takes up the part that the coordinator names, unless no worker has a column. This worker has these `shapes`.
async fn join_shares(
    settings: &Trees,
    channels: &mut Channels<'_>,
    setup: &Setup,
    shapes: &[ColumnShape],
) -> Result<Option<Box<dyn WorkerProtection>>> {
    let (own, crew) = (setup.node, channels.crew);
    match channels.receive(COORDINATOR, "cut its columns into bins").await? {
        Request::Unshared if shapes.is_empty() => Ok(None),
        Request::Sizes(sizes) if own != crew.lead && shapes.iter().all(|shape| shape.bins <= sizes.most_bins) => {
            Ok(Some(Box::new(FollowedTrees::start(settings, channels, setup, shapes.into(), sizes).await?)))
        }
        Request::Columns(List(all)) if own == crew.lead && all.len() == settings.participants.len() => {
            let mut all = Vec::from_iter(all.into_iter().map(|shapes| shapes.0));
            all[own] = shapes.into();
            let is_possible = |(shapes, party): (&Vec<ColumnShape>, &Participant)| {
                columns::are_possible(shapes) && (party.has_table || shapes.is_empty())
            };
            if !all.iter().zip(&settings.participants).all(is_possible) || all[1..].iter().all(Vec::is_empty) {
                return Err(channels.unexpected(COORDINATOR, columns::POSSIBLE_SHAPES));
            }
            setup.admit_inputs(
                all.iter().map(|it| columns::inputs_in(it)).sum::<usize>() - columns::inputs_in(shapes),
                true,
            )?;
            Ok(Some(Box::new(SharedTrees::start(settings, channels, setup, all, None).await?)))
        }
        _ => Err(channels.unexpected(COORDINATOR, columns::POSSIBLE_SHAPES)),
    }
}

impl TreeParty {
    pub(super) async fn start(settings: &Trees, channels: &mut Channels<'_>, setup: &Setup) -> Result<Self> {
        let table = setup.quantized();
        let shapes = columns::shapes(settings, setup)?;
        channels.send(COORDINATOR, &Reply::Columns(List(shapes.clone())))?;
        let shared =
            if setup.protect == Protect::Both { join_shares(settings, channels, setup, &shapes).await? } else { None };
        let protection = if let Some(shared) = shared {
            shared
        } else {
            forecast::announce(channels, settings.steps, open::forecast(settings, setup, &shapes, None));
            Box::new(OpenWorker::start(channels, setup, settings.depth(setup)).await?)
        };
        let (description, scores) =
            (Description::new(settings, setup.node, &table, None), separate_scores(setup.shape.outputs));
        Ok(Self { description, table, protection, scores, forest: Forest::default() })
    }
}

#[async_trait(?Send)]
impl Responder for TreeParty {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        match channels.receive(COORDINATOR, "send the next request").await? {
            Request::Truncate { trees } if (1..=self.forest.trees().len()).contains(&(trees as usize)) => {
                self.forest.trees_mut().truncate(trees as usize);
                Ok(())
            }
            request => self.protection.answer(channels, request, &mut self.forest).await,
        }
    }
}

impl Party for TreeParty {
    fn shard(&self) -> Result<StoredShard> {
        if self.forest.trees().is_empty() {
            return Err(Error::new(Cause::BrokeProtocol(COORDINATOR), "the coordinator ended the run before any tree"));
        }
        Ok(self.description.store(&self.forest))
    }
}

impl Resumable for TreeParty {
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()> {
        snapshot.put(&self.forest);
        Ok(())
    }

    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.forest = snapshot.take()?;
        if Conditions::of(&self.forest).fit(&self.table) { Ok(()) } else { Err(Snapshot::mismatch()) }
    }

    fn steps(&self) -> u64 {
        (self.forest.trees().len() / self.scores) as u64
    }
}
