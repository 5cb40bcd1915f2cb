//! Typed messages over a transport.
//!
//! Messages wait in an outbox until their sender has to wait itself. So a backward request, an update and the next
//! forward request leave as one packet, and a training step costs one round trip.

use super::crew::Crew;
use link::tunnel::{Credentials, Tunnel};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::future::poll_fn;
use table::Workers;

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use link::memory::Nobody;
use link::transport::{IDLE, Transport};
use mpc::Malformed;

use super::account::LinkAccount;
use super::encoding::{decode, encode};
use super::serving::{Notice, Notices};
use super::traffic::{Traffic, Turn};
use super::{Message, kind};

/// An outbox this full is sent without waiting for more.
const FLUSH_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Peer {
    outbox: Vec<u8>,
    inbox: Vec<u8>,
    read: usize,
    account: LinkAccount,
    notices: Notices,
}

/// A node's conversations with its peers: the workers at the coordinator, and the coordinator at a worker.
pub(crate) struct Channels<'a> {
    transport: &'a mut dyn Transport,
    own: NodeId,
    pub(crate) context: RunContext,
    /// The workers' names.
    workers: Vec<String>,
    /// In the transport's order.
    peers: Vec<Peer>,
    /// The latest turn that was read.
    turn: u32,
    pub(crate) traffic: Traffic,
    pub(crate) crew: Crew,
    /// At the lead and at a follower, by the worker at the other end.
    pub(super) tunnels: BTreeMap<NodeId, Tunnel>,
    /// At a coordinator that serves: the workers that it does without for now.
    pub(crate) away: Workers,
    protected: Option<(&'static str, u64)>,
    /// At a coordinator that serves: its workers' notices are set aside as they come.
    pub(crate) takes_notices: bool,
}

/// A peer's number in the transport.
fn link(peer: NodeId) -> usize {
    peer.place().unwrap_or(0)
}

/// Control messages depend on when checkpoints fall, so traffic leaves them out.
fn counted_bytes(message: &[u8]) -> u64 {
    if message[0] == kind::CONTROL { 0 } else { message.len() as u64 }
}

impl<'a> Channels<'a> {
    /// The channels of node `own`, in a run whose workers have these names.
    pub(crate) fn new(transport: &'a mut dyn Transport, own: NodeId, workers: &[String], context: &RunContext) -> Self {
        let count = if own.is_coordinator() { workers.len() } else { 1 };
        let peers = (0..count).map(|_| Peer::default()).collect();
        Self {
            transport,
            own,
            context: context.clone(),
            workers: workers.to_vec(),
            peers,
            turn: 0,
            traffic: Traffic::default(),
            crew: Crew::default(),
            tunnels: BTreeMap::new(),
            away: 0,
            protected: None,
            takes_notices: false,
        }
    }

    /// Those of a coordinator without workers.
    pub(crate) fn alone(context: &RunContext) -> Self {
        // `Nobody` has no size, so nothing is allocated or lost.
        Self::new(Box::leak(Box::new(Nobody)), NodeId::COORDINATOR, &[], context)
    }

    pub(crate) fn own(&self) -> NodeId {
        self.own
    }

    pub(crate) fn peers(&self) -> impl ExactSizeIterator<Item = NodeId> + Clone + use<> {
        let first = usize::from(self.own.is_coordinator());
        (first..first + self.peers.len()).map(NodeId::at)
    }

    /// The peers that are not away.
    pub(crate) fn present(&self) -> impl Iterator<Item = NodeId> + Clone + use<> {
        let away = self.away;
        self.peers().filter(move |peer| away & peer.bit() == 0)
    }

    pub(crate) fn is_away(&self, worker: NodeId) -> bool {
        self.away & worker.bit() != 0
    }

    /// Whether this node is a worker that holds no shares.
    pub(crate) fn holds_no_shares(&self) -> bool {
        !self.own.is_coordinator() && self.own != self.crew.lead
    }

    /// For a run inside this one, once all that was sent here has left.
    pub(crate) fn lend_transport(&mut self) -> Result<&mut dyn Transport> {
        self.flush().map(|()| &mut *self.transport as &mut dyn Transport)
    }

    pub(super) fn credentials(&self) -> Credentials {
        self.transport.credentials()
    }

    /// Once the nodes have begun to send protected messages: the level, and the number of this attempt.
    pub(crate) fn protected(&self) -> Option<(&'static str, u64)> {
        self.protected
    }

    pub(crate) fn begin_protected(&mut self, level: &'static str, attempt: u64) {
        self.protected = Some((level, attempt));
    }

    pub(crate) fn worker_names(&self) -> &[String] {
        &self.workers
    }

    pub(crate) fn name(&self, node: NodeId) -> &str {
        node.place().map_or("coordinator", |place| &self.workers[place])
    }

    pub(crate) fn account(&mut self, peer: NodeId) -> &mut LinkAccount {
        &mut self.peers[link(peer)].account
    }

