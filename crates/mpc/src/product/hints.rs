//! Sending and receiving the hints of a matrix.

use crate::channel::Channel;
use base::error::Result;
use base::node::NodeId;

use crate::channel::{Link, Message};
use crate::random::SecretRandom;
use crate::rlwe::{Blinds, Hints, Matrix, Ring};
use crate::shares::Side;

/// The hints in one message.
pub(super) const AT_ONCE: usize = 64;

/// The public polynomials for vectors of so many `rows`, from a seed to which both parties add. The first party's part takes in those
/// of its `followers`.
pub(super) async fn agree_on_ring(
    link: &mut Link<'_>,
    side: Side,
    followers: &[NodeId],
    rows: usize,
    random: &mut SecretRandom,
) -> Result<Ring> {
    let mut parts = vec![random.bytes()];
    for &follower in followers {
        parts.push(receive_contribution(&mut Link::new(link.channel, follower)).await?);
    }
    let own = joined(&parts);
    link.send_now(Message::Contribution(own))?;
    let theirs = receive_contribution(link).await?;
    parts.push(theirs);
    for &follower in followers {
        Link::new(link.channel, follower).send_now(Message::Contributions(parts.clone()))?;
    }
    Ok(Ring::new(&if side == Side::First { [own, theirs] } else { [theirs, own] }, rows))
}

/// The same polynomials at a follower, which is sent all the `parts`. There is at least one.
pub(super) fn followed_ring(parts: &[[u8; 32]], rows: usize) -> Ring {
    let (second, others) = parts.split_last().expect("the follower's own is among them");
    Ring::new(&[joined(others), *second], rows)
}

fn joined(parts: &[[u8; 32]]) -> [u8; 32] {
    blake3::hash(parts.as_flattened()).into()
}

pub(super) async fn receive_contribution(link: &mut Link<'_>) -> Result<[u8; 32]> {
    match link.receive("add to the seed").await? {
        Message::Contribution(bytes) => Ok(bytes),
        _ => Err(link.unexpected("its part of the seed")),
    }
}

/// Each of the `readers` gets a copy. The `matrix` has all of this party's inputs.
pub(super) fn send(
    channel: &mut dyn Channel,
    readers: &[NodeId],
    ring: &Ring,
    matrix: &dyn Matrix,
    random: &mut SecretRandom,
) -> Result<Blinds> {
    let mut blinds = Blinds::default();
    while let Some(hints) = blinds.next_hints(ring, matrix, AT_ONCE, random) {
        for (&reader, hints) in readers.iter().zip(std::iter::repeat_n(hints, readers.len())) {
            channel.send(reader, Message::Hints(hints))?;
        }
        channel.flush()?;
    }
    Ok(blinds)
}

/// Each message may be followed by its copy for a `second` reader.
pub(super) async fn receive(link: &mut Link<'_>, count: usize, second: Option<NodeId>) -> Result<Hints> {
    let mut hints = Hints::default();
    while hints.count() < count {
        let Message::Hints(words) = link.receive("send its hints").await? else { break };
        hints.extend(&words).map_err(link.refusing())?;
        if let Some(second) = second {
            link.channel.relay(link.peer, second).await?;
        }
    }
    if hints.count() == count { Ok(hints) } else { Err(link.unexpected("a hint for each input")) }
}
