//! A worker's side of alignment. It is the sender of a private set intersection.

use base::error::Result;
use base::node::NodeId;
use base::ranges;
use mpc::SecretRandom;
use mpc::psi::{Blinder, Hashes, Offer, OprfSender, Sender, Sizes};

use super::messages::{CHUNK, counted, own_size, receive_points, receive_size, receive_stretch, send_stretch};
use super::{IdList, Matched, Protocol, protocol};
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};

const COORDINATOR: NodeId = NodeId::COORDINATOR;

/// This worker's rows whose ids every party with a table holds, ascending. A worker without a table never calls it.
/// `admit` is given the number of the coordinator's ids, before anything of this worker's ids is sent.
pub(crate) async fn at_worker(
    channels: &mut Channels<'_>,
    ids: &dyn IdList,
    admit: impl FnOnce(usize) -> Result<()>,
) -> Result<Matched> {
    channels.send(COORDINATOR, &own_size(ids)?)?;
    let sizes = Sizes { receiver: receive_size(channels, COORDINATOR).await?, sender: ids.len() };
    admit(sizes.receiver)?;
    // In id order, a match's position would show how many unshared ids lie between two shared ones.
    let order = SecretRandom::new()?.order(ids.len());
    let id_at = |position: usize| ids.get(order[position] as usize);
    match protocol(sizes) {
        Some(Protocol::Blinded) => {
            let blinder = Blinder::new()?;
            channels.send(COORDINATOR, &Alignment::Points(List(blinder.blind((0..ids.len()).map(id_at)))))?;
            let tags = receive_points(channels, COORDINATOR, sizes.receiver, |points| blinder.tags(points)).await?;
            channels.send(COORDINATOR, &Alignment::Tags(List(tags)))?;
        }
        Some(Protocol::Hashed) => {
            let functions = start_functions(channels).await?;
            send_hashed(channels, functions, Hashes::of(ids.len(), id_at), sizes).await?;
        }
        None => {}
    }
    let possible = sizes.receiver.min(sizes.sender);
    Ok(Matched { rows: receive_rows(channels, &order, possible).await?, possible })
}

async fn start_functions(channels: &mut Channels<'_>) -> Result<OprfSender> {
    let random = &mut SecretRandom::new()?;
    let (offer, point) = Offer::new(random);
    channels.send(COORDINATOR, &Alignment::Offer(point))?;
    let Alignment::Points(answers) = channels.receive(COORDINATOR, "answer the offer of transfers").await? else {
        return Err(channels.unexpected(COORDINATOR, "an answer to the offer of transfers"));
    };
    let (functions, columns, seed) =
        OprfSender::new(offer, &answers.0, random).map_err(channels.blaming(COORDINATOR))?;
    channels.send(COORDINATOR, &Alignment::Extension { columns: Bulk(columns), seed })?;
    channels.flush()?;
    Ok(functions)
}

async fn send_hashed(channels: &mut Channels<'_>, functions: OprfSender, hashes: Hashes, sizes: Sizes) -> Result<()> {
    let Alignment::Bins { seed } = channels.receive(COORDINATOR, "place its ids in bins").await? else {
        return Err(channels.unexpected(COORDINATOR, "the seed of its bins"));
    };
    let mut sender = Sender::new(functions, hashes, sizes, seed);
    for stretch in sizes.queries() {
        let Alignment::Queries(Bulk(queries)) = receive_stretch(channels, COORDINATOR, &stretch).await? else {
            return Err(channels.unexpected(COORDINATOR, "queries for its bins"));
        };
        sender.evaluate(stretch.items, &queries).map_err(channels.blaming(COORDINATOR))?;
    }
    let values_of = sender.finish();
    for stretch in sizes.values() {
        send_stretch(channels, COORDINATOR, &stretch, &Alignment::Values(Bulk(values_of(stretch.items.clone()))))
            .await?;
    }
    Ok(())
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
