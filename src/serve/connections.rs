//! HTTP connections: accepting them, holding them to their limits, and draining them when the process is told to stop.

use std::cell::Cell;
use std::convert::Infallible;
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use smol::future::FutureExt;
use smol::net::{TcpListener, TcpStream};
use smol::{LocalExecutor, Timer, channel};
use smol_hyper::rt::FuturesIo;

use super::Token;
use super::response::Refusal;
use super::routes::Routes;
use super::service::Service;

const CONNECTIONS: usize = 1024;
/// So many more are told that they are too many. Any beyond those are closed without a word.
const TURNED_AWAY: usize = 256;
/// Descriptors that are left for links and files.
const OTHER_FILES: usize = 128;
const HEAD_BYTES: usize = 32 << 10;
/// The time for a connection's first request to show its headers.
const FIRST_HEAD: Duration = Duration::from_secs(10);
/// The time from a response to the next headers, and for any request to be answered. Balancers usually wait a minute.
const IDLE: Duration = Duration::from_secs(75);
/// How long the rest of a refused request is read, since closing on unread bytes would lose the response.
const LINGER: Duration = Duration::from_secs(1);
/// After a signal, idle connections stay so long, for requests that are on their way. All are closed after `DRAIN`.
const LAST_CALL: Duration = Duration::from_millis(250);
const DRAIN: Duration = Duration::from_millis(3500);
const TICK: Duration = Duration::from_millis(20);

pub(crate) struct Listener {
    socket: TcpListener,
    token: Option<Token>,
}

/// Counts a connection while it lives.
struct Counted<'a>(&'a Cell<usize>);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

/// The most connections, once the process has been allowed all the files that it may have.
fn connection_limit() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
    CONNECTIONS.min(files.saturating_sub(TURNED_AWAY + OTHER_FILES).max(files / 4))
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
    pub(crate) fn bind(address: &str, token: Option<Token>) -> Result<Self> {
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
        Ok(Self { socket, token })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.socket.local_addr().expect("it is bound")
    }

    pub(super) fn serve(self, service: &Service) {
        let (routes, open, limit) = (Routes::new(service, self.token), Cell::new(0), connection_limit());
        let ((closer, closing), executor) = (channel::bounded::<Infallible>(1), LocalExecutor::new());
        let accept = async {
            loop {
                match self.socket.accept().await {
                    Ok((stream, _)) if open.get() < limit + TURNED_AWAY => {
                        open.update(|count| count + 1);
                        executor
                            .spawn(converse(&routes, stream, open.get() > limit, &closing, Counted(&open)))
                            .detach();
                    }
                    Ok(_) => {}
                    // No descriptor is left, or the caller has gone already.
                    Err(_) => after(TICK).await,
                }
            }
        };
        let last_call = async {
            until(|| service.context.stop.is_requested()).await;
            after(LAST_CALL).await;
        };
        smol::block_on(executor.run(last_call.or(accept)));
        drop((self.socket, closer));
        smol::block_on(executor.run(until(|| open.get() == 0).or(after(DRAIN))));
    }
}

/// Serves one connection. `closing` ends when idle connections are to be closed.
async fn converse(
    routes: &Routes<'_>,
    stream: TcpStream,
    is_extra: bool,
    closing: &channel::Receiver<Infallible>,
    _: Counted<'_>,
) {
    let _ = stream.set_nodelay(true);
    let due = &Cell::new(Instant::now() + if is_extra { LINGER } else { FIRST_HEAD });
    let respond = service_fn(move |request| async move {
        due.set(Instant::now() + IDLE);
        let mut response = if is_extra {
            routes.refuse(Refusal::overloaded("too many connections are open"))
        } else {
            routes.respond(request).await
        };
        if is_extra || routes.is_stopping() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        due.set(Instant::now() + IDLE);
        Ok::<_, Infallible>(response)
    });
    let mut connection =
        pin!(http1::Builder::new().max_buf_size(HEAD_BYTES).serve_connection(FuturesIo::new(stream.clone()), respond));
    let whole = async {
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
    };
    let overdue = async {
        while Instant::now() < due.get() {
            Timer::at(due.get()).await;
        }
    };
    whole.or(overdue).await;
}
