//! The checks that both ends make on alignment's messages.

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;

use super::IdList;
use crate::protocol::alignment::Alignment;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;

/// The most ids that a party may hold.
pub(super) const ID_LIMIT: usize = 100_000_000;

/// The items in every list of positions but the last.
pub(super) const CHUNK: usize = 1024;

pub(super) fn own_size(ids: &dyn IdList) -> Result<Alignment> {
    match ids.len() {
        size @ ..=ID_LIMIT => Ok(Alignment::Size(size as u32)),
        size => {
            let problem = format!("the table has {size} ids, and the limit is {ID_LIMIT}. Use fewer rows.");
            Err(Error::new(Cause::TooManyIds, problem))
        }
    }
}

pub(super) async fn receive_size(channels: &mut Channels<'_>, peer: NodeId) -> Result<usize> {
    let Alignment::Size(size) = channels.receive(peer, "say how many ids it holds").await? else {
        return Err(channels.unexpected(peer, "the number of its ids"));
    };
    if size as usize > ID_LIMIT {
        return Err(channels.blame(peer, format!("claims {size} ids, and the limit is {ID_LIMIT}")));
    }
    Ok(size as usize)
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
