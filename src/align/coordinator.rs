//! The coordinator's side of matching. It is the receiver of each private set intersection.

use super::messages::CHUNK;
use base::error::Result;
use base::node::NodeId;
use mpc::Malformed;
use mpc::SecretRandom;
use mpc::psi::{ABSENT, Answer, Blinder, Placed, Receiver, Sizes};
use mpc::psi::{Hashes, Hit};

use super::buckets::{Bucket, Wanted};
use super::matches::{Matches, Partner};
use super::messages::{counted, ids_in, own_size, receive_points, receive_size, receive_stretch};
use super::protocols::{Aim, IdList, Protocol, hashes};
use crate::protocol::alignment::{Alignment, Size};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};

/// The coordinator's state once it has sent a worker its first message.
enum Begun {
    Blinded(Blinder),
    Hashed(Answer),
    Nothing,
}

/// Matches the `ids` with those of every worker that has a table, and tells them nothing yet. `has_table` goes by node. With a
/// `crowd`, only the buckets that have one of the ids take part.
pub(crate) async fn at_coordinator(
    channels: &mut Channels<'_>,
    ids: &dyn IdList,
    has_table: &[bool],
    aim: Aim,
    crowd: Option<usize>,
) -> Result<Matches> {
    let own = Size { names_buckets: crowd.is_some(), ..own_size(ids)? };
    let peers = channels.peers().filter(|&peer| has_table[peer]);
    peers.clone().try_for_each(|peer| channels.send(peer, &Alignment::Size(own)))?;

    // All workers set up at once. They are then met in turn, so that memory does not grow with their number.
    let random = &mut SecretRandom::new()?;
    let own_hashes = hashes(ids, ids.rows(), |row| row, random);
    let first_aim = aim.at_first(ids.kinds(), channels.crew);
    let mut partners = Vec::new();
    let mut begun = Vec::new();
    for peer in peers {
        let stated = receive_size(channels, peer).await?;
        let size = match crowd {
            Some(crowd) => name_buckets(channels, peer, ids, Bucket::bits_for(ids_in(stated), crowd)).await?,
            None => stated,
        };
        let sizes = Sizes { receiver: ids_in(own), sender: ids_in(size) };
        begun.push(begin(channels, peer, sizes, first_aim, &own_hashes, random).await?);
        partners.push(Partner::new(peer, stated, size));
    }
    let take = |place: usize, positions: &[u32], hits: &[Hit]| partners[place].settle(positions, hits, ids.kinds());
    let lines = finish(channels, begun, first_aim, &own_hashes, take).await?;
    let lines = match first_aim == aim {
        true => rows_on_lines(&lines, ids.kinds(), partners.first()),
        false => match_aliases(channels, &mut partners, ids.rows()).await?,
    };
    Ok(Matches::new(partners, ids.rows(), lines))
}

/// By line: the row that is scored there, or `ABSENT`. `ids` goes by line too. A row takes the line of the id by which the `partner`
/// holds it.
fn rows_on_lines(ids: &[u32], kinds: usize, partner: Option<&Partner>) -> Vec<u32> {
    let kind = |row: usize| partner.and_then(|partner| partner.matched_by(row)).unwrap_or(0);
    let is_rows = |id: usize| id % kinds == kind(id / kinds);
    ids.iter().map(|&id| if id != ABSENT && is_rows(id as usize) { id / kinds as u32 } else { ABSENT }).collect()
}

/// Gives each of so many `rows` a random alias, and each row of a worker's either its match's or one of its own. Matching those puts a
/// row on the same line for every worker. Gives the row on each line.
async fn match_aliases(channels: &mut Channels<'_>, partners: &mut [Partner], rows: usize) -> Result<Vec<u32>> {
    let random = &mut SecretRandom::new()?;
    let own = random.blocks(rows);
    let own_hashes = Hashes::of_aliases(&own);
    let mut begun = Vec::new();
    for partner in partners.iter() {
        let mut aliases = random.blocks(partner.rows);
        partner.matches().for_each(|(row, position)| aliases[position] = own[row]);
        aliases
            .chunks(CHUNK)
            .try_for_each(|some| channels.send(partner.peer, &Alignment::Aliases(Bulk(some.into()))))?;
        let sizes = Sizes { receiver: rows, sender: partner.rows };
        begun.push(begin(channels, partner.peer, sizes, Aim::Sealing, &own_hashes, random).await?);
    }
    let take = |place: usize, positions: &[u32], hits: &[Hit]| partners[place].take_hits(positions, hits);
    finish(channels, begun, Aim::Sealing, &own_hashes, take).await
}

