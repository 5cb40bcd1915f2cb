//! HTTP connections: accepting them, serving them, and draining them when the process is told to stop.

use std::convert::Infallible;
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use base::error::{Error, Result};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use smol::future::{FutureExt, yield_now};
use smol::net::TcpListener;
use smol::{LocalExecutor, Timer, channel};
use smol_hyper::rt::FuturesIo;

use super::Token;
use super::places::{CONNECTIONS, Place, Places};
use super::routes::Routes;
use super::service::Service;

const HEAD_BYTES: usize = 32 << 10;
/// How long the rest of a refused request is read, since closing on unread bytes would lose the response.
const LINGER: Duration = Duration::from_secs(1);
/// After a signal, idle connections stay so long, for requests that are on their way. All are closed after `DRAIN`.
const LAST_CALL: Duration = Duration::from_millis(250);
const DRAIN: Duration = Duration::from_millis(3500);
const TICK: Duration = Duration::from_millis(20);
/// Long enough for connections that were displaced to notice.
const MOMENT: Duration = Duration::from_millis(1);

pub(crate) struct Listener {
    socket: TcpListener,
    token: Option<Token>,
    /// The time from a response to the next request's headers.
    idle_time: Duration,
}

async fn after(time: Duration) {
    Timer::after(time).await;
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        after(TICK).await;
    }
}

impl Listener {
    /// Without a `token`, the `address` must be on loopback.
    pub(crate) fn bind(address: &str, token: Option<Token>, idle_time: Duration) -> Result<Self> {
        let wrong = |problem: String| Error::input(format!("--listen {address}: {problem}"));
        let resolved = address.to_socket_addrs().map_err(|error| wrong(format!("{error}. Write it as HOST:PORT")))?;
        let resolved = Vec::from_iter(resolved);
        if token.is_none() && !resolved.iter().all(|it| it.ip().to_canonical().is_loopback()) {
            let advice =
                "Give callers a bearer token with --token-file or COTANGENT_TOKEN, and put a proxy with TLS in front";
            return Err(wrong(format!("it is not on loopback, so anyone could ask for scores. {advice}")));
        }
        let bound = std::net::TcpListener::bind(&resolved[..]).and_then(|socket| {
            // The usual backlog of 128 is too short for a burst of callers.
            rustix::net::listen(&socket, CONNECTIONS as i32)?;
            socket.try_into()
        });
        let socket = bound.map_err(|error| {
            Error::failed(format!("cannot listen on {address}: {error}. Choose another with --listen"))
        })?;
        Ok(Self { socket, token, idle_time })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.socket.local_addr().expect("it is bound")
    }

    pub(super) fn serve(self, service: &Service) {
        let routes = &Routes::new(service, self.token);
        let places = &Places::new(self.idle_time);
        let (closer, ref closing) = channel::bounded::<Infallible>(1);
        let executor = LocalExecutor::new();
        let accept = async {
            loop {
                while places.are_full() {
                    after(MOMENT).await;
                }
                let Ok((stream, _)) = self.socket.accept().await else {
                    // No descriptor is left, or the caller has gone already.
                    after(TICK).await;
                    continue;
                };
                let place = places.take(stream);
                let stay = async move {
                    converse(routes, &place, closing).or(place.overdue()).await;
                    places.give_back(&place);
                };
                executor.spawn(stay).detach();
                // In a burst, the connections that are open must get their turns too.
                yield_now().await;
            }
        };
        let last_call = async {
            until(|| service.context.stop.is_requested()).await;
            after(LAST_CALL).await;
        };
        smol::block_on(executor.run(last_call.or(accept)));
        drop((self.socket, closer));
        smol::block_on(executor.run(until(|| places.is_empty()).or(after(DRAIN))));
    }
}

/// Serves one connection. `closing` ends when idle connections are to be closed.
async fn converse(routes: &Routes<'_>, place: &Rc<Place>, closing: &channel::Receiver<Infallible>) {
    let stream = &place.stream;
    let _ = stream.set_nodelay(true);
    let respond = service_fn(move |request| async move {
        let turn = place.begin_turn();
        let mut response = routes.respond(request, place.is_extra).await;
        if place.is_extra || routes.is_stopping() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response.body_mut().turn = Some(turn);
        Ok::<_, Infallible>(response)
    });
    let mut http = http1::Builder::new();
    http.max_header_size(HEAD_BYTES).max_buf_size(HEAD_BYTES).half_close(true);
    let mut connection = pin!(http.serve_connection(FuturesIo::new(stream.clone()), respond));
    // A caller's faults have been answered by now, and are not this node's to report.
    let ended = async {
        connection.as_mut().await.ok();
        false
    };
    let told_to_close = async { closing.recv().await.is_err() };
    if ended.or(told_to_close).await {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
    let _ = stream.shutdown(Shutdown::Write);
    async { _ = smol::io::copy(stream.clone(), smol::io::sink()).await }.or(after(LINGER)).await;
}
