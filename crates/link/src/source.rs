//! Where an endpoint's connections come from: a port, its own dials, or a relay.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use smol::channel::{self, Receiver, Sender};
use smol::future::{Boxed, FutureExt};
use smol::{Async, Timer};

use super::dial::{self, DialError, Route, Socket};
use super::duplex::within;
use super::endpoint::{Action, ConnectionId, Endpoint};

/// How long a listener rests after it could not accept, as when no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// How long a coordinator rests after it could not reach its relay.
const RELAY_PAUSE: Duration = Duration::from_millis(500);
/// The most accepts, or reads of one socket, in a row: no one source may keep the others waiting.
pub(super) const BURST: usize = 16;
/// How long a node that leaves waits for its last bytes to pass through a WebSocket.
const LAST_BYTES_WAIT: Duration = Duration::from_secs(1);

type Dial = Boxed<Result<Socket, DialError>>;

pub(super) enum Source {
    Listener {
        listener: Async<TcpListener>,
        /// When it may accept again.
        accept_at: Duration,
    },
    Dialler(Dialler, Option<(ConnectionId, Dial)>),
    /// A coordinator always has one connection waiting at the relay for each worker, as a listener always has its port.
    Relayed(Dialler, Vec<Dial>),
}

pub(super) struct Dialler {
    route: Arc<Route>,
    dials: u64,
    /// Each task that carries a socket's bytes holds a sender. Nothing is sent.
    carrying: (Sender<()>, Receiver<()>),
}

impl Dialler {
    fn new(route: Arc<Route>) -> Self {
        Self { route, dials: 0, carrying: channel::bounded(1) }
    }

    /// Dials the node with the number `peer`, after a `pause`.
    fn dial(&mut self, peer: usize, pause: Option<Duration>) -> Dial {
        let connect = self.route.clone().connect(peer, self.dials, self.carrying.0.clone());
        self.dials += 1;
        Box::pin(async move {
            if let Some(pause) = pause {
                Timer::after(pause).await;
            }
            connect.await
        })
    }

    fn await_last_bytes(&mut self) {
        let (own, carrying) = std::mem::replace(&mut self.carrying, channel::bounded(1));
        drop(own);
        let _ = smol::block_on(within(LAST_BYTES_WAIT, async { carrying.recv().await.map_err(io::Error::other) }));
    }
}

impl Source {
    pub(super) fn listener(listener: Async<TcpListener>) -> Self {
        Self::Listener { listener, accept_at: Duration::ZERO }
    }

    pub(super) fn dialler(route: Arc<Route>) -> Self {
        Self::Dialler(Dialler::new(route), None)
    }

    pub(super) fn relayed(route: Arc<Route>, workers: usize) -> Self {
        let mut dialler = Dialler::new(route);
        let dials = (1..=workers).map(|peer| dialler.dial(peer, None)).collect();
        Self::Relayed(dialler, dials)
    }

    /// Tells the `endpoint` of new connections, and has each one's socket kept. Returns whether another pass may find more.
    pub(super) fn poll(
        &mut self,
        endpoint: &mut Endpoint,
        context: Option<&mut Context<'_>>,
        now: Duration,
        mut keep: impl FnMut(ConnectionId, Socket),
    ) -> bool {
        let waker = context.as_ref().map_or(Waker::noop(), |context| context.waker());
        let poll = |dial: &mut Dial| dial.poll(&mut Context::from_waker(waker));
        match self {
            Self::Listener { accept_at, .. } if now < *accept_at => false,
            Self::Listener { listener, accept_at } => {
                let is_woken = context.is_some();
                if context.is_some_and(|context| listener.poll_readable(context).is_pending()) {
                    return false;
                }
                accept(listener, endpoint, accept_at, now, keep) | is_woken
            }
            Self::Dialler(_, dialling) => {
                let Some((id, Poll::Ready(dialled))) = dialling.as_mut().map(|(id, dial)| (*id, poll(dial))) else {
                    return false;
                };
                *dialling = None;
                match dialled {
                    Ok(socket) => keep(id, socket),
                    Err(error) => endpoint.handle_dial_error(Some(id), 0, &error, now),
                }
                true
            }
            Self::Relayed(dialler, dials) => {
                let mut is_busy = false;
                for (worker, dial) in dials.iter_mut().enumerate() {
                    let Poll::Ready(dialled) = poll(dial) else { continue };
                    *dial = dialler.dial(worker + 1, dialled.is_err().then_some(RELAY_PAUSE));
                    match dialled {
                        Ok(socket) => keep(endpoint.handle_accepted("a node at the relay".into(), now), socket),
                        Err(error) => endpoint.handle_dial_error(None, worker, &error, now),
                    }
                    is_busy = true;
                }
                is_busy
            }
        }
    }

    pub(super) fn obey(&mut self, action: Action) {
        let Self::Dialler(dialler, dialling) = self else { return };
        match action {
            Action::Dial(id) => *dialling = Some((id, dialler.dial(0, None))),
            Action::Close(id) => drop(dialling.take_if(|(dialled, _)| *dialled == id)),
        }
    }

    /// Comes once the sockets are closed.
    pub(super) fn finish(&mut self) {
        match self {
            Self::Listener { .. } => {}
            Self::Dialler(dialler, dialling) => {
                *dialling = None;
                dialler.await_last_bytes();
            }
            Self::Relayed(dialler, dials) => {
                dials.clear();
                dialler.await_last_bytes();
            }
        }
    }
}

/// Returns whether there was anything to accept. If accepting fails, it sets the time at which to try again.
fn accept(
    listener: &Async<TcpListener>,
    endpoint: &mut Endpoint,
    again_at: &mut Duration,
    now: Duration,
    mut keep: impl FnMut(ConnectionId, Socket),
) -> bool {
    let mut has_accepted = false;
    for _ in 0..BURST {
        match listener.get_ref().accept() {
            Ok((stream, from)) => {
                let id = endpoint.handle_accepted(from.to_string(), now);
                match dial::socket_of(stream) {
                    Ok(socket) => keep(id, socket),
                    Err(error) => endpoint.handle_loss(id, &error.to_string(), now),
                }
                has_accepted = true;
            }
            Err(error) if is_transient(&error) || error.kind() == ErrorKind::ConnectionAborted => break,
            // The listener stays ready, so trying again at once would spin.
            Err(error) => {
                endpoint.handle_accept_error(&error.to_string(), now);
                *again_at = now + ACCEPT_PAUSE;
                break;
            }
        }
    }
    has_accepted
}

pub(super) fn is_transient(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::WouldBlock | std::io::ErrorKind::Interrupted)
}
