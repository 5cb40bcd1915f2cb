//! The transport over TCP.
//!
//! The calling thread does its own I/O, so a round trip crosses no thread. A stand-in thread serves the same sockets
//! while the caller is away computing, so that a slow node goes on answering.

#[cfg(test)]
mod tests;

use super::tunnel::Credentials;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use base::cause::Failure;
use base::error::{Error, Result};
use base::secret;
use base::stop::Stop;
use base::sync::{lock, spawn};
use rustix::process::{Resource, getrlimit};
use smol::Timer;
use smol::future::FutureExt;

use super::dial::{self, Route};
use super::endpoint::Endpoint;
use super::handshake::NAME_LIMIT;
use super::order::{Order, Standing};
use super::settings::Settings;
use super::sockets::Sockets;
use super::source::Source;
use super::transport::Transport;

/// How long the sockets may go unserved before the stand-in takes over.
const AWAY: Duration = Duration::from_millis(20);
/// How long a wait blocks on its one socket before it turns to the reactor. Most replies come sooner.
const NAP: Duration = Duration::from_millis(50);
/// The stand-in's pause while bytes are moving.
const BUSY_PAUSE: Duration = Duration::from_micros(200);
/// The longest that a caller sleeps. If it drops its future instead, the stand-in knows within this time.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// The standard streams, the signals' pipe, the reactor's three, the port, the log, and one file being written.
const OWN_DESCRIPTORS: u64 = 11;

pub struct Tcp {
    shared: Arc<Mutex<Shared>>,
    stand_in: Option<JoinHandle<()>>,
    local_address: Option<SocketAddr>,
    alarm: Alarm,
    stop: Stop,
}

struct Shared {
    sockets: Sockets,
    epoch: Instant,
    /// When the caller last served the sockets or, if it sleeps on them, when it is due to wake.
    served_until: Duration,
    sleeper: Option<Waker>,
    dropped: bool,
}

/// A timer that is moved only to ring sooner. Moving one wakes the reactor, and most deadlines only recede.
struct Alarm {
    timer: Timer,
    at: Option<Duration>,
}

impl Tcp {
    /// Opens the coordinator's port, or starts to wait at its relay. Workers may have started already.
    pub fn listen(settings: &Settings) -> Result<Self> {
        let endpoint = Endpoint::listener(settings, incarnation()?, Duration::ZERO);
        let workers = settings.workers.len();
        if settings.way.is_relayed {
            // A link through a WebSocket has three sockets, and another waits for each worker.
            check_descriptors(4 * workers)?;
            let source = Source::relayed(Route::of(settings)?, workers);
            return Self::start(Sockets::new(endpoint, source), None, &settings.context.stop);
        }
        check_descriptors(workers)?;
        let listener = settings.checked_address()?.bind().map_err(|error| {
            let address = &settings.address;
            Error::failed(format!("cannot listen on {address}: {error}. Set `address` to a free port of this machine"))
        })?;
        let local_address = listener.get_ref().local_addr().ok();
        local_address.inspect(|&bound| dial::warn_if_unreachable(&settings.address, &settings.context, bound));
        Self::start(Sockets::new(endpoint, Source::listener(listener)), local_address, &settings.context.stop)
    }

    /// Starts dialling the coordinator as worker number `worker`, and returns without waiting for it.
    pub fn dial(settings: &Settings, worker: usize) -> Result<Self> {
        Self::start(Self::dialling(settings, worker)?, None, &settings.context.stop)
    }

    /// Dials as a `standing` worker until the coordinator gives it an order. None if it is no longer `wanted`, which is asked each
    /// second.
    pub fn await_order(
        settings: &Settings,
        worker: usize,
        standing: Standing,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Option<Order>> {
        let mut sockets = Self::dialling(settings, worker)?;
        sockets.endpoint.stand(standing);
        let mut tcp = Self::start(sockets, None, &settings.context.stop)?;
        smol::block_on(std::future::poll_fn(|context| {
            lock(&tcp.shared).serve(context, &mut tcp.alarm, |sockets, _, now| match sockets.endpoint.take_order(now) {
                Ok(None) if is_wanted() => None,
                outcome => Some(outcome),
            })
        }))
    }

    fn dialling(settings: &Settings, worker: usize) -> Result<Sockets> {
        let length = settings.workers[worker].name.len();
        if length > NAME_LIMIT {
            return Err(Error::input(format!("this worker's name has {length} bytes; the limit is {NAME_LIMIT}")));
        }
        check_descriptors(1)?;

        let endpoint = Endpoint::dialler(settings, worker, incarnation()?, Duration::ZERO);
        Ok(Sockets::new(endpoint, Source::dialler(Route::of(settings)?)))
    }

    /// The address that the coordinator listens on. A worker has none, nor has a coordinator behind a relay.
    pub fn local_address(&self) -> Option<SocketAddr> {
        self.local_address
    }

    fn start(sockets: Sockets, local_address: Option<SocketAddr>, stop: &Stop) -> Result<Self> {
        let shared = Arc::new(Mutex::new(Shared {
            sockets,
            epoch: Instant::now(),
            served_until: Duration::ZERO,
            sleeper: None,
            dropped: false,
        }));
        let theirs = Arc::clone(&shared);
        let their_stop = stop.clone();
        let stand_in = spawn("links", move || stand_in(&theirs, &their_stop))?;
        Ok(Self {
            shared,
            stand_in: Some(stand_in),
            local_address,
            alarm: Alarm { timer: Timer::never(), at: None },
            stop: stop.clone(),
        })
    }
}

impl Transport for Tcp {
    fn send(&mut self, peer: usize, packet: Vec<u8>) -> Result<()> {
        let mut shared = lock(&self.shared);
        shared.sockets.endpoint.send(peer, packet)?;
        if let Some(id) = shared.sockets.endpoint.connection(peer) {
            let now = shared.epoch.elapsed();
            shared.sockets.write(id, now);
        }
        Ok(())
    }

