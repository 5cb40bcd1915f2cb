//! A transport inside one thread, which runs the nodes' own code without sockets.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use base::cause::Failure;
use base::error::{Error, Result};
use base::node::NodeId;
use base::random::Stream;

use super::transport::Transport;

#[derive(Default)]
struct Network {
    /// By worker: the packets on their way to it, and from it.
    queues: Vec<[VecDeque<Vec<u8>>; 2]>,
    failure: Option<Failure>,
    /// Counts sends and receipts, to tell waiting from deadlock.
    moves: u64,
}

pub struct Memory {
    network: Rc<RefCell<Network>>,
    /// None at the coordinator.
    worker: Option<usize>,
}

impl Transport for Memory {
    fn send(&mut self, peer: usize, packet: Vec<u8>) -> Result<()> {
        let mut network = self.network.borrow_mut();
        network.moves += 1;
        network.queues[self.worker.unwrap_or(peer)][usize::from(self.worker.is_some())].push_back(packet);
        Ok(())
    }

    fn poll_receive(&mut self, _: &mut Context<'_>, peer: usize, _: &'static str) -> Poll<Result<Vec<u8>>> {
        let mut network = self.network.borrow_mut();
        if let Some(packet) =
            network.queues[self.worker.unwrap_or(peer)][usize::from(self.worker.is_none())].pop_front()
        {
            network.moves += 1;
            return Poll::Ready(Ok(packet));
        }
        network.failure.map_or(Poll::Pending, |failure| Poll::Ready(Err(Error::relayed(failure, "a peer stopped"))))
    }

    fn poll_close(&mut self, _: &mut Context<'_>, failure: Option<Failure>) -> Poll<()> {
        let mut network = self.network.borrow_mut();
        network.failure = network.failure.or(failure);
        Poll::Ready(())
    }
}

pub type Task<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// Runs a coordinator and its workers to their end, or to the first error. `arrival` seeds the order in
/// which they take turns, and so the order in which packets arrive.
pub fn run<'a, T>(
    workers: usize,
    arrival: u64,
    mut start: impl FnMut(NodeId, Memory) -> Task<'a, T>,
) -> Result<Vec<T>> {
    let network = Rc::new(RefCell::new(Network { queues: vec![Default::default(); workers], ..Network::default() }));
    let end = |node: NodeId| Memory { network: network.clone(), worker: node.place() };
    let mut running: Vec<_> = NodeId::all(workers).map(|node| (node, start(node, end(node)))).collect();
    let mut results: Vec<Option<T>> = (0..=workers).map(|_| None).collect();
    let mut turns = Stream::new(arrival, "arrival");
    while !running.is_empty() {
        let before = (network.borrow().moves, running.len());
        turns.shuffle(&mut running);
        for (node, task) in &mut running {
            if let Poll::Ready(result) = task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                results[*node] = Some(result?);
            }
        }
        running.retain(|(node, _)| results[*node].is_none());
        if before == (network.borrow().moves, running.len()) {
            return Err(Error::failed("deadlock: every node is waiting for another"));
        }
    }
    Ok(results.into_iter().flatten().collect())
}

/// The transport of a node that works alone.
pub struct Nobody;

impl Transport for Nobody {
    fn send(&mut self, _: usize, _: Vec<u8>) -> Result<()> {
        unreachable!("there is no peer")
    }

    fn poll_receive(&mut self, _: &mut Context<'_>, _: usize, _: &'static str) -> Poll<Result<Vec<u8>>> {
        unreachable!("there is no peer")
    }

    fn poll_close(&mut self, _: &mut Context<'_>, _: Option<Failure>) -> Poll<()> {
        Poll::Ready(())
    }
}
