//! A serving worker's conversation with one replica of the coordinator.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base::error::Result;
use base::node::NodeId;
use base::sync::lock;
use link::transport::IDLE;
use smol::Timer;
use smol::future::FutureExt;

use super::batch::{Batch, Desk, Drift};
use super::{HeldModels, Usage};
use crate::align;
use crate::family::KeptSession;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::serving::{Ask, Notice};

const COORDINATOR: NodeId = NodeId::COORDINATOR;
/// How often an idle worker looks whether its models have changed, or it is to leave.
const IDLE_CHECK: Duration = Duration::from_millis(100);

/// Answers one `replica` of the coordinator, until the link fails or, between batches, it `is_leaving`.
pub(crate) async fn answer_requests(
    (models, usage): (&Mutex<HeldModels>, &Mutex<Usage>),
    replica: usize,
    channels: &mut Channels<'_>,
    is_leaving: impl Fn() -> bool,
) -> Result<()> {
    let mut told = Vec::new();
    let mut batch = None::<Batch>;
    let mut desk = Desk { usage, session: KeptSession::default(), functions: None, drift: Drift::default() };
    loop {
        let held = lock(models).listed();
        if held != told {
            channels.send(COORDINATOR, &Notice::Holding(List(held.clone())))?;
            told = held;
        }
        if channels.has_read_all(COORDINATOR) {
            channels.flush()?;
            desk.session.work_ahead();
        }
        let idle = async {
            Timer::after(IDLE_CHECK).await;
            Ok(None)
        };
        match (async { channels.next_is::<Ask>(COORDINATOR, IDLE).await.map(Some) }.or(idle).await?, &mut batch) {
            (None | Some(true), _) if is_leaving() => return Ok(()),
            (None, _) => {}
            (Some(true), _) => {
                let ask: Ask = channels.receive(COORDINATOR, IDLE).await?;
                let model = match ask {
                    Ask::Ids { model, .. } | Ask::Buckets { model, .. } => model,
                    Ask::Functions => {
                        desk.functions = Some(align::start_functions(channels).await?);
                        continue;
                    }
                    Ask::Tunnels(followers) => {
                        channels.open_tunnels(followers).await?;
                        continue;
                    }
                };
                let served = lock(models).take_up(model, replica)?;
                if batch.take().is_some_and(|last| !Arc::ptr_eq(&last.served, &served)) {
                    desk.drift = Drift::default();
                }
                batch = Some(Batch::begin(served, ask, &mut desk, channels).await?);
            }
            (Some(false), Some(batch)) => batch.answer(usage, channels).await?,
            (Some(false), None) => return Err(channels.unexpected(COORDINATOR, "some ids")),
        }
    }
}