    pub(crate) fn send<M: Message>(&mut self, peer: NodeId, message: &M) -> Result<()> {
        let Peer { outbox, account, .. } = &mut self.peers[link(peer)];
        if outbox.is_empty() {
            encode(&Turn(self.turn.wrapping_add(self.own.is_coordinator().into())), outbox);
        }
        let start = outbox.len();
        encode(message, outbox);
        message.count(account);
        account.enter(&outbox[start..], peer.is_coordinator());
        self.traffic.bytes += counted_bytes(&outbox[start..]);
        if outbox.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Sends the same message to every peer that is not away.
    pub(crate) fn broadcast(&mut self, message: &impl Message) -> Result<()> {
        self.present().try_for_each(|peer| self.send(peer, message))
    }

    /// The same for those among some `workers`.
    pub(crate) fn tell(&mut self, workers: Workers, message: &impl Message) -> Result<()> {
        self.present().filter(|peer| workers & peer.bit() != 0).try_for_each(|peer| self.send(peer, message))
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        for (number, peer) in self.peers.iter_mut().enumerate().filter(|(_, peer)| !peer.outbox.is_empty()) {
            let next = Vec::with_capacity(peer.outbox.len().min(FLUSH_BYTES));
            self.transport.send(number, std::mem::replace(&mut peer.outbox, next))?;
        }
        Ok(())
    }

    /// Waits for the peer's next message and says whether it is an `M`. `why` completes "waiting for PEER to ...".
    pub(crate) async fn next_is<M: Message>(&mut self, peer: NodeId, why: &'static str) -> Result<bool> {
        self.await_message(peer, why).await?;
        while self.set_notice_aside(peer)? {
            self.await_message(peer, why).await?;
        }
        Ok(self.unread(peer).starts_with(M::PREFIX))
    }

    /// Whether the peer's last packet has been read to its end.
    pub(crate) fn has_read_all(&self, peer: NodeId) -> bool {
        self.unread(peer).is_empty()
    }

    fn unread(&self, peer: NodeId) -> &[u8] {
        let Peer { inbox, read, .. } = &self.peers[link(peer)];
        &inbox[*read..]
    }

    async fn await_message(&mut self, peer: NodeId, why: &'static str) -> Result<()> {
        let number = link(peer);
        while self.unread(peer).is_empty() {
            self.flush()?;
            self.peers[number].inbox = poll_fn(|context| self.transport.poll_receive(context, number, why)).await?;
            self.read_turn(number);
        }
        Ok(())
    }

    /// Starts on a new packet.
    fn read_turn(&mut self, number: usize) {
        let Peer { inbox, read, .. } = &mut self.peers[number];
        let (Turn(turn), length) = decode(inbox).unwrap_or((Turn(self.turn), 0));
        *read = length;
        if turn.wrapping_sub(self.turn).cast_signed() > 0 {
            self.turn = turn;
            self.traffic.round_trips += 1;
        }
    }

    pub(crate) async fn receive<M: Message>(&mut self, peer: NodeId, why: &'static str) -> Result<M> {
        self.next_is::<M>(peer, why).await?;
        self.read(peer)
    }

    pub(super) fn read<M: Message>(&mut self, peer: NodeId) -> Result<M> {
        let Peer { inbox, read, account, .. } = &mut self.peers[link(peer)];
        let (message, length) = match decode::<M>(&inbox[*read..]) {
            Ok(decoded) => decoded,
            Err(problem) => return Err(self.blame(peer, format!("sent a malformed message: {problem}"))),
        };
        message.count(account);
        account.enter(&inbox[*read..][..length], !peer.is_coordinator());
        self.traffic.bytes += counted_bytes(&inbox[*read..][..length]);
        *read += length;
        Ok(message)
    }

    /// The error for a peer that broke the protocol. `what` completes "PEER ...".
    pub(crate) fn blame(&self, peer: NodeId, what: impl Display) -> Error {
        Error::new(Cause::BrokeProtocol(peer), format!("{} {what}", self.name(peer)))
    }

    /// Blames a peer for bytes that a cryptographic step refused.
    pub(crate) fn blaming(&self, peer: NodeId) -> impl Fn(Malformed) -> Error {
        move |Malformed(what)| self.blame(peer, format!("broke the protocol: it sent {what}"))
    }

    /// The error for a well-formed message that is not the one due.
    pub(crate) fn unexpected(&self, peer: NodeId, due: &str) -> Error {
        self.blame(peer, format!("broke the protocol: expected {due}"))
    }
}

/// A serving coordinator's side.
impl Channels<'_> {
    pub(crate) fn notices(&mut self, worker: NodeId) -> &mut Notices {
        &mut self.peers[link(worker)].notices
    }

    /// Says whether the next message was a notice.
    fn set_notice_aside(&mut self, worker: NodeId) -> Result<bool> {
        let is_notice = self.takes_notices && self.unread(worker).starts_with(Notice::PREFIX);
        if is_notice {
            let notice = self.read(worker)?;
            self.notices(worker).take_in(notice);
        }
        Ok(is_notice)
    }

    /// Waits for one more notice, when nothing else is due.
    pub(crate) async fn await_notice(&mut self, worker: NodeId, why: &'static str) -> Result<()> {
        self.await_message(worker, why).await?;
        if self.set_notice_aside(worker)? { Ok(()) } else { Err(self.unexpected(worker, "a notice")) }
    }

    /// Takes in those that have arrived, and fails if a link has.
    pub(crate) async fn take_in_notices(&mut self) -> Result<()> {
        for worker in self.peers() {
            let why = if self.notices(worker).models.is_some() { IDLE } else { "name its models" };
            if self.unread(worker).is_empty()
                && let Some(packet) = self.transport.try_receive(link(worker), why)?
            {
                self.peers[link(worker)].inbox = packet;
                self.read_turn(link(worker));
            }
            while !self.unread(worker).is_empty() {
                self.await_notice(worker, IDLE).await?;
            }
        }
        Ok(())
    }
}
