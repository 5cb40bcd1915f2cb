//! A worker's side of the conversation, from the first request to the end of the run.

use cotangent_verify::record::{End, Record, RunDigest, Segment};

use super::requests::Worker;
use super::{Shard, Source};
use crate::error::Result;
use crate::log::Log;
use crate::wire::channels::Channels;
use crate::wire::message::{Control, Kind, Request, Terms};

const WAITING: &str = "send the next request";

/// Waits for the request that opens a user's job.
pub(crate) async fn terms(channels: &mut Channels<'_>) -> Result<Terms> {
    let request: Request = channels.receive(0, "align its rows and open the job").await?;
    channels.ledger(0).count(&request);
    let Request::Terms(terms) = request else { return Err(channels.unexpected(0, "the job's terms")) };
    Ok(terms)
}

/// Serves requests until the coordinator finishes the run, then hands the shard and the run's digest to `store`.
pub(crate) async fn serve(
    channels: &mut Channels<'_>,
    log: &mut Log,
    (index, name): (usize, &str),
    source: &mut dyn Source,
    store: impl FnOnce(Option<Shard>, RunDigest) -> Result<()>,
) -> Result<()> {
    let mut worker = Worker::new(index);
    let mut segments = 0;
    while channels.next_is(0, Kind::Computation, WAITING).await? {
        let request: Request = channels.receive(0, WAITING).await?;
        let (what, is_mark) = (request.name(), request == Request::Mark);
        let step = worker.shard.as_ref().map_or(0, Shard::steps);
        let reply = worker.handle(request, source, channels.ledger(0));
        if let Some(reply) = reply.map_err(|error| error.within(format!("{what} request after step {step}")))? {
            channels.send(0, &reply)?;
        }
        if is_mark {
            let links = [(name.to_owned(), channels.ledger(0).close())].into();
            log.write(&Record::Segment(Segment { index: segments, links }))?;
            segments += 1;
        }
    }
    let Control::Finish { digest } = channels.receive(0, WAITING).await? else {
        return Err(channels.unexpected(0, "a request"));
    };
    worker.expect_no_tape()?;
    store(worker.shard, RunDigest(digest))?;
    log.write(&Record::End(End { segments, digest: RunDigest(digest).hex() }))?;
    channels.send(0, &Control::Finished)?;
    channels.flush()
}
