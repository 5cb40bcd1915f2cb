//! The conversation that starts an extension: the receiver's offer, and the sender's answers.

use base::error::Result;

use super::base::{Offer, Point};
use super::extension::{Receiver, Sender};
use crate::channel::{Link, Malformed, Message};
use crate::random::SecretRandom;

const BAD_POINT: Malformed = Malformed("a point of the wrong length");

/// The receiver's first step.
pub(crate) fn offer(link: &mut Link<'_>, random: &mut SecretRandom) -> Result<Offer> {
    let (offer, point) = Offer::new(random);
    link.send_now(Message::Padded(point.to_vec()))?;
    Ok(offer)
}

/// The sender's one step.
pub(crate) async fn answer(link: &mut Link<'_>, random: &mut SecretRandom) -> Result<Sender> {
    let point = Point::try_from(link.receive_padded().await?).map_err(|_| BAD_POINT);
    let (sender, answers) = point.and_then(|point| Sender::new(&point, random)).map_err(link.refusing())?;
    link.send_now(Message::Padded(answers.into_flattened()))?;
    Ok(sender)
}

/// The receiver's second step.
pub(crate) async fn accept(link: &mut Link<'_>, offer: Offer) -> Result<Receiver> {
    let receiver = match link.receive_padded().await?.as_chunks() {
        (answers, []) => Receiver::new(offer, answers),
        _ => Err(BAD_POINT),
    };
    receiver.map_err(link.refusing())
}
