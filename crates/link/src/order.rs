//! What a coordinator tells a standing worker, which has no run of its own and asks for the next.

use std::sync::{Arc, Mutex};

use base::cause::Cause;
use base::sync::lock;
use bincode::{Decode, Encode};

/// The most bytes in an order.
pub const ORDER_LIMIT: usize = 256 << 10;
/// The most orders that a worker lists as known.
pub const KNOWN_LIMIT: usize = 64;

/// What a coordinator has been started to do. The link does not read the `body`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub id: u64,
    pub body: Vec<u8>,
}

/// A coordinator's present order. Clones share it, so a serving node can change it while its links stay.
#[derive(Clone, Debug, Default)]
pub struct Posted(Arc<Mutex<Option<Order>>>);

impl Posted {
    pub fn set(&self, order: Order) {
        *lock(&self.0) = Some(order);
    }

    pub(crate) fn get(&self) -> Option<Order> {
        lock(&self.0).clone()
    }
}

/// What a standing worker says when it asks.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Standing {
    /// The ids of orders that it need not be given again.
    pub known: Vec<u64>,
    /// One that it will not carry out, and why.
    pub declined: Option<(u64, Cause)>,
}
