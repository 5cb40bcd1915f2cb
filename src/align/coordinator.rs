//! The coordinator's side of alignment.

use base::error::Result;
use base::node::NodeId;
use mpc::random::SecretRandom;
use mpc::transfer::extension;

use super::checks::{CHUNK, own_size, receive_size};
use super::hashed::Placed;
use super::{ABSENT, IdList, Protocol, blinded, hashed, protocol};
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;

/// A worker with a table.
struct Partner {
    peer: NodeId,
    /// By the coordinator's row: where its id stands in this worker's order.
    positions: Vec<u32>,
}

/// The coordinator's state once it has sent a worker its first message.
enum Begun {
    Blinded(blinded::Secret),
    Hashed(extension::Sender),
    Nothing,
}

/// The coordinator's rows whose ids every party with a table holds, ascending. `has_table` goes by node.
pub(crate) async fn at_coordinator(
    channels: &mut Channels<'_>,
    ids: &dyn IdList,
    has_table: &[bool],
) -> Result<Vec<u32>> {
    let (size, peers) = (own_size(ids)?, channels.peers().filter(|&peer| has_table[peer]));
    peers.clone().try_for_each(|peer| channels.send(peer, &size))?;
    // All workers set up at once. They are then met in turn, so that memory does not grow with their number.
    let (random, mut begun) = (&mut SecretRandom::new()?, Vec::new());
    for peer in peers {
        let theirs = receive_size(channels, peer).await?;
        let state = match protocol([ids.len(), theirs]) {
            Some(Protocol::Blinded) => Begun::Blinded(blinded::begin(channels, peer, ids)?),
            Some(Protocol::Hashed) => Begun::Hashed(hashed::begin(channels, peer, random).await?),
            None => Begun::Nothing,
        };
        begun.push((peer, theirs, state));
    }
    channels.flush()?;

    let (mut placed, mut partners) = (None, Vec::new());
    for (peer, theirs, state) in begun {
        let positions = match state {
            Begun::Blinded(secret) => blinded::positions(channels, peer, secret, [ids.len(), theirs]).await?,
            Begun::Hashed(transfers) => {
                placed
                    .get_or_insert_with(|| Placed::new(ids, random))
                    .positions(channels, peer, transfers, theirs)
                    .await?
            }
            Begun::Nothing => vec![ABSENT; ids.len()],
        };
        partners.push(Partner { peer, positions });
    }
    let everywhere = |&row: &u32| partners.iter().all(|partner| partner.positions[row as usize] != ABSENT);
    let rows: Vec<u32> = (0..ids.len() as u32).filter(everywhere).collect();
    partners.iter().try_for_each(|partner| announce(channels, partner, &rows))?;
    Ok(rows)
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
