//! Matching a party's rows with the other parties', and telling its user how that went.

mod coordinator;
mod purpose;
mod worker;

pub(super) use self::coordinator::{Book, match_at_coordinator};
pub(super) use self::purpose::{Need, OwnIds};
pub(super) use self::worker::{OPENING, match_at_worker, overlap_of, receive_opening};
