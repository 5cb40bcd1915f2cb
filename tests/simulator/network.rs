//! The virtual clock, and the connections between the nodes' endpoints.

use link::tunnel::Credentials;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::task::{Context, Poll};
use std::time::Duration;

use base::cause::Failure;
use base::error::Result;
use fastrand::Rng;
use link::transport::Transport;
use link::{Action, ConnectionId, Endpoint, Settings};

use super::faults::{Crash, Fault, Plan, TimedFault};
use super::secrets::Secrets;
use crate::runtime::checkpoint::Supervisor;

#[derive(Default)]
pub(super) struct Host {
    endpoint: Option<Endpoint>,
    slow_until: Duration,
    frozen_until: Duration,
    told_to_stop: bool,
    pub(super) crash_due: Option<Crash>,
    /// Whether it died with a packet in hand, so that nobody has heard of its last record.
    pub(super) died_sending: bool,
}

/// The faults on one worker's link, by side.
#[derive(Clone, Default)]
struct Route {
    silent_until: [Duration; 2],
    resets: [bool; 2],
    flips: [bool; 2],
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Unaccepted,
    Open(ConnectionId),
    Closed,
}

#[derive(Default)]
struct End {
    state: State,
    /// Bytes on their way here, in action, with the time that each is due. None ends the connection.
    inbox: VecDeque<(Duration, Option<Vec<u8>>)>,
    writable_at: Duration,
}

/// One connection. Its ends are the coordinator's and the worker's.
struct Cable {
    worker: usize,
    ends: [End; 2],
}

impl Cable {
    fn node(&self, side: usize) -> usize {
        side * self.worker
    }
}

pub(super) struct Network {
    pub(super) now: Duration,
    pub(super) rng: Rng,
    pub(super) hosts: Vec<Host>,
    /// Counts packets sent and taken, and calls on the operator.
    pub(super) ticks: u64,
    /// Counts the attempts of all nodes.
    pub(super) attempts: u64,
    pub(super) stops: u32,
    pub(super) secrets: Secrets,
    plan: Plan,
    armed: Vec<(Duration, TimedFault)>,
    routes: Vec<Route>,
    cables: Vec<Cable>,
}

impl Network {
    pub(super) fn new(plan: &Plan, nodes: usize) -> Self {
        let (hosts, routes) = ((0..nodes).map(|_| Host::default()).collect(), vec![Route::default(); nodes]);
        let (rng, plan) = (Rng::with_seed(!plan.seed), plan.clone());
        Self {
            now: Duration::ZERO,
            rng,
            hosts,
            ticks: 0,
            attempts: Default::default(),
            stops: Default::default(),
            secrets: Secrets::new(plan.keeps_keys),
            plan,
            armed: Default::default(),
            routes,
            cables: Default::default(),
        }
    }

    /// Ends every fault, and calls off those still to come.
    pub(super) fn mend(&mut self) {
        self.plan.timed_faults.clear();
        self.armed.clear();
        self.cables.clear();
        self.routes.fill(Route::default());
    }

    pub(super) fn is_stalled(&self, node: usize) -> bool {
        self.now < self.hosts[node].slow_until.max(self.hosts[node].frozen_until)
    }

    fn tick(&mut self) {
        let due = self.plan.timed_faults.iter().filter(|timed| timed.tick == self.ticks);
        self.armed.extend(due.map(|timed| (self.now + timed.delay, *timed)));
        self.ticks += 1;
        self.strike();
    }

    fn strike(&mut self) {
        let now = self.now;
        for (_, TimedFault { node, fault, .. }) in self.armed.extract_if(.., |(at, _)| *at <= now) {
            tracing::info!("[{now:?}] node {node}: {fault:?}");
            let (host, route) = (&mut self.hosts[node], &mut self.routes[node]);
            let extend = |until: &mut Duration, length| *until = (now + length).max(*until);
            match fault {
                Fault::Reset { side } => route.resets[side] = true,
                Fault::Flip { side } => route.flips[side] = true,
                Fault::Silence { side, length } => extend(&mut route.silent_until[side], length),
                Fault::Slow(length) => extend(&mut host.slow_until, length),
                Fault::Freeze(length) => extend(&mut host.frozen_until, length),
                Fault::Crash(crash) => host.crash_due = Some(crash),
                Fault::Stop => (host.told_to_stop, self.stops) = (true, self.stops + 1),
            }
        }
    }

    fn latency(&mut self) -> Duration {
        Duration::from_micros(1 + self.rng.u64(..=self.plan.latency_us))
    }

