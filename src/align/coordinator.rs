//! The coordinator's side of alignment. It is the receiver of each private set intersection.

use base::error::Result;
use base::node::NodeId;
use mpc::SecretRandom;
use mpc::psi::{ABSENT, Answer, Blinder, Hashes, Placed, Receiver, Sizes};

use super::messages::{CHUNK, counted, own_size, receive_points, receive_size, receive_stretch, send_stretch};
use super::{IdList, Matched, Protocol, protocol};
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};

/// A worker with a table.
struct Partner {
    peer: NodeId,
    /// By the coordinator's row: where its id stands in this worker's order.
    positions: Vec<u32>,
}

/// The coordinator's state once it has sent a worker its first message.
enum Begun {
    Blinded(Blinder),
    Hashed(Answer),
    Nothing,
}

/// The coordinator's rows whose ids every party with a table holds, ascending. `has_table` goes by node.
pub(crate) async fn at_coordinator(
    channels: &mut Channels<'_>,
    ids: &dyn IdList,
    has_table: &[bool],
) -> Result<Matched> {
    let size = own_size(ids)?;
    let peers = channels.peers().filter(|&peer| has_table[peer]);
    peers.clone().try_for_each(|peer| channels.send(peer, &size))?;
    // All workers set up at once. They are then met in turn, so that memory does not grow with their number.
    let random = &mut SecretRandom::new()?;
    let mut begun = Vec::new();
    for peer in peers {
        let sizes = Sizes { receiver: ids.len(), sender: receive_size(channels, peer).await? };
        let state = match protocol(sizes) {
            Some(Protocol::Blinded) => Begun::Blinded(send_blinded(channels, peer, ids)?),
            Some(Protocol::Hashed) => Begun::Hashed(answer_offer(channels, peer, random).await?),
            None => Begun::Nothing,
        };
        begun.push((peer, sizes, state));
    }
    channels.flush()?;
    let possible = begun.iter().fold(ids.len(), |least, (_, sizes, _)| least.min(sizes.sender));
    let mut placed = None;
    let mut partners = Vec::new();
    for (peer, sizes, state) in begun {
        let positions = match state {
            Begun::Blinded(blinder) => match_blinded(channels, peer, blinder, sizes).await?,
            Begun::Hashed(answer) => {
                let placed =
                    placed.get_or_insert_with(|| Placed::new(Hashes::of(ids.len(), |row| ids.get(row)), random));
                match_hashed(channels, peer, placed, answer, sizes).await?
            }
            Begun::Nothing => vec![ABSENT; ids.len()],
        };
        partners.push(Partner { peer, positions });
    }
    let everywhere = |&row: &u32| partners.iter().all(|partner| partner.positions[row as usize] != ABSENT);
    let rows: Vec<u32> = (0..ids.len() as u32).filter(everywhere).collect();
    partners.iter().try_for_each(|partner| announce(channels, partner, &rows))?;
    Ok(Matched { rows, possible })
}

/// The points go in id order: a worker never learns which of them matched, so their order tells nothing.
fn send_blinded(channels: &mut Channels<'_>, worker: NodeId, ids: &dyn IdList) -> Result<Blinder> {
    let blinder = Blinder::new()?;
    channels.send(worker, &Alignment::Points(List(blinder.blind((0..ids.len()).map(|row| ids.get(row))))))?;
    Ok(blinder)
}

async fn match_blinded(
    channels: &mut Channels<'_>,
    worker: NodeId,
    blinder: Blinder,
    sizes: Sizes,
) -> Result<Vec<u32>> {
    let position_of = receive_points(channels, worker, sizes.sender, |points| blinder.index(points)).await?;
    let Alignment::Tags(tags) = channels.receive(worker, "answer blinded ids").await? else {
        return Err(channels.unexpected(worker, "tags"));
    };
    Ok(counted(channels, worker, tags, sizes.receiver, "tags")?.iter().map(position_of).collect())
}

async fn answer_offer(channels: &mut Channels<'_>, worker: NodeId, random: &mut SecretRandom) -> Result<Answer> {
    let Alignment::Offer(offer) = channels.receive(worker, "offer transfers").await? else {
        return Err(channels.unexpected(worker, "an offer of transfers"));
    };
    let (answer, points) = Answer::new(&offer, random).map_err(channels.blaming(worker))?;
    channels.send(worker, &Alignment::Points(List(points)))?;
    Ok(answer)
}

async fn match_hashed(
    channels: &mut Channels<'_>,
    worker: NodeId,
    placed: &Placed,
    answer: Answer,
    sizes: Sizes,
) -> Result<Vec<u32>> {
    channels.send(worker, &Alignment::Bins { seed: placed.seed() })?;
    let Alignment::Extension { columns, seed } = channels.receive(worker, "extend its transfers").await? else {
        return Err(channels.unexpected(worker, "an extension of its transfers"));
    };
    let mut receiver = Receiver::new(placed, sizes, answer, &columns.0, seed).map_err(channels.blaming(worker))?;
    for stretch in sizes.queries() {
        let send = async |queries| send_stretch(channels, worker, &stretch, &Alignment::Queries(Bulk(queries))).await;
        receiver.query(stretch.items.clone(), send).await?;
    }
    for stretch in sizes.values() {
        let Alignment::Values(Bulk(values)) = receive_stretch(channels, worker, &stretch).await? else {
            return Err(channels.unexpected(worker, "the values of its ids"));
        };
        receiver.look_up(stretch.items, values).map_err(channels.blaming(worker))?;
    }
    Ok(receiver.positions)
}

/// Tells a worker which of its ids all parties share, and nothing of its other matches.
fn announce(channels: &mut Channels<'_>, partner: &Partner, rows: &[u32]) -> Result<()> {
    let mut positions: Vec<u32> = rows.iter().map(|&row| partner.positions[row as usize]).collect();
    positions.sort_unstable();
    if positions.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(channels.blame(partner.peer, "sent the same tag for two ids"));
    }
    channels.send(partner.peer, &Alignment::Shared(positions.len() as u32))?;
    for positions in positions.chunks(CHUNK) {
        channels.send(partner.peer, &Alignment::Positions(List(positions.to_vec())))?;
    }
    channels.flush()
}