async fn begin(
    channels: &mut Channels<'_>,
    peer: NodeId,
    sizes: Sizes,
    aim: Aim,
    own_hashes: &Hashes<'_>,
    random: &mut SecretRandom,
) -> Result<(NodeId, Sizes, Begun)> {
    let state = match aim.protocol(sizes) {
        Some(Protocol::Blinded) => {
            // The points go in id order: a worker never learns which of them matched, so their order tells nothing.
            let blinder = Blinder::new()?;
            channels.send(peer, &Alignment::Points(List(blinder.blind(own_hashes))))?;
            Begun::Blinded(blinder)
        }
        Some(Protocol::Hashed) => Begun::Hashed(answer_offer(channels, peer, random).await?),
        None => Begun::Nothing,
    };
    Ok((peer, sizes, state))
}

/// `take` is given each intersection's place among those `begun`, and by id its position and any hit. For sealing, this gives the id
/// that is asked on each line, or `ABSENT`.
async fn finish(
    channels: &mut Channels<'_>,
    begun: Vec<(NodeId, Sizes, Begun)>,
    aim: Aim,
    own_hashes: &Hashes<'_>,
    mut take: impl FnMut(usize, &[u32], &[Hit]) -> std::result::Result<(), Malformed>,
) -> Result<Vec<u32>> {
    let seed = SecretRandom::new()?.blocks(1)[0];
    let hashed = Vec::from_iter(begun.iter().filter(|(.., state)| matches!(state, Begun::Hashed(_))).map(|it| it.0));
    hashed.iter().try_for_each(|&worker| channels.send(worker, &Alignment::Bins { seed }))?;
    channels.flush()?;
    let placed = (aim == Aim::Sealing || !hashed.is_empty()).then(|| Placed::new(own_hashes, seed)).transpose()?;
    for (place, (peer, sizes, state)) in begun.into_iter().enumerate() {
        let (positions, hits) = match (state, &placed) {
            (Begun::Blinded(blinder), _) => (match_blinded(channels, peer, blinder, sizes).await?, Vec::new()),
            (Begun::Hashed(answer), Some(placed)) => match_hashed(channels, peer, (placed, answer), sizes, aim).await?,
            _ => (vec![ABSENT; sizes.receiver], Vec::new()),
        };
        take(place, &positions, &hits).map_err(channels.blaming(peer))?;
    }
    Ok(placed.filter(|_| aim == Aim::Sealing).map(|placed| placed.ids_in_bins()).unwrap_or_default())
}

/// Gives the size of what the `worker` has in the buckets of the `ids`.
async fn name_buckets(channels: &mut Channels<'_>, worker: NodeId, ids: &dyn IdList, bits: u8) -> Result<Size> {
    channels.send(worker, &Alignment::Buckets { bits, wanted: Bulk(Wanted::of(ids, bits).marks) })?;
    receive_size(channels, worker).await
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

pub(super) async fn answer_offer(
    channels: &mut Channels<'_>,
    worker: NodeId,
    random: &mut SecretRandom,
) -> Result<Answer> {
    let Alignment::Offer(offer) = channels.receive(worker, "offer transfers").await? else {
        return Err(channels.unexpected(worker, "an offer of transfers"));
    };
    let (answer, points) = Answer::new(&offer, random).map_err(channels.blaming(worker))?;
    channels.send(worker, &Alignment::Points(List(points)))?;
    Ok(answer)
}

/// Gives the columns and the seed that a worker's functions begin with.
pub(super) async fn receive_extension(channels: &mut Channels<'_>, worker: NodeId) -> Result<(Vec<u8>, u128)> {
    match channels.receive(worker, "extend its transfers").await? {
        Alignment::Extension { columns, seed } => Ok((columns.0, seed)),
        _ => Err(channels.unexpected(worker, "an extension of its transfers")),
    }
}

async fn match_hashed(
    channels: &mut Channels<'_>,
    worker: NodeId,
    (placed, answer): (&Placed, Answer),
    sizes: Sizes,
    aim: Aim,
) -> Result<(Vec<u32>, Vec<Hit>)> {
    let (columns, seed) = receive_extension(channels, worker).await?;
    let receiver =
        Receiver::new(placed, sizes, answer, (&columns, seed), aim == Aim::Sealing, &mut SecretRandom::new()?);
    let mut receiver = receiver.map_err(channels.blaming(worker))?;
    let mut unqueried = (0..sizes.parts()).peekable();
    for part in 0..sizes.parts() {
        channels.context.activity.at_share(part, sizes.parts());
        while let Some(next) = unqueried.next_if(|&next| next < part + sizes.parts_ahead()) {
            receiver.query(next, |queries| {
                channels.send(worker, &Alignment::Queries(Bulk(queries))).and_then(|()| channels.flush())
            })?;
        }
        for stretch in sizes.values() {
            let Alignment::Values(Bulk(values)) = receive_stretch(channels, worker, &stretch).await? else {
                return Err(channels.unexpected(worker, "the values of its ids"));
            };
            receiver.look_up(stretch.items, &values).map_err(channels.blaming(worker))?;
        }
    }
    Ok(receiver.finish())
}
