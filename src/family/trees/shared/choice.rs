//! Choosing each node's split on shares, and revealing just what each party needs of it.

use crate::family::trees::protection::Chosen;
use std::collections::BTreeMap;
use std::iter::once;
use std::ops::Range;

use base::error::Result;
use mpc::{Cost, Session, Shares, Side, To, Tournament};

use super::keys::{Contest, Keys, SharedCandidate};
use crate::family::protection::{BATCH_VALUES, COORDINATOR_SIDE};
use crate::family::trees::forest::Split;
use crate::family::trees::split::Totals;
use crate::protocol::shares::Purpose;

/// The most candidates in one batch.
pub(super) const BATCH_CANDIDATES: usize = BATCH_VALUES / 32;
/// A candidate has a name for each party. That ends in so many bits for its owner: 1 or 2, or 0 for no split.
const OWNER_BITS: u32 = 2;
/// Above those, the coordinator's has a bit for whether `monotone` binds it. Then the owner's has its place.
const PLACE_SHIFT: u32 = OWNER_BITS + 1;
/// Some candidates in the tournament: their keys, their two names, and the G and the H that they send left.
type Entries = [Shares; 5];

pub(super) struct Chooser {
    pub(super) keys: Keys,
    name_bits: u32,
    /// By the number of nodes that they are planned for.
    tournaments: BTreeMap<usize, Tournament>,
}

fn name(place: usize, candidate: &SharedCandidate, reader: Side) -> i64 {
    let place = if reader == candidate.side { place as i64 } else { 0 };
    let is_monotone = reader == COORDINATOR_SIDE && candidate.direction != 0;
    place << PLACE_SHIFT | i64::from(is_monotone) << OWNER_BITS | (candidate.side as i64 + 1)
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
    /// No node has more than so many `candidates`.
    pub(super) fn new(keys: Keys, candidates: usize) -> Self {
        Self { keys, name_bits: candidates.ilog2() + 1 + PLACE_SHIFT, tournaments: BTreeMap::new() }
    }

    fn tournament(&mut self, nodes: usize) -> &mut Tournament {
        let widest = self.keys.width().max(self.name_bits).max(self.keys.widths.difference);
        let entry_bits = widest * (size_of::<Entries>() / size_of::<Shares>()) as u32;
        self.tournaments.entry(nodes).or_insert_with(|| Tournament::new(nodes, self.keys.width(), entry_bits))
    }

    /// The winning entry of each of some nodes.
    async fn winners(&mut self, session: &mut Session<'_>, contests: &[Contest<'_>], nodes: usize) -> Result<Entries> {
        let lengths = || contests.iter().map(|contest| contest.candidates.len());
        let lanes = self.keys.of(session, contests, nodes * lengths().sum::<usize>() / contests.len()).await?;

        // Each node's list starts with no split, whose key beats every candidate that is not allowed, and no other.
        let entries =
            || contests.iter().flat_map(|contest| once(None).chain(contest.candidates.iter().enumerate().map(Some)));
        let mut numbers = 0..;
        let places = Vec::from_iter(entries().map(|entry| entry.and_then(|_| numbers.next())));
        let [mut keys, g, h] = lanes.map(|lane| lane.sums(places.iter().copied()));
        keys += &session.public(places.iter().map(|at| at.map_or(self.keys.span, |_| 0)), self.keys.width());
        let names = |reader| entries().map(move |entry| entry.map_or(0, |(place, it)| name(place, it, reader)));
        let [first, second] = Side::BOTH.map(|reader| session.public(names(reader), self.name_bits));
        let lengths = lengths().map(|length| length + 1).collect();
        session.argmax(self.tournament(nodes), [keys, first, second, g, h], lengths).await
    }

    /// Splits each node of a level that has rows. The worker learns only the splits.
    ///
    /// Circuits are chosen for a full level of one score's trees, which has so
    /// many `nodes`. So more classes take no more exchanges.
    pub(super) async fn choose(
        &mut self,
        session: &mut Session<'_>,
        contests: &[Contest<'_>],
        nodes: usize,
    ) -> Result<Vec<Chosen>> {
        let mut winners = Vec::new();
        for batch in batches(contests) {
            winners.push(self.winners(session, &contests[batch], nodes).await?);
        }
        let [_, first, second, g, h] =
            std::array::from_fn(|lane| Shares::concat(winners.iter().map(|it| it[lane].clone())));

        // No split has the totals zero, so all can be revealed before it is known which nodes split.
        let names = session.begin_reveal(Purpose::Split, To::Each([&first, &second]))?;
        let g = session.begin_reveal(Purpose::ChildTotals, To::First(&g))?;
        let h = session.begin_reveal(Purpose::ChildTotals, To::First(&h))?;
        let names = session.end_reveal(names).await?.unsigned();
        let [g, h] = [session.end_reveal(g).await?.signed(), session.end_reveal(h).await?.signed()];
        session.confirm(names.iter().map(|name| name % (1 << OWNER_BITS)).collect())?;

        let outcome = |(at, name): (usize, u64)| {
            let split = match name % (1 << OWNER_BITS) {
                0 => Split::None,
                owner if owner == session.side().other() as u64 + 1 => Split::Of(session.peer()),
                owner => {
                    let candidate = contests[at].candidates.get((name >> PLACE_SHIFT) as usize)?;
                    (owner == candidate.side as u64 + 1).then_some(Split::Own(candidate.condition))?
                }
            };
            let left = g.get(at).zip(h.get(at)).map(|(&g, &h)| Totals { g, h }).unwrap_or_default();
            Some(Chosen { split, left, is_monotone: name >> OWNER_BITS & 1 == 1 })
        };
        let outcomes: Option<Vec<Chosen>> = names.into_iter().enumerate().map(outcome).collect();
        outcomes.ok_or_else(|| session.blame("a share was wrong, and names a split that there is not"))
    }

    /// For one node with so many `candidates`, in a full level of so many `nodes`.
    pub(super) fn cost(&mut self, candidates: usize, nodes: usize) -> Cost {
        self.keys.cost(nodes * candidates).lanes(candidates as f64) + self.tournament(nodes).cost(candidates + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::family::protection::WORKER_SIDE;
    use crate::protocol::trees::Condition;

    #[test]
    fn a_name_tells_the_place_to_the_owner_alone_and_the_direction_to_the_coordinator_alone() {
        let condition = Condition { column: 0, bin: 0, missing_left: false };
        let names = |side| Side::BOTH.map(|reader| name(5, &SharedCandidate { side, condition, direction: 1 }, reader));
        assert_eq!([COORDINATOR_SIDE, WORKER_SIDE].map(names), [[0b10_1101, 0b01], [0b110, 0b10_1010]]);
    }
}
