//! Moves bytes between an endpoint and its sockets. Only [`Sockets::nap`] blocks.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read, Write};

use std::ops::Bound::{Excluded, Unbounded};
use std::task::Context;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use smol::Async;

use super::dial::Socket;
use super::endpoint::{Action, ConnectionId, Endpoint};
use super::source::{BURST, Source, is_transient};

const READ_BYTES: usize = 128 << 10;

/// While replies come this fast, a wait yields the core but stays awake: waking an idle core would take as long.
const SPIN: Duration = Duration::from_micros(250);

/// If other work keeps a core that was yielded, sleeping is quicker for a while.
const CROWDED_SLEEPS: u32 = 200;

pub(super) struct Sockets {
    pub(super) endpoint: Endpoint,
    source: Source,
    streams: BTreeMap<ConnectionId, Socket>,
    buffer: Vec<u8>,
    /// How many waits will go straight to sleep.
    sleeps: u32,
}

impl Sockets {
    pub(super) fn new(endpoint: Endpoint, source: Source) -> Self {
        Self { endpoint, source, streams: BTreeMap::new(), buffer: vec![0; READ_BYTES], sleeps: 1 }
    }

    /// Serves every socket and deadline once, and returns whether another pass may find more to do.
    ///
    /// With a context, only sockets that the reactor calls ready are read, and if the answer is no, the context is
    /// woken when that changes. Without one, every socket is tried.
    pub(super) fn pump(&mut self, mut context: Option<&mut Context<'_>>, now: Duration) -> bool {
        let due = self.endpoint.deadline().is_some_and(|at| now >= at);
        let mut busy = self.take_new_connections(context.as_deref_mut(), now);
        let mut id = 0;
        while let Some((&next, stream)) = self.streams.range((Excluded(id), Unbounded)).next() {
            id = next;
            let ready = context.as_deref_mut().is_some_and(|context| stream.poll_readable(context).is_ready());
            // No peer is judged silent while its bytes wait unread.
            if ready || due || context.is_none() {
                busy |= self.read(id, now) | ready;
            }
        }
        if due {
            self.endpoint.handle_time(now);
        }
        id = 0;
        while let Some((&next, _)) = self.streams.range((Excluded(id), Unbounded)).next() {
            id = next;
            busy |= self.write(id, now);
            if let Some(context) = context.as_deref_mut()
                && !self.endpoint.outgoing(id).is_empty()
            {
                busy |= self.streams[&id].poll_writable(context).is_ready();
            }
        }
        self.obey() | busy
    }

    /// Blocks for up to `limit` until `id` has bytes, and reads them. Returns whether it did.
    ///
    /// This costs less than the reactor. It declines while anything waits to be written,
    /// or any peer has yet to be welcomed.
    pub(super) fn nap(&mut self, id: ConnectionId, limit: Duration, now: Duration) -> bool {
        let idle = self.endpoint.is_complete() && self.streams.keys().all(|&id| self.endpoint.outgoing(id).is_empty());
        if !idle || !self.streams.contains_key(&id) {
            return false;
        }
        let started = Instant::now();
        let mut arrived = self.read(id, now);
        while !arrived && self.sleeps == 0 && started.elapsed() < SPIN {
            std::thread::yield_now();
            arrived = self.read(id, now);
        }
        let crowded = started.elapsed() > 4 * SPIN;
        if !arrived {
            let (stream, limit) = (PollFd::new(&self.streams[&id], PollFlags::IN), Timespec::try_from(limit).ok());
            arrived = poll(&mut [stream], limit.as_ref()) == Ok(1) && self.read(id, now);
        }
        let slow = u32::from(started.elapsed() >= SPIN);
        self.sleeps = if crowded { CROWDED_SLEEPS } else { self.sleeps.saturating_sub(1).max(slow) };
        arrived
    }

    /// Returns whether anything arrived, be it the end of the stream.
    fn read(&mut self, id: ConnectionId, now: Duration) -> bool {
        let Some(mut stream) = self.streams.get(&id).map(Async::get_ref) else { return false };
        for reads in 0..BURST {
            match stream.read(&mut self.buffer) {
                Ok(0) => self.endpoint.handle_loss(id, "the other end closed the connection", now),
                Ok(count) => {
                    self.endpoint.handle_bytes(id, &self.buffer[..count], now);
                    if count == READ_BYTES {
                        continue;
                    }
                }
                Err(error) if is_transient(&error) => return reads > 0,
                Err(error) => self.endpoint.handle_loss(id, &error.to_string(), now),
            }
            break;
        }
        true
    }

    /// Writes until nothing is left or the socket is full. Returns whether anything happened.
    pub(super) fn write(&mut self, id: ConnectionId, now: Duration) -> bool {
        let Some(mut stream) = self.streams.get(&id).map(Async::get_ref) else { return false };
        let mut wrote = false;
        let error = loop {
            let bytes = self.endpoint.outgoing(id);
            if bytes.is_empty() {
                return wrote;
            }
            match stream.write(bytes) {
                Ok(0) => break ErrorKind::WriteZero.into(),
                Ok(count) => self.endpoint.handle_written(id, count, now),
                Err(error) if is_transient(&error) => return wrote,
                Err(error) => break error,
            }
            wrote = true;
        };
        // The peer's last words may say why it has gone.
        self.read(id, now);
        self.endpoint.handle_loss(id, &error.to_string(), now);
        true
    }

    /// Accepts or finishes dialling. Returns whether another pass may find more.
    fn take_new_connections(&mut self, context: Option<&mut Context<'_>>, now: Duration) -> bool {
        self.source.poll(&mut self.endpoint, context, now, |id, socket| drop(self.streams.insert(id, socket)))
    }

    fn obey(&mut self) -> bool {
        let mut obeyed = false;
        while let Some(action) = self.endpoint.poll_action() {
            obeyed = true;
            if let Action::Close(id) = action {
                self.streams.remove(&id);
            }
            self.source.obey(action);
        }
        obeyed
    }
}

impl Drop for Sockets {
    fn drop(&mut self) {
        self.streams.clear();
        self.source.finish();
    }
}
