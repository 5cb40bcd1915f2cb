//! A worker's side of alignment.

use base::error::Result;
use base::node::NodeId;
use base::ranges;
use mpc::random::SecretRandom;

use super::checks::{CHUNK, counted, own_size, receive_size};
use super::{IdList, Protocol, blinded, hashed, protocol};
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;

const COORDINATOR: NodeId = NodeId::COORDINATOR;

/// This worker's rows whose ids every party with a table holds, ascending. A worker without a table never calls it.
pub(crate) async fn at_worker(channels: &mut Channels<'_>, ids: &dyn IdList) -> Result<Vec<u32>> {
    channels.send(COORDINATOR, &own_size(ids)?)?;
    let theirs = receive_size(channels, COORDINATOR).await?;
    // In id order, a match's position would show how many unshared ids lie between two shared ones.
    let order = SecretRandom::new()?.order(ids.len());
    match protocol([theirs, ids.len()]) {
        Some(Protocol::Blinded) => blinded::answer(channels, ids, &order, theirs).await?,
        Some(Protocol::Hashed) => hashed::answer(channels, ids, &order, theirs).await?,
        None => {}
    }
    receive_rows(channels, &order, theirs.min(ids.len())).await
}

async fn receive_rows(channels: &mut Channels<'_>, order: &[u32], most: usize) -> Result<Vec<u32>> {
    const WHY: &str = "name the shared rows";
    let shared = match channels.receive(COORDINATOR, WHY).await? {
        Alignment::Shared(shared) if shared as usize <= most => shared as usize,
        _ => return Err(channels.unexpected(COORDINATOR, &format!("a count of shared rows, {most} at most"))),
    };
    let (mut rows, mut previous) = (Vec::new(), None);
    for chunk in ranges::cut(0..shared, CHUNK) {
        let Alignment::Positions(positions) = channels.receive(COORDINATOR, WHY).await? else {
            return Err(channels.unexpected(COORDINATOR, "positions of shared rows"));
        };
        for position in counted(channels, COORDINATOR, positions, chunk.len(), "positions")? {
            let Some(&row) = order.get(position as usize).filter(|_| previous < Some(position)) else {
                let due = format!("ascending positions below {}, not {position}", order.len());
                return Err(channels.unexpected(COORDINATOR, &due));
            };
            rows.push(row);
            previous = Some(position);
        }
    }
    rows.sort_unstable();
    Ok(rows)
}
