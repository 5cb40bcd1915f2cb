//! Turns the `address` setting into a socket, and keeps plaintext on loopback unless it is allowed elsewhere.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};

use base::error::{Error, Result};
use smol::Async;

use super::settings::Settings;

/// Many systems resolve their own name to loopback, where no other machine can reach a listener.
pub(super) fn warn_if_unreachable(Settings { address, context, .. }: &Settings, bound: SocketAddr) {
    let host = address.rsplit_once(':').map_or(&address[..], |(host, _)| host).trim_matches(['[', ']']).to_lowercase();
    let asks_for_loopback = host.parse::<IpAddr>().is_ok() || host == "localhost" || host.ends_with(".localhost");
    if bound.ip().to_canonical().is_loopback() && !asks_for_loopback {
        context.warn(format_args!(
            "{host} resolves to the loopback address {} here, so other machines cannot connect. To let them, \
             start this node with --address 0.0.0.0:{}",
            bound.ip(),
            bound.port()
        ));
    }
}

/// Where the coordinator is.
#[derive(Clone, Debug)]
pub(super) enum Address {
    /// Resolved once, so that a name cannot lead off loopback after it was checked.
    Loopback(Vec<SocketAddr>),
    /// Resolved at each use, since a name may come to exist only when its machine has started.
    Anywhere(String),
}

impl Address {
    pub(super) fn check(settings: &Settings) -> Result<Self> {
        let address = &settings.address;
        let wrong = |problem: &str| Error::input(format!("address = {address:?}: {problem}"));
        if !address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok()) {
            return Err(wrong("write it as HOST:PORT, such as \"127.0.0.1:7700\""));
        }
        if settings.plaintext || settings.keys.is_some() {
            return Ok(Self::Anywhere(address.clone()));
        }
        let resolved = address.to_socket_addrs().map_err(|error| wrong(&format!("cannot resolve it: {error}")))?;
        let resolved: Vec<_> = resolved.collect();
        if resolved.iter().all(|it| it.ip().to_canonical().is_loopback()) {
            return Ok(Self::Loopback(resolved));
        }
        Err(wrong(
            "it is not on loopback, and links without keys are not encrypted. Give each party of a job a `key` from \
             `cotangent keygen` or, if you trust the network, set `plaintext = true`",
        ))
    }

    pub(super) fn bind(&self) -> io::Result<Async<TcpListener>> {
        Async::new(match self {
            Self::Loopback(resolved) => TcpListener::bind(&resolved[..])?,
            Self::Anywhere(name) => TcpListener::bind(name)?,
        })
    }

    /// Each `dial` starts at another of a name's addresses, so one that swallows packets cannot hide the rest.
    pub(super) async fn connect(self, dial: u64) -> io::Result<Async<TcpStream>> {
        let resolved = match self {
            Self::Loopback(resolved) => resolved,
            Self::Anywhere(name) => smol::net::resolve(name).await?,
        };
        let mut failure = io::Error::other("the name has no address");
        for index in 0..resolved.len() {
            let address = resolved[(dial as usize + index) % resolved.len()];
            match Async::<TcpStream>::connect(address).await {
                // TCP joins a socket to itself when it is lent the very port that it dials and nobody listens there.
                Ok(stream) if stream.get_ref().local_addr()? == address => {
                    failure = io::ErrorKind::ConnectionRefused.into();
                }
                Ok(stream) => return Ok(stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}
