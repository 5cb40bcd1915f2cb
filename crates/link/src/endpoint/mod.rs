//! All of a node's links as one state machine, with no I/O and no clock.
//!
//! A driver reports connections and bytes (`handle_*`), carries out [`Action`]s, writes what [`Endpoint::outgoing`]
//! holds, and calls [`Endpoint::handle_time`] by [`Endpoint::deadline`]. `now` counts from any fixed moment.

mod greeting;
mod securing;
mod side;
mod standing;
#[cfg(test)]
mod tests;

use super::order::{Order, Standing};
use super::tunnel::Credentials;
use super::warnings::Warnings;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use base::cause::{Cause, Failure};
use base::error::{Error, Result};
use base::node::NodeId;
use side::Side;

pub use super::connection::ConnectionId;
use super::connection::{Connection, State};
use super::fault::Fault;
use super::frame::Control;
use super::peer::{Link, Presence};
use super::settings::{Recovery, Settings};
use super::version::PACKET_LIMIT;

/// What an endpoint asks of its driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Connect to the coordinator. The connection's bytes wait in `outgoing`; a failure goes to `handle_loss`.
    Dial(ConnectionId),
    /// Close the connection, or stop dialling it.
    Close(ConnectionId),
}

pub struct Endpoint {
    settings: Settings,
    incarnation: u64,
    side: Side,
    warnings: Warnings,
    links: Vec<Link>,
    connections: BTreeMap<ConnectionId, Connection>,
    last_id: ConnectionId,
    actions: VecDeque<Action>,
    /// The first failure of any peer.
    failure: Option<Error>,
    closing: Option<Closing>,
    /// At a standing worker: what it says, and the order that it has been given.
    standing: Option<Standing>,
    order: Option<Order>,
    /// When deadlines were last acted on.
    looked_at: Duration,
}

#[derive(Clone, Copy)]
struct Closing {
    since: Duration,
    failed: bool,
}

impl Endpoint {
    /// The coordinator's end. `incarnation` tells this process from any other that takes the same name.
    pub fn listener(settings: &Settings, incarnation: u64, now: Duration) -> Self {
        let workers = settings.workers.iter().enumerate();
        let links = workers.map(|(place, worker)| Link::new(NodeId::worker(place), &worker.name, now)).collect();
        Self::new(settings, incarnation, Side::Listener, links)
    }

    /// The end of worker number `worker`.
    pub fn dialler(settings: &Settings, worker: usize, incarnation: u64, now: Duration) -> Self {
        Self::new(
            settings,
            incarnation,
            Side::dialler(worker, now),
            vec![Link::new(NodeId::COORDINATOR, "the coordinator", now)],
        )
    }

    fn new(settings: &Settings, incarnation: u64, side: Side, links: Vec<Link>) -> Self {
        let mut settings = settings.clone();
        if settings.recovery == Recovery::Finished {
            settings.timeouts.startup = settings.timeouts.startup.min(settings.timeouts.patience);
        }
        Self {
            settings,
            incarnation,
            side,
            warnings: Warnings::default(),
            links,
            connections: BTreeMap::new(),
            last_id: 0,
            actions: VecDeque::new(),
            failure: None,
            closing: None,
            standing: None,
            order: None,
            looked_at: Duration::ZERO,
        }
    }

    pub fn send(&mut self, peer: usize, packet: Vec<u8>) -> Result<()> {
        self.check()?;
        assert!(self.closing.is_none(), "a packet was sent after closing");
        let (link, length) = (&mut self.links[peer], packet.len());
        if length > PACKET_LIMIT {
            let name = &link.name;
            return Err(Error::failed(format!("a packet for {name} has {length} bytes; the limit is {PACKET_LIMIT}")));
        }
        if link.has_ended() {
            return Err(Error::new(Cause::LeftEarly(link.node), format!("{} left before the run was over", link.name)));
        }
        link.stream.queue(packet);
        Ok(())
    }

    /// The next packet from `peer`, if it has arrived. `why` completes "waiting for PEER to ...".
    pub fn receive(&mut self, peer: usize, why: &'static str, now: Duration) -> Result<Option<Vec<u8>>> {
        self.check()?;
        let link = &mut self.links[peer];
        let packet = link.stream.take();
        match packet {
            Some(_) => link.end_wait(),
            None if link.has_ended() => {
                return Err(Error::new(
                    Cause::LeftEarly(link.node),
                    format!("{} left when it was expected to {why}", link.name),
                ));
            }
            None => link.begin_wait(why, now),
        }
        Ok(packet)
    }

    /// Says goodbye to every peer, behind whatever is queued. Later calls change nothing.
    pub fn close(&mut self, failure: Option<Failure>, now: Duration) {
        self.closing.get_or_insert(Closing { since: now, failed: failure.is_some() || self.failure.is_some() });
        for link in &mut self.links {
            link.end_wait();
            link.stream.queue_goodbye(failure);
        }
    }

