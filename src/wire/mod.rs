//! Messages, framing and transports.

mod address;
pub(crate) mod channels;
mod connection;
pub(crate) mod encoding;
pub(crate) mod endpoint;
mod frame;
mod handshake;
pub(crate) mod ledger;
mod link;
pub(crate) mod memory;
pub(crate) mod message;
mod noise;
pub(crate) mod settings;
mod sockets;
mod stream;
pub(crate) mod tcp;
pub(crate) mod transport;

pub(crate) use settings::{ListedKey, Network, Party, Recovery, Role, Settings, Timeouts};
#[cfg(test)]
pub(crate) use {
    endpoint::{ConnectionId, Endpoint, Order},
    settings::Keys,
};
