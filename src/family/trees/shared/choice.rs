//! Choosing each node's split on shares, and revealing just what each party needs of it.

use crate::family::trees::protection::Chosen;
use std::collections::BTreeMap;
use std::iter::once;
use std::ops::Range;

use base::error::Result;
use mpc::{Cost, Session, Shares, To, Tournament};

use super::keys::{Contest, Keys};
use super::names::{Name, Names, Pads};
use crate::family::protection::BATCH_VALUES;
use crate::family::trees::split::Totals;
use crate::protocol::shares::Purpose;

/// The most candidates in one batch.
pub(super) const BATCH_CANDIDATES: usize = BATCH_VALUES / 32;

/// Some candidates in the tournament: their keys, their two names, and the G and the H that they send left.
type Entries = [Shares; 5];

pub(super) struct Chooser {
    pub(super) keys: Keys,
    names: Names,
    /// By the number of nodes that they are planned for.
    tournaments: BTreeMap<usize, Tournament>,
}

/// How a node was split.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) chosen: Chosen,
    /// At the coordinator, for a follower's split: its padded place.
    pub(super) place: u32,
}

/// Cuts a level's nodes into batches.
fn batches(contests: &[Contest<'_>]) -> Vec<Range<usize>> {
    let mut all: Vec<Range<usize>> = Vec::new();
    let mut candidates = 0;
    for (place, contest) in contests.iter().enumerate() {
        candidates += contest.candidates.len();
        match all.last_mut().filter(|_| candidates <= BATCH_CANDIDATES) {
            Some(batch) => batch.end += 1,
            None => {
                all.push(place..place + 1);
                candidates = contest.candidates.len();
            }
        }
    }
    all
}

impl Chooser {
    pub(super) fn new(keys: Keys, names: Names) -> Self {
        Self { keys, names, tournaments: BTreeMap::new() }
    }

    fn tournament(&mut self, nodes: usize) -> &mut Tournament {
        let widest = self.keys.width().max(self.names.width()).max(self.keys.widths.difference);
        let entry_bits = widest * (size_of::<Entries>() / size_of::<Shares>()) as u32;
        self.tournaments.entry(nodes).or_insert_with(|| Tournament::new(nodes, self.keys.width(), entry_bits))
    }

    /// The winning entry of each of some nodes.
    async fn winners(
        &mut self,
        session: &mut Session<'_>,
        contests: &[Contest<'_>],
        pads: &[Pads],
        nodes: usize,
    ) -> Result<Entries> {
        let lengths = || contests.iter().map(|contest| contest.candidates.len());
        let lanes = self.keys.of(session, contests, nodes * lengths().sum::<usize>() / contests.len()).await?;

        // Each node's list starts with no split, whose key beats every candidate that is not allowed, and no other.
        let entries = contests.iter().flat_map(|contest| once(None).chain(contest.candidates.iter().map(Some)));
        let mut numbers = 0..;
        let places = Vec::from_iter(entries.map(|entry| entry.and_then(|_| numbers.next())));
        let [mut keys, g, h] = lanes.map(|lane| lane.sums(places.iter().copied()));
        keys += &session.public(places.iter().map(|at| at.map_or(self.keys.span, |_| 0)), self.keys.width());
        let [first, second] = self.names.shares(session.side(), contests, pads);
        let lengths = lengths().map(|length| length + 1).collect();
        session.argmax(self.tournament(nodes), [keys, first, second, g, h], lengths).await
    }

    /// Splits each node of a level that has rows. The lead learns only the splits, and has the followers' `pads` for each node.
    ///
    /// Circuits are chosen for a full level of one score's trees, which has so
    /// many `nodes`. So more classes take no more exchanges.
    pub(super) async fn choose(
        &mut self,
        session: &mut Session<'_>,
        contests: &[Contest<'_>],
        pads: &[Pads],
        nodes: usize,
    ) -> Result<Vec<Outcome>> {
        let mut winners = Vec::new();
        for batch in batches(contests) {
            winners.push(self.winners(session, &contests[batch.clone()], &pads[batch], nodes).await?);
        }
        let [_, first, second, g, h] =
            std::array::from_fn(|lane| Shares::concat(winners.iter().map(|it| it[lane].clone())));

        // No split has the totals zero, so all can be revealed before it is known which nodes split.
        let names = session.begin_reveal(Purpose::Split, To::Each([&first, &second]))?;
        let g = session.begin_reveal(Purpose::ChildTotals, To::First(&g))?;
        let h = session.begin_reveal(Purpose::ChildTotals, To::First(&h))?;
        let names = session.end_reveal(names).await?.unsigned();
        let [g, h] = [session.end_reveal(g).await?.signed(), session.end_reveal(h).await?.signed()];
        session.confirm(names.iter().map(|&name| self.names.owner_of(name)).collect())?;
        let outcome = |(at, name): (usize, u64)| {
            let Name { split, is_monotone, place } = self.names.read(name, session.side(), &contests[at])?;
            let left = g.get(at).zip(h.get(at)).map(|(&g, &h)| Totals { g, h }).unwrap_or_default();
            Some(Outcome { chosen: Chosen { split, left, is_monotone }, place })
        };
        let outcomes: Option<Vec<Outcome>> = names.into_iter().enumerate().map(outcome).collect();
        outcomes.ok_or_else(|| session.blame("a share was wrong, and names a split that there is not"))
    }

    /// For one node with so many `candidates`, in a full level of so many `nodes`.
    pub(super) fn cost(&mut self, candidates: usize, nodes: usize) -> Cost {
        self.keys.cost(nodes * candidates).lanes(candidates as f64) + self.tournament(nodes).cost(candidates + 1)
    }
}
