//! Messages, framing and transports.

pub(crate) mod transport;
