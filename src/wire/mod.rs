//! Messages, framing and transports.

mod address;
mod connection;
mod endpoint;
mod frame;
mod handshake;
mod link;
mod settings;
mod sockets;
mod stream;
pub(crate) mod tcp;
pub(crate) mod transport;

pub(crate) use settings::{Party, Role, Settings, Timeouts};
