//! Finding served ids without showing them: the coordinator names only each id's bucket.

use std::ops::Range;
use std::sync::Arc;

use base::error::Result;
use base::node::NodeId;
use mpc::SecretRandom;
use mpc::psi::{Asker, Asking, Opener, OprfSender};

use super::buckets::IdIndex;
use super::coordinator::{answer_offer, receive_extension};
use super::route::Route;
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::serving::Ask;

/// The coordinator's end of one worker's oblivious functions. It lasts as long as their link.
#[derive(Default)]
pub(crate) struct Lookups {
    asker: Option<Asker>,
    asking: Option<Asking>,
}

impl Lookups {
    /// Gives the queries for the `hashes` of some ids. It waits for the `worker` only if functions must be set up first.
    pub(crate) async fn ask(
        &mut self,
        channels: &mut Channels<'_>,
        worker: NodeId,
        hashes: &[u128],
    ) -> Result<Vec<u8>> {
        let mut asker = match self.asker.take() {
            Some(asker) => asker,
            None => {
                channels.send(worker, &Ask::Functions)?;
                let random = &mut SecretRandom::new()?;
                let answer = answer_offer(channels, worker, random).await?;
                let (columns, seed) = receive_extension(channels, worker).await?;
                Asker::new(answer, &columns, seed, random).map_err(channels.blaming(worker))?
            }
        };
        let (queries, asking) = asker.ask(hashes);
        *self = Self { asker: Some(asker), asking: Some(asking) };
        Ok(queries)
    }

    /// Takes the worker's answer to those. None if it was asked nothing.
    pub(crate) async fn find(&mut self, channels: &mut Channels<'_>, worker: NodeId) -> Result<Option<Opener>> {
        let Some(asking) = self.asking.take() else { return Ok(None) };
        let Alignment::Crowds { sizes, tags } = channels.receive(worker, "look the buckets up").await? else {
            return Err(channels.unexpected(worker, "the tags of some buckets"));
        };
        let hits = asking.find(&sizes.0, &tags.0).map_err(channels.blaming(worker))?;
        Ok(Some(Opener::new(tags.0.len(), 1, &hits)))
    }
}

/// A worker's side. Each line has some places in its `index`. Gives the rows that it is to seal, and what seals them.
pub(crate) fn answer_lookup(
    channels: &mut Channels<'_>,
    functions: &mut OprfSender,
    index: &IdIndex,
    buckets: &[Range<usize>],
    queries: &[u8],
) -> Result<(Vec<u32>, Route)> {
    let random = &mut SecretRandom::new()?;
    let mut lines = Vec::new();
    let mut places = Vec::new();
    for (line, bucket) in (0..).zip(buckets) {
        // In the order of their hashes, two neighbours would show that no id lies between them.
        places.extend(random.order(bucket.len()).into_iter().map(|at| bucket.start + at as usize));
        lines.resize(places.len(), line);
    }
    let hashes = Vec::from_iter(places.iter().map(|&place| index.hashes[place]));
    let answer = functions.answer(buckets.len(), queries, (&lines, &hashes));
    let (tags, sealer) = answer.map_err(channels.blaming(NodeId::COORDINATOR))?;
    let sizes = Bulk(buckets.iter().map(|bucket| bucket.len() as u32).collect());
    channels.send(NodeId::COORDINATOR, &Alignment::Crowds { sizes, tags: Bulk(tags) })?;
    Ok((places.into_iter().map(|place| index.rows[place]).collect(), Route::Sealing(Arc::new(sealer))))
}