    /// Whether every peer has had the goodbye, has left, or has been waited for long enough.
    pub fn is_closed(&self) -> bool {
        let last_words = self.connections.values().any(|connection| connection.state == State::Draining);
        self.closing.is_some() && !last_words && self.links.iter().all(|link| self.is_settled(link))
    }

    fn is_settled(&self, link: &Link) -> bool {
        let writing = |id| link.stream.owes_acknowledgement() || !self.connections[&id].writer.pending().is_empty();
        (link.has_ended() || link.stream.is_delivered()) && !link.connection().is_some_and(writing)
    }

    fn leave_at(&self, link: &Link) -> Option<Duration> {
        let closing = self.closing.filter(|_| !self.is_settled(link))?;
        Some(link.leave_at(closing.since, closing.failed, &self.settings.timeouts))
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn credentials(&self) -> Credentials {
        Credentials::of(&self.settings)
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The connection that now carries `peer`'s packets.
    pub fn connection(&self, peer: usize) -> Option<ConnectionId> {
        self.links[peer].connection()
    }

    /// Whether every link has a connection.
    pub(crate) fn is_complete(&self) -> bool {
        self.links.iter().all(|link| link.connection().is_some())
    }

    /// The bytes to write next. Report how many were taken to `handle_written`.
    pub fn outgoing(&mut self, id: ConnectionId) -> &[u8] {
        let Some(connection) = self.connections.get_mut(&id) else { return &[] };
        if let State::Open(peer) = connection.state
            && connection.writer.pending().is_empty()
        {
            self.links[peer].stream.write(&mut connection.writer);
        }
        connection.writer.pending()
    }

    pub fn handle_written(&mut self, id: ConnectionId, count: usize, now: Duration) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        connection.writer.advance(count);
        connection.spoke_at = now;
        if connection.state == State::Draining && connection.writer.pending().is_empty() {
            self.discard(id);
        }
    }

    pub fn handle_bytes(&mut self, id: ConnectionId, bytes: &[u8], now: Duration) {
        let Some(connection) = self.connections.get_mut(&id).filter(|it| it.state != State::Draining) else { return };
        connection.is_mute = false;
        // The reader steps outside while its bodies are handled, since any of them may end the connection.
        let mut reader = std::mem::take(&mut connection.reader);
        reader.push(bytes);
        while let Some(connection) = self.connections.get_mut(&id) {
            let state = connection.state;
            let (sealed, next) =
                (connection.cipher().is_some(), reader.next(connection.is_open(), connection.cipher()));
            // With keys only a whole frame counts, or heartbeats would feed a forged length for many minutes.
            if connection.is_open() && (!sealed || matches!(next, Ok(Some(_)))) {
                connection.heard_at = now;
            }
            let handled = match (state, next) {
                (State::Draining, _) => return,
                (_, Ok(None)) => {
                    connection.reader = reader;
                    return;
                }
                (State::Open(peer), Err(fault)) if fault.arose_on_the_way() => {
                    return self.reject_damage(id, peer, &fault, now);
                }
                (_, Err(fault)) => Err(fault),
                (State::Greeting, Ok(Some(body))) => self.read_greeting(id, body, now),
                (State::Open(peer), Ok(Some(body))) => self.read_frame(peer, body, now),
            };
            match (handled, state) {
                (Ok(()), _) => {}
                (Err(fault), State::Open(peer)) => self.reject_frame(id, peer, &fault),
                (Err(fault), _) => self.reject_greeting(id, &fault, now),
            }
        }
    }

    fn read_frame(&mut self, peer: usize, body: &[u8], now: Duration) -> std::result::Result<(), Fault> {
        let link = &mut self.links[peer];
        let acknowledged = link.stream.acknowledged();
        let failure = link.stream.read(body)?;
        if link.stream.acknowledged() > acknowledged {
            link.progress_at = now;
        }
        match failure {
            // Only a node's own links can tell it to start a new attempt.
            Some(Failure { cause: Cause::NewAttempt, .. }) => return Err(Fault::Malformed("its cause is never sent")),
            Some(failure) => {
                let workers: Vec<String> = self.settings.workers.iter().map(|worker| worker.name.clone()).collect();
                let message = format!("{} stopped: {}", link.name, failure.describe(link.node, &workers));
                self.fail(Error::relayed(failure, message));
            }
            None => {}
        }
        Ok(())
    }

    /// The frame is sent again on a new connection. If that never helps, the run ends.
    fn reject_damage(&mut self, id: ConnectionId, peer: usize, fault: &Fault, now: Duration) {
        match self.links[peer].count_damage() {
            Ok(()) => self.handle_loss(id, &format!("refused {fault}"), now),
            Err(error) => self.end_link(id, peer, error),
        }
    }

    /// The peer's own fault on an open connection would only come again after a redial, so it ends the link.
    fn reject_frame(&mut self, id: ConnectionId, peer: usize, fault: &Fault) {
        let Link { node, name, .. } = &self.links[peer];
        self.end_link(id, peer, Error::new(Cause::BrokeProtocol(*node), format!("{name} sent {fault}")));
    }

    /// Tells the peer of the `error`, and takes nothing more from it.
    fn end_link(&mut self, id: ConnectionId, peer: usize, error: Error) {
        let (own, link) = (self.side.node(), &mut self.links[peer]);
        if let Some(connection) = self.connections.get_mut(&id) {
            link.stream.write_control(Control::Goodbye { failure: Some(error.failure(own)) }, &mut connection.writer);
            connection.state = State::Draining;
        }
        link.presence = Presence::Abandoned;
        self.fail(error);
    }

    /// The connection has ended, or could not be made.
    pub fn handle_loss(&mut self, id: ConnectionId, reason: &str, now: Duration) {
        let Some(connection) = self.discard(id) else { return };
        let truncation = connection.reader.truncation();
        let reason = truncation.map_or_else(|| reason.to_owned(), |fault| format!("{reason}, after {fault}"));
        match connection.state {
            State::Open(peer) => {
                let link = &mut self.links[peer];
                if !link.has_ended() && self.closing.is_none() && self.failure.is_none() {
                    link.losses.report(&link.name, &reason, self.settings.timeouts.patience, now);
                }
                link.lose(reason, now);
            }
            State::Greeting => self.lose_greeting(&connection, &reason, now),
            State::Draining => {}
        }
        self.side.back_off(now);
    }

    /// Acts on every deadline that has passed.
    pub fn handle_time(&mut self, now: Duration) {
        let timeouts = self.settings.timeouts;
        self.looked_at = now;
        self.give_orders();
        while let Some((&id, _)) = self.connections.iter().find(|(_, it)| now >= it.silent_at(&timeouts)) {
            self.handle_loss(id, &format!("no answer for {} s", timeouts.silence.as_secs_f64()), now);
        }
        for connection in self.connections.values_mut() {
            if let State::Open(peer) = connection.state
                && connection.heartbeat_at(&timeouts).is_some_and(|at| now >= at)
            {
                self.links[peer].stream.write_control(Control::Heartbeat, &mut connection.writer);
            }
        }
        for peer in 0..self.links.len() {
            self.links[peer].notice(now);
            let link = &self.links[peer];
            let absent = link.absent_at(&timeouts).is_some_and(|at| now >= at);
            if !absent && self.leave_at(link).is_none_or(|at| now < at) {
                continue;
            }
            if self.closing.is_none() {
                self.fail(link.absence(&timeouts));
            } else if link.stream.holds_packets() && self.closing.is_some_and(|closing| !closing.failed) {
                tracing::warn!("leaving, though {} has not acknowledged its last packets", link.name);
            }
            self.abandon(peer);
        }
        if self.dial_at().is_some_and(|at| now >= at) {
            self.dial(now);
        }
    }

    /// When `handle_time` next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        let timeouts = &self.settings.timeouts;
        let connections =
            self.connections.values().flat_map(|it| [Some(it.silent_at(timeouts)), it.heartbeat_at(timeouts)]);
        let links =
            self.links.iter().flat_map(|link| [link.absent_at(timeouts), link.notice_at(), self.leave_at(link)]);
        // Nothing tells the endpoint that its order has changed, so it looks each second while a worker waits for that.
        let is_asked = self.connections.values().any(|it| it.known_orders.is_some());
        let look_at = is_asked.then(|| self.looked_at + Duration::from_secs(1));
        connections.chain(links).chain([self.dial_at(), look_at]).flatten().min()
    }

    /// Keeps the first failure and passes it on at once, so the other peers need not wait for this node to notice.
    fn fail(&mut self, error: Error) {
        let error = self.failure.get_or_insert(error);
        if error.cause() == Cause::NewAttempt {
            return;
        }
        for link in &mut self.links {
            link.end_wait();
            link.stream.queue_goodbye(Some(error.failure(self.side.node())));
        }
    }

    fn abandon(&mut self, peer: usize) {
        if let Some(id) = self.links[peer].connection() {
            self.discard(id);
        }
        self.links[peer].presence = Presence::Abandoned;
    }

    fn add(&mut self, connection: Connection) -> ConnectionId {
        self.last_id += 1;
        self.connections.insert(self.last_id, connection);
        self.last_id
    }

    fn discard(&mut self, id: ConnectionId) -> Option<Connection> {
        self.connections.remove(&id).inspect(|_| self.actions.push_back(Action::Close(id)))
    }
}
