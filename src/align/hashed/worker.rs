//! A worker's side: it evaluates its ids' functions as their bins arrive, so its memory follows its own size alone.

use base::error::Result;
use base::node::NodeId;
use mpc::Block;
use mpc::oprf::{self, CODE_BITS, Functions};
use mpc::random::SecretRandom;
use mpc::transfer::base::Offer;
use mpc::transfer::extension;
use rayon::prelude::*;

use super::{MESSAGE_ITEMS, Stream, hashes, value_bytes};
use crate::align::IdList;
use crate::align::bins::{Bins, CHOICES};
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;

const COORDINATOR: NodeId = NodeId::COORDINATOR;

/// One of an id's bins.
struct Entry {
    position: u32,
    bin: u32,
}

/// Its ids go in `order`, and the coordinator has so many of `theirs`.
pub(in crate::align) async fn answer(
    channels: &mut Channels<'_>,
    ids: &dyn IdList,
    order: &[u32],
    theirs: usize,
) -> Result<()> {
    let mut sender = set_up(channels).await?;
    let hashes = hashes(ids, order.par_iter().map(|&row| row as usize));
    let Alignment::Bins { seed } = channels.receive(COORDINATOR, "place its ids in bins").await? else {
        return Err(channels.unexpected(COORDINATOR, "the seed of its bins"));
    };
    let (bins, sizes) = (Bins::new(theirs, seed), [theirs, ids.len()]);
    let (queries, width) = (Stream::of_queries(bins.count(), COORDINATOR), value_bytes(sizes));
    let mut by_message: Vec<Vec<Entry>> = queries.messages().map(|_| Vec::new()).collect();
    for (position, own) in (0..).zip(bins.of(&hashes)) {
        own.into_iter().for_each(|bin| by_message[bin as usize / MESSAGE_ITEMS].push(Entry { position, bin }));
    }

    let mut values = vec![0; ids.len() * CHOICES * width];
    for (items, entries) in queries.messages().zip(by_message) {
        let Alignment::Queries(Bulk(message)) = queries.receive(channels, &items).await? else {
            return Err(channels.unexpected(COORDINATOR, "queries for its bins"));
        };
        let functions = sender.functions(items.len(), &message).map_err(channels.blaming(COORDINATOR))?;
        for entries in entries.chunks(4 * MESSAGE_ITEMS) {
            for (entry, value) in entries.iter().zip(evaluate(&functions, entries, &hashes, bins)) {
                let place = entry.position as usize * CHOICES + bins.choice(entry.bin as usize);
                values[place * width..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
            }
        }
    }
    drop(hashes);

    let stream = Stream::of_values(sizes, COORDINATOR);
    for (items, values) in stream.messages().zip(values.chunks(MESSAGE_ITEMS * CHOICES * width)) {
        stream.send(channels, &items, &Alignment::Values(Bulk(values.to_vec()))).await?;
    }
    Ok(())
}

async fn set_up(channels: &mut Channels<'_>) -> Result<oprf::Sender> {
    let random = &mut SecretRandom::new()?;
    let (offer, point) = Offer::new(random);
    channels.send(COORDINATOR, &Alignment::Offer(point))?;
    let Alignment::Points(answers) = channels.receive(COORDINATOR, "answer the offer of transfers").await? else {
        return Err(channels.unexpected(COORDINATOR, "an answer to the offer of transfers"));
    };
    let mut receiver = extension::Receiver::new(offer, &answers.0).map_err(channels.blaming(COORDINATOR))?;
    let ((transfers, columns), seed) = (receiver.extend(CODE_BITS, random), random.blocks(1)[0]);
    channels.send(COORDINATOR, &Alignment::Extension { columns: Bulk(columns), seed })?;
    channels.flush()?;
    Ok(oprf::Sender::new(transfers, seed))
}

fn evaluate(functions: &Functions<'_>, entries: &[Entry], hashes: &[Block], bins: Bins) -> Vec<Block> {
    let places: Vec<u32> = entries.iter().map(|entry| entry.bin % MESSAGE_ITEMS as u32).collect();
    let input = |entry: &Entry| hashes[entry.position as usize] | bins.choice(entry.bin as usize) as Block;
    functions.evaluate(&places, &Vec::from_iter(entries.iter().map(input)))
}
