//! The messages of alignment that both ends send, and the checks on them.

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use mpc::psi::Point;
use mpc::{Malformed, Stretch};

use super::protocols::IdList;
use crate::protocol::alignment::{Alignment, Size};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;

/// The most ids that a party may hold.
pub(super) const ID_LIMIT: usize = 100_000_000;

/// The items in every list of positions but the last.
pub(super) const CHUNK: usize = 1 << 16;

pub(super) fn own_size(ids: &dyn IdList) -> Result<Size> {
    match ids.rows() * ids.kinds() {
        ..=ID_LIMIT => Ok(Size { rows: ids.rows() as u32, kinds: ids.kinds() as u8, ..Size::default() }),
        size => {
            let problem = format!("the table has {size} ids, and the limit is {ID_LIMIT}. Use fewer rows.");
            Err(Error::new(Cause::TooManyIds, problem))
        }
    }
}

/// Those of all kinds.
pub(super) fn ids_in(size: Size) -> usize {
    size.rows as usize * usize::from(size.kinds)
}

pub(super) async fn receive_size(channels: &mut Channels<'_>, peer: NodeId) -> Result<Size> {
    match channels.receive(peer, "say how many ids it holds").await? {
        Alignment::Size(size) if ids_in(size) > ID_LIMIT => {
            Err(channels.blame(peer, format!("claims {} ids, and the limit is {ID_LIMIT}", ids_in(size))))
        }
        Alignment::Size(size) if size.kinds > 0 => Ok(size),
        _ => Err(channels.unexpected(peer, "the number of its ids")),
    }
}

/// The items of a list that must hold `due` of them.
pub(super) fn counted<T>(
    channels: &Channels<'_>,
    peer: NodeId,
    list: List<T>,
    due: usize,
    what: &str,
) -> Result<Vec<T>> {
    match list.0.len() {
        count if count == due => Ok(list.0),
        count => Err(channels.unexpected(peer, &format!("{due} {what}, not {count}"))),
    }
}

/// Receives the `due` number of blinded ids, and has `read` blind them again.
pub(super) async fn receive_points<T>(
    channels: &mut Channels<'_>,
    peer: NodeId,
    due: usize,
    read: impl FnOnce(&[Point]) -> std::result::Result<T, Malformed>,
) -> Result<T> {
    let Alignment::Points(points) = channels.receive(peer, "send its blinded ids").await? else {
        return Err(channels.unexpected(peer, "blinded ids"));
    };
    let points = counted(channels, peer, points, due, "blinded ids")?;
    read(&points).map_err(|Malformed(what)| channels.blame(peer, format!("sent {what}")))
}

/// Sends one message of a long stream, at the pace of its receiver.
pub(super) async fn send_stretch(
    channels: &mut Channels<'_>,
    peer: NodeId,
    stretch: &Stretch,
    message: &Alignment,
) -> Result<()> {
    const WHY: &str = "take in what it was sent of the ids";
    if stretch.awaits_more && channels.receive::<Alignment>(peer, WHY).await? != Alignment::More {
        return Err(channels.unexpected(peer, "a call for more"));
    }
    channels.send(peer, message)?;
    channels.flush()
}

pub(super) async fn receive_stretch(channels: &mut Channels<'_>, peer: NodeId, stretch: &Stretch) -> Result<Alignment> {
    let message = channels.receive(peer, "go on matching ids").await?;
    if stretch.earns_more {
        channels.send(peer, &Alignment::More)?;
        channels.flush()?;
    }
    Ok(message)
}
