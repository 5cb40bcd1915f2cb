//! A worker's side of a linear model.

use crate::family::protection::forecast;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use table::Quantized;

use super::descent::Descent;
use super::grid::Grid;
use super::open::{self, OpenWorker};
use super::protection::WorkerProtection;
use super::scorer::Description;
use super::shared::SharedLinear;
use super::{Linear, scoring};
use crate::align::Route;
use crate::family::protection::INPUT_LIMIT;
use crate::family::{Judging, Party, Protect, Setup, StoredShard};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::linear::{Reply, Request};
use crate::runtime::{Responder, Resumable, Snapshot, SnapshotWriter};

const COORDINATOR: NodeId = NodeId::COORDINATOR;

pub(super) struct LinearParty {
    description: Description,
    table: Arc<Quantized>,
    protection: Box<dyn WorkerProtection>,
    /// The first position whose partial score it gives out.
    first_scored: usize,
    is_regression: bool,
    descent: Descent,
}

async fn receive_inputs(channels: &mut Channels<'_>) -> Result<usize> {
    match channels.receive(COORDINATOR, "count its inputs").await? {
        Request::Inputs(count) if count as usize <= INPUT_LIMIT => Ok(count as usize),
        _ => Err(channels.unexpected(COORDINATOR, "a number of inputs within the limit")),
    }
}

impl LinearParty {
    pub(super) async fn start(settings: &Linear, channels: &mut Channels<'_>, setup: &Setup) -> Result<Self> {
        let table = setup.quantized();
        let grid = Grid::of(setup, settings.participants.len(), settings.seed);
        channels.send(COORDINATOR, &Reply::Inputs(table.inputs() as u32))?;
        let protection: Box<dyn WorkerProtection> = if setup.protect.needs_shares(table.inputs()) {
            let inputs = [receive_inputs(channels).await?, table.inputs()];
            setup.admit_inputs(inputs[0], false)?;
            Box::new(SharedLinear::start(channels, (setup, settings.steps), inputs, grid, None).await?)
        } else {
            forecast::announce(channels, settings.steps, open::forecast(setup, settings.steps, table.inputs(), grid));
            Box::new(OpenWorker::start(channels, setup, grid).await?)
        };
        let first_scored = match setup.judging {
            Judging::Tally { .. } => usize::MAX,
            Judging::Scores if setup.protect == Protect::Both => table.order.held_out().start,
            Judging::Scores => 0,
        };
        let (description, descent) = (Description::new(settings, &table), Descent::new(setup, grid, &[]));
        Ok(Self { description, table, protection, first_scored, is_regression: setup.loss.is_regression(), descent })
    }

    fn send_inner_products(&self, channels: &mut Channels<'_>) -> Result<()> {
        channels.send(COORDINATOR, &Reply::InnerProducts(List(self.descent.inner_products())))
    }
}

#[async_trait(?Send)]
impl Responder for LinearParty {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        match channels.receive(COORDINATOR, "send the next request").await? {
            Request::Penalty(penalty) if (0.0..1e200).contains(&penalty) => {
                self.descent.set_penalty(penalty);
                self.send_inner_products(channels)?;
            }
            Request::Move(List(multiples))
                if multiples.len() == self.descent.stored() && multiples.iter().all(|it| it.is_finite()) =>
            {
                self.descent.advance(&multiples);
                let sums = self.protection.gradient(channels, &self.descent.weights()).await?;
                self.descent.observe(&sums);
                self.send_inner_products(channels)?;
            }
            Request::Validate => self.protection.validate(channels, &self.descent.weights()).await?,
            Request::Keep => self.descent.keep(),
            Request::ReturnToKept => {
                self.descent.return_to_kept();
                if self.is_regression {
                    channels
                        .send(COORDINATOR, &Reply::RoundingLoss(self.descent.weights().rounding_loss(&self.table)))?;
                }
            }
            Request::Score { first, .. } if (first as usize) < self.first_scored => {
                return Err(channels.unexpected(COORDINATOR, "no request for these rows' scores"));
            }
            request => {
                scoring::answer(channels, &Route::Aligned, &request, &self.descent.weights(), &self.table).await?
            }
        }
        Ok(())
    }
}

impl Party for LinearParty {
    fn shard(&self) -> Result<StoredShard> {
        Ok(self.description.store(&self.descent.weights(), &self.table))
    }
}

impl Resumable for LinearParty {
    fn snapshot(&self, snapshot: &mut SnapshotWriter<'_>) -> Result<()> {
        self.descent.save(snapshot);
        Ok(())
    }

    fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.descent.restore(snapshot)
    }

    fn steps(&self) -> u64 {
        self.descent.steps()
    }
}
