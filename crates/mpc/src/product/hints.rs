//! Sending and receiving the hints of a matrix.

use base::error::Result;

use crate::channel::{Link, Message};
use crate::random::SecretRandom;
use crate::rlwe::{Blinds, Hints, Matrix, Ring};
use crate::shares::Side;

/// The hints in one message.
pub(super) const AT_ONCE: usize = 64;

/// The public polynomials for vectors of so many `rows`, from a seed to which both parties add.
pub(super) async fn agree_on_ring(
    link: &mut Link<'_>,
    side: Side,
    rows: usize,
    random: &mut SecretRandom,
) -> Result<Ring> {
    let own = random.bytes();
    link.send_now(Message::Contribution(own))?;
    let Message::Contribution(theirs) = link.receive("add to the seed").await? else {
        return Err(link.unexpected("its part of the seed"));
    };
    Ok(Ring::new(&if side == Side::First { [own, theirs] } else { [theirs, own] }, rows))
}

/// The `matrix` has all of this party's inputs.
pub(super) fn send(link: &mut Link<'_>, ring: &Ring, matrix: &dyn Matrix, random: &mut SecretRandom) -> Result<Blinds> {
    let mut blinds = Blinds::default();
    while let Some(hints) = blinds.next_hints(ring, matrix, AT_ONCE, random) {
        link.send_now(Message::Hints(hints))?;
    }
    Ok(blinds)
}

pub(super) async fn receive(link: &mut Link<'_>, count: usize) -> Result<Hints> {
    let mut hints = Hints::default();
    while hints.count() < count {
        let Message::Hints(words) = link.receive("send its hints").await? else { break };
        hints.extend(&words).map_err(link.refusing())?;
    }
    if hints.count() == count { Ok(hints) } else { Err(link.unexpected("a hint for each input")) }
}