    fn poll_receive(&mut self, context: &mut Context<'_>, peer: usize, why: &'static str) -> Poll<Result<Vec<u8>>> {
        let mut shared = lock(&self.shared);
        shared.serve(context, &mut self.alarm, |sockets, first, now| {
            let received = self.stop.check().and_then(|()| sockets.endpoint.receive(peer, why, now)).transpose();
            let connection = sockets.endpoint.connection(peer).filter(|_| first && received.is_none());
            if connection.is_some_and(|id| sockets.nap(id, NAP, now)) {
                return sockets.endpoint.receive(peer, why, now).transpose();
            }
            received
        })
    }

    fn try_receive(&mut self, peer: usize, why: &'static str) -> Result<Option<Vec<u8>>> {
        // The stand-in has served the sockets, if this thread has not.
        let mut shared = lock(&self.shared);
        let now = shared.epoch.elapsed();
        shared.sockets.endpoint.receive(peer, why, now)
    }

    fn credentials(&self) -> Credentials {
        lock(&self.shared).sockets.endpoint.credentials()
    }

    fn poll_close(&mut self, context: &mut Context<'_>, failure: Option<Failure>) -> Poll<()> {
        let mut shared = lock(&self.shared);
        shared.serve(context, &mut self.alarm, |sockets, _, now| {
            sockets.endpoint.close(failure, now);
            sockets.endpoint.is_closed().then_some(())
        })
    }
}

impl Drop for Tcp {
    fn drop(&mut self) {
        lock(&self.shared).dropped = true;
        if let Some(stand_in) = self.stand_in.take() {
            stand_in.thread().unpark();
            // A panic in that thread has been reported already.
            let _ = stand_in.join();
        }
    }
}

impl Shared {
    /// Serves the sockets until `outcome` has a value or nothing is left to do. Its flag marks a new wait.
    fn serve<T>(
        &mut self,
        context: &mut Context<'_>,
        alarm: &mut Alarm,
        mut outcome: impl FnMut(&mut Sockets, bool, Duration) -> Option<T>,
    ) -> Poll<T> {
        let mut now = self.epoch.elapsed();
        self.served_until = self.served_until.min(now);
        let first = self.sleeper.take().is_none();
        // A run of prompt replies must not keep the other sockets and the deadlines waiting.
        if now >= self.served_until + AWAY / 2 {
            self.sockets.pump(None, now);
            self.served_until = now;
        }
        if let Some(value) = outcome(&mut self.sockets, first, now) {
            return Poll::Ready(value);
        }
        loop {
            now = self.epoch.elapsed();
            let busy = self.sockets.pump(Some(context), now);
            self.served_until = now;
            if let Some(value) = outcome(&mut self.sockets, false, now) {
                return Poll::Ready(value);
            }
            if !busy {
                let wake_at = self.sockets.endpoint.deadline().unwrap_or(Duration::MAX).min(now + LONGEST_SLEEP);
                if alarm.poll(context, self.epoch, wake_at).is_pending() {
                    self.served_until = wake_at;
                    self.sleeper = Some(context.waker().clone());
                    return Poll::Pending;
                }
            }
        }
    }
}

impl Alarm {
    fn poll(&mut self, context: &mut Context<'_>, epoch: Instant, at: Duration) -> Poll<()> {
        if self.at.is_none_or(|set| at < set) {
            self.timer.set_at(epoch + at);
            self.at = Some(at);
        }
        self.timer.poll(context).map(|_| self.at = None)
    }
}

fn stand_in(shared: &Mutex<Shared>, stop: &Stop) {
    loop {
        let mut shared = lock(shared);
        if shared.dropped {
            return;
        }
        let now = shared.epoch.elapsed();
        let mut busy = false;
        if now >= shared.served_until + AWAY {
            busy = shared.sockets.pump(None, now);
            // A caller that overslept may be waiting for the very bytes that were just read.
            if let Some(sleeper) = shared.sleeper.take() {
                sleeper.wake();
            }
        }
        if let Some(sleeper) = shared.sleeper.take_if(|_| stop.check().is_err()) {
            sleeper.wake();
        }
        drop(shared);
        thread::park_timeout(if busy { BUSY_PAUSE } else { AWAY });
    }
}

/// Fails at once if the process may not open enough files for so many peers.
fn check_descriptors(peers: usize) -> Result<()> {
    let needed = OWN_DESCRIPTORS + peers as u64;
    match getrlimit(Resource::Nofile).current {
        Some(limit) if limit < needed => {
            Err(Error::failed(format!("it needs {needed} open files, and the limit is {limit}. Raise `ulimit -n`")))
        }
        _ => Ok(()),
    }
}

fn incarnation() -> Result<u64> {
    secret::random_bytes().map(u64::from_le_bytes)
}
