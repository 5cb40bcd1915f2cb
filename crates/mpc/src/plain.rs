//! The plain twin of a [`Session`], in which an algorithm on shares is tested with no cryptography.
//!
//! The parties show each other their inputs, and each step is written as its definition. A result keeps no bit above
//! its width. The twin runs only between two parties in one thread, so it can never be given a real channel.

use crate::noisy::NoisyShares;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use base::error::{Error, Result};
use base::node::NodeId;

use crate::channel::{Channel, Link, Message};
use crate::circuit::Circuit;
use crate::engine::{Engine, Lookup, Selection};
use crate::random::Keystream;
use crate::rlwe::Scale;
use crate::session::{Multiplier, Session, SessionState};
use crate::shares::{Shares, Side, low_bits};

/// Does some `work` at both parties of a plain session, and gives what each returns. Panics if either fails.
pub fn run<T>(work: impl AsyncFn(&mut Session<'_>) -> Result<T>) -> [T; 2] {
    both_parties(async |channel, peer, side| work(&mut start(peer, side).on(channel)).await)
}

/// This party's shares of some values that both know. Half are the extremes, where carries go wrong.
pub fn split(session: &Session<'_>, values: &[i64], width: u32) -> Shares {
    let draws = Keystream::new(&[0; 32]).words(values.len());
    let share = |(&value, draw): (&i64, u64)| {
        let second = [0, -1, value].get(draw as usize % 6).copied().unwrap_or(draw.swap_bytes() as i64);
        if session.side() == Side::Second { second } else { value.wrapping_sub(second) }
    };
    Shares::own(values.iter().zip(draws).map(share), width)
}

/// The same as a product gives them, with noise up to its limit.
pub fn split_noisy(session: &Session<'_>, values: &[i64], scale: Scale) -> NoisyShares {
    let most = scale.offset() as i64;
    let noisy = values.iter().zip([0, -most, most - 1, -1, 1].into_iter().cycle());
    let noisy = Vec::from_iter(noisy.map(|(&value, noise)| (scale.raise(value as u64) as i64).wrapping_add(noise)));
    NoisyShares::new(split(session, &noisy, u64::BITS).words, scale)
}

pub(crate) fn start(peer: NodeId, side: Side) -> SessionState {
    SessionState::new(peer, side, Box::new(Plain(side)), Multiplier::Clear)
}

/// Runs each party in turn until it waits. A party is given its channel, its peer and its side.
pub(crate) fn both_parties<T>(party: impl AsyncFn(&mut dyn Channel, NodeId, Side) -> Result<T>) -> [T; 2] {
    let queues = RefCell::default();
    let run = async |side: Side| party(&mut Queues(&queues), NodeId::at(side.other() as usize), side).await;
    let mut parties = Side::BOTH.map(|side| Box::pin(run(side)));
    let mut results = [None, None];
    while results.iter().any(Option::is_none) {
        for (party, result) in parties.iter_mut().zip(&mut results).filter(|(_, result)| result.is_none()) {
            if let Poll::Ready(ended) = party.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                *result = Some(ended.expect("both parties are honest"));
            }
        }
    }
    assert!(queues.borrow().iter().all(VecDeque::is_empty), "every message was read");
    results.map(|result| result.expect("both have ended"))
}

/// By the party that is to read them.
struct Queues<'a>(&'a RefCell<[VecDeque<Message>; 2]>);

#[async_trait(?Send)]
impl Channel for Queues<'_> {
    fn send(&mut self, peer: NodeId, message: Message) -> Result<()> {
        self.0.borrow_mut()[peer.index()].push_back(message);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    async fn receive(&mut self, peer: NodeId, _: &'static str) -> Result<Message> {
        let mut waits = 0..100;
        poll_fn(|_| {
            waits.next().expect("both parties wait");
            self.0.borrow_mut()[1 - peer.index()].pop_front().map(Ok).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    async fn relay(&mut self, _: NodeId, _: NodeId) -> Result<()> {
        unreachable!("there is no third party")
    }

    fn masks(&mut self, _: NodeId, _: usize) -> Result<Vec<u64>> {
        unreachable!("there is no third party")
    }

    fn blame(&self, _: NodeId, how: &str) -> Error {
        Error::failed(how)
    }
}

struct Plain(Side);

impl Plain {
    /// By side: the words that each party shows.
    async fn show(&self, link: &mut Link<'_>, own: Vec<u64>) -> Result<[Vec<u64>; 2]> {
        link.send_now(Message::Plain(own.clone()))?;
        let Message::Plain(theirs) = link.receive("show its inputs").await? else {
            return Err(link.unexpected("the next step on shares"));
        };
        Ok(if self.0 == Side::First { [own, theirs] } else { [theirs, own] })
    }
}

#[async_trait(?Send)]
impl Engine for Plain {
    async fn multiplex(&mut self, link: &mut Link<'_>, selections: &[Selection<'_>]) -> Result<Vec<Vec<u64>>> {
        let mut products = Vec::new();
        for Selection { chooser, choices, words, lanes, width, .. } in selections {
            let choices = &self.show(link, choices.iter().map(|&bit| bit.into()).collect()).await?[*chooser as usize];
            assert_eq!(choices.len() * lanes, words.len(), "the chooser has a bit for each");
            products.push((0..words.len()).map(|at| (choices[at / lanes] * words[at]) & low_bits(*width)).collect());
        }
        Ok(products)
    }

    async fn lookup(
        &mut self,
        link: &mut Link<'_>,
        &Lookup { indices, width, table }: &Lookup<'_>,
    ) -> Result<Vec<u64>> {
        let [a, b] = self.show(link, indices.words.clone()).await?;
        let entry = |row: usize| {
            let mut entries = vec![0; 1 << indices.width];
            table(row, &mut entries);
            entries[((a[row] ^ b[row]) & low_bits(indices.width)) as usize]
        };
        let share = |row| if self.0 == Side::First { u64::from(entry(row)) & low_bits(width) } else { 0 };
        Ok((0..a.len()).map(share).collect())
    }

    async fn evaluate(&mut self, link: &mut Link<'_>, circuit: &Circuit, inputs: &[Shares]) -> Result<Vec<u64>> {
        let lanes = inputs[0].count();
        let all = self.show(link, inputs.iter().flat_map(|input| input.words.clone()).collect()).await?.concat();
        let share =
            |lane| if self.0 == Side::First { circuit.outputs_of(all[lane..].iter().step_by(lanes)) } else { 0 };
        Ok((0..lanes).map(share).collect())
    }
}