    fn post(&mut self, cable: usize, side: usize, bytes: Option<Vec<u8>>) {
        let at = self.now + self.latency();
        self.cables[cable].ends[side].inbox.push_back((at, bytes));
    }

    /// Closes those of a node's ends that `chosen` picks. The far end hears of it only if `tells`.
    fn close(&mut self, node: usize, tells: bool, chosen: impl Fn(ConnectionId) -> bool) {
        let side = usize::from(node > 0);
        for at in 0..self.cables.len() {
            let cable = &mut self.cables[at];
            if cable.node(side) == node && matches!(cable.ends[side].state, State::Open(id) if chosen(id)) {
                cable.ends[side].state = State::Closed;
                if tells {
                    self.post(at, 1 - side, None);
                }
            }
        }
    }

    /// Carries out a node's orders, and writes what its connections will take.
    fn flush(&mut self, node: usize) {
        if self.now < self.hosts[node].frozen_until {
            return;
        }
        let Some(mut endpoint) = self.hosts[node].endpoint.take() else { return };
        self.obey(node, &mut endpoint);
        let side = usize::from(node > 0);
        for cable in 0..self.cables.len() {
            if self.cables[cable].node(side) == node {
                self.write(cable, side, &mut endpoint);
            }
        }
        self.obey(node, &mut endpoint);
        self.hosts[node].endpoint = Some(endpoint);
    }

    fn obey(&mut self, node: usize, endpoint: &mut Endpoint) {
        while let Some(action) = endpoint.poll_action() {
            match action {
                Action::Dial(id) => {
                    let ends = [End::default(), End { state: State::Open(id), ..End::default() }];
                    self.cables.push(Cable { worker: node, ends });
                }
                Action::Close(closed) => self.close(node, true, |id| id == closed),
            }
        }
    }

    fn write(&mut self, cable: usize, side: usize, endpoint: &mut Endpoint) {
        let State::Open(id) = self.cables[cable].ends[side].state else { return };
        while self.cables[cable].ends[side].writable_at <= self.now {
            let pending = endpoint.outgoing(id);
            if pending.is_empty() {
                return;
            }
            let reset = std::mem::take(&mut self.routes[self.cables[cable].worker].resets[side]);
            let short = reset || self.rng.u8(..100) < self.plan.short_percent;
            let count = if short { 1 + (self.rng.f64() * pending.len() as f64) as usize } else { pending.len() };
            let mut bytes = pending[..count].to_vec();
            if std::mem::take(&mut self.routes[self.cables[cable].worker].flips[side]) {
                bytes[self.rng.usize(..count)] ^= 1 << self.rng.u8(..8);
            }
            self.post(cable, 1 - side, Some(bytes));
            endpoint.handle_written(id, count, self.now);
            if reset {
                (0..2).for_each(|side| self.post(cable, side, None));
            }
            if short {
                self.cables[cable].ends[side].writable_at = self.now + self.latency();
            }
        }
    }

    /// When an end next has something to read. A silence holds bytes back, as TCP sends them again.
    fn readable_at(&self, cable: &Cable, side: usize) -> Option<Duration> {
        let end = &cable.ends[side];
        let (at, _) = end.inbox.front().filter(|_| end.state != State::Closed)?;
        Some(self.routes[cable.worker].silent_until[side].max(self.hosts[cable.node(side)].frozen_until).max(*at))
    }

    fn read(&mut self, at: usize, side: usize) {
        let now = self.now;
        while self.readable_at(&self.cables[at], side).is_some_and(|due| due <= now) {
            let cable = &mut self.cables[at];
            let (node, end) = (cable.node(side), &mut cable.ends[side]);
            let Some(endpoint) = &mut self.hosts[node].endpoint else {
                // Nobody listens, so the dial is refused.
                end.state = State::Closed;
                return self.post(at, 1 - side, None);
            };
            let id = match end.state {
                State::Open(id) => id,
                _ => endpoint.handle_accepted("a simulated host".into(), now),
            };
            end.state = State::Open(id);
            if let Some((_, Some(bytes))) = end.inbox.pop_front() {
                endpoint.handle_bytes(id, &bytes, now);
            } else {
                end.state = State::Closed;
                endpoint.handle_loss(id, "the connection was closed", now);
            }
        }
    }

