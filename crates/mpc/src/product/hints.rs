//! Sending and receiving the hints of a matrix.

use base::error::Result;

use crate::channel::{Link, Message};
use crate::random::SecretRandom;
use crate::rlwe::{Blinds, Hints, Matrix, Ring};

/// The hints in one message.
const AT_ONCE: usize = 64;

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
