//! What the lead and a follower say to each other, by way of the coordinator.

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use bincode::{Decode, Encode};
use link::tunnel::{Opening, Tunnel};
use table::Workers;

use super::channels::Channels;
use super::crew::members;
use super::encoding::{Bulk, decode, encode};
use super::session::Control;
use super::{Message, conversation, kind};

const COORDINATOR: NodeId = NodeId::COORDINATOR;
const MEETING: &str = "open a tunnel between two workers";

/// A message that is sealed for the other end of a tunnel. The order of the protocol says which tunnel that is.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Relayed(pub(crate) Bulk<u8>);

impl Message for Relayed {
    const PREFIX: &[u8] = &[kind::PROTECTED, conversation::RELAYED];
}

impl Channels<'_> {
    /// Opens a tunnel between the lead and each of some `followers`. Those workers call it, and so does the coordinator.
    pub(crate) async fn open_tunnels(&mut self, followers: Workers) -> Result<()> {
        let (own, lead) = (self.own(), self.crew.lead);
        let followers = members(followers & self.crew.followers);
        if own.is_coordinator() {
            let there = followers.clone().map(|follower| [lead, follower]);
            for [from, to] in there.chain(followers.map(|follower| [follower, lead])) {
                let message = self.receive_handshake(from).await?;
                self.send(to, &Control::Tunnel(Bulk(message)))?;
            }
        } else if own == lead {
            let mut openings = Vec::new();
            for follower in followers {
                let (opening, first) = Opening::new(&self.credentials(), [lead, follower]);
                self.send(COORDINATOR, &Control::Tunnel(Bulk(first)))?;
                openings.push((follower, opening));
            }
            for (follower, opening) in openings {
                let tunnel = opening.finish(&self.receive_handshake(COORDINATOR).await?);
                let tunnel = tunnel.ok_or_else(|| self.unproven(follower))?;
                self.tunnels.insert(follower, tunnel);
            }
        } else if followers.clone().any(|follower| follower == own) {
            let first = self.receive_handshake(COORDINATOR).await?;
            let accepted = Tunnel::accept(&self.credentials(), [lead, own], &first)?;
            let (tunnel, answer) = accepted.ok_or_else(|| self.unproven(lead))?;
            self.tunnels.insert(lead, tunnel);
            self.send(COORDINATOR, &Control::Tunnel(Bulk(answer)))?;
        }
        Ok(())
    }

    async fn receive_handshake(&mut self, peer: NodeId) -> Result<Vec<u8>> {
        match self.receive(peer, MEETING).await? {
            Control::Tunnel(Bulk(message)) => Ok(message),
            _ => Err(self.unexpected(peer, "the handshake of a tunnel")),
        }
    }

    fn unproven(&self, worker: NodeId) -> Error {
        let name = self.name(worker);
        let problem = format!(
            "the handshake that came from {name} does not fit this node's job. Check that both copies list the same `key` for \
             each of the two. If they do, the coordinator has changed it"
        );
        Error::new(Cause::Misconfigured, problem)
    }

    fn tunnel(&mut self, worker: NodeId) -> Result<&mut Tunnel> {
        if !self.tunnels.contains_key(&worker) {
            return Err(self.unexpected(COORDINATOR, "a tunnel to each worker that takes part"));
        }
        Ok(self.tunnels.get_mut(&worker).expect("it is there"))
    }

    /// Whether messages for a `node` go through a tunnel.
    pub(super) fn is_far(&self, node: NodeId) -> bool {
        !self.own().is_coordinator() && !node.is_coordinator()
    }

    pub(super) fn send_far(&mut self, worker: NodeId, message: &impl Message) -> Result<()> {
        let mut bytes = Vec::new();
        encode(message, &mut bytes);
        let sealed = self.tunnel(worker)?.seal(&bytes);
        self.send(COORDINATOR, &Relayed(Bulk(sealed)))
    }

    pub(super) async fn receive_far<M: Message>(&mut self, worker: NodeId) -> Result<M> {
        let Relayed(Bulk(sealed)) = self.receive(COORDINATOR, "pass on another worker's message").await?;
        let message = self.tunnel(worker)?.open(&sealed).and_then(|bytes| decode(&bytes).ok());
        let changed = || self.blame(COORDINATOR, format!("has changed a message from {}", self.name(worker)));
        message.map(|(message, _)| message).ok_or_else(changed)
    }

    /// At the coordinator.
    pub(super) async fn pass_on(&mut self, from: NodeId, to: NodeId) -> Result<()> {
        let message: Relayed = self.receive(from, "send its message for the lead").await?;
        self.send(to, &message)
    }

    /// At the lead and at a follower: the next words of a secret stream that this node and the `other` draw alike.
    pub(crate) fn masks(&mut self, other: NodeId, count: usize) -> Result<Vec<u64>> {
        let mut words = vec![0; count];
        self.tunnel(other)?.fill(bytemuck::cast_slice_mut(&mut words));
        Ok(words)
    }
}