    /// Does all that is due, as the thread that serves a node's links would.
    pub(super) fn serve(&mut self) {
        self.strike();
        self.cables.retain(|cable| cable.ends.iter().any(|end| end.state != State::Closed));
        for cable in 0..self.cables.len() {
            (0..2).for_each(|side| self.read(cable, side));
        }
        for node in 0..self.hosts.len() {
            let host = &mut self.hosts[node];
            if let Some(endpoint) = &mut host.endpoint
                && endpoint.deadline().is_some_and(|at| at.max(host.frozen_until) <= self.now)
            {
                endpoint.handle_time(self.now);
            }
            self.flush(node);
        }
    }

    pub(super) fn next_event(&self) -> Option<Duration> {
        let ahead = |at: Duration| (at > self.now).then_some(at);
        let hosts = self.hosts.iter().flat_map(|host| {
            let deadline = host.endpoint.as_ref().and_then(Endpoint::deadline).map(|at| at.max(host.frozen_until));
            [deadline, ahead(host.slow_until), ahead(host.frozen_until), host.crash_due.map(|_| self.now)]
        });
        let ends = self.cables.iter().flat_map(|cable| {
            (0..2).flat_map(move |side| [self.readable_at(cable, side), ahead(cable.ends[side].writable_at)])
        });
        hosts.chain(ends).flatten().chain(self.armed.iter().map(|(at, _)| *at)).min()
    }
}

/// What a node unwinds with when it crashes between two waits.
pub(super) struct Crashed;

/// One process's view of the world.
#[derive(Clone, Copy)]
pub(super) struct Process<'a> {
    pub(super) network: &'a RefCell<Network>,
    pub(super) node: usize,
}

impl<'a> Process<'a> {
    pub(super) fn connect(self, settings: &Settings) -> Links<'a> {
        let network = &mut *self.network.borrow_mut();
        network.attempts += 1;
        network.hosts[self.node].endpoint = Some(match self.node.checked_sub(1) {
            None => Endpoint::listener(settings, network.attempts, network.now),
            Some(worker) => Endpoint::dialler(settings, worker, network.attempts, network.now),
        });
        Links(self)
    }

    /// A point at which faults strike.
    fn tick(self, sending: bool) {
        let mut network = self.network.borrow_mut();
        network.tick();
        if network.hosts[self.node].crash_due.is_some() {
            network.hosts[self.node].died_sending = sending;
            std::panic::resume_unwind(Box::new(Crashed));
        }
    }
}

impl Supervisor for Process<'_> {
    fn is_checkpoint_due(&self) -> bool {
        self.tick(false);
        let network = &mut *self.network.borrow_mut();
        network.rng.u8(..100) < network.plan.checkpoint_percent
    }

    fn wants_stop(&self) -> bool {
        self.tick(false);
        self.network.borrow().hosts[self.node].told_to_stop
    }
}

/// The transport of one attempt.
pub(super) struct Links<'a>(Process<'a>);

impl Links<'_> {
    fn with<T>(&self, act: impl FnOnce(&mut Endpoint, Duration) -> T) -> T {
        let network = &mut *self.0.network.borrow_mut();
        let value = act(network.hosts[self.0.node].endpoint.as_mut().expect("it is connected"), network.now);
        network.flush(self.0.node);
        value
    }
}

impl Transport for Links<'_> {
    fn send(&mut self, peer: usize, mut packet: Vec<u8>) -> Result<()> {
        self.0.tick(true);
        self.0.network.borrow_mut().secrets.watch(self.0.node, peer, &mut packet);
        self.with(|endpoint, _| endpoint.send(peer, packet))
    }

    fn poll_receive(&mut self, _: &mut Context<'_>, peer: usize, why: &'static str) -> Poll<Result<Vec<u8>>> {
        if self.0.network.borrow().is_stalled(self.0.node) {
            return Poll::Pending;
        }
        let received = self.with(|endpoint, now| endpoint.receive(peer, why, now)).transpose();
        received.inspect(|_| self.0.tick(false)).map_or(Poll::Pending, Poll::Ready)
    }

    fn credentials(&self) -> Credentials {
        self.with(|endpoint, _| endpoint.credentials())
    }

    fn poll_close(&mut self, _: &mut Context<'_>, failure: Option<Failure>) -> Poll<()> {
        self.with(|endpoint, now| endpoint.close(failure, now));
        let closed = self.with(|endpoint, _| endpoint.is_closed());
        closed.then(|| self.0.tick(false)).map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Links<'_> {
    fn drop(&mut self) {
        let (network, node) = (&mut *self.0.network.borrow_mut(), self.0.node);
        network.hosts[node].endpoint = None;
        network.close(node, network.hosts[node].crash_due.is_none_or(|crash| crash.closes), |_| true);
    }
}
