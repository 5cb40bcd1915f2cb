//! The names under which candidates go through the tournament. The winner's tell each party what it may know of a split.
//!
//! A name ends in its owner's number plus one, or 0 for no split. Above that, the coordinator's has a bit for whether `monotone`
//! binds the split. Then the owner's has its place among that owner's candidates. A follower has no name of its own, so the lead
//! puts that place into the coordinator's, plus a pad that only it and the follower know.

use std::iter::once;

use base::node::NodeId;
use mpc::{Shares, Side};

use super::keys::{Contest, SharedCandidate};
use crate::family::protection::COORDINATOR_SIDE;
use crate::family::trees::forest::Split;

/// At the lead, for one node of a tree: each party's pad, if it has one.
pub(super) type Pads = Vec<u64>;

#[derive(Clone, Copy)]
pub(super) struct Names {
    lead: NodeId,
    parties: usize,
    pub(super) place_bits: u32,
}

/// What one party reads in its name.
pub(super) struct Name {
    pub(super) split: Split,
    pub(super) is_monotone: bool,
    pub(super) place: u32,
}

impl Names {
    /// No node has more than so many `candidates`.
    pub(super) fn new(lead: NodeId, parties: usize, candidates: usize) -> Self {
        Self { lead, parties, place_bits: candidates.ilog2() + 1 }
    }

    fn owner_bits(self) -> u32 {
        self.parties.ilog2() + 1
    }

    pub(super) fn width(self) -> u32 {
        self.place_bits + 1 + self.owner_bits()
    }

    /// The part of a `name` that both parties have.
    pub(super) fn owner_of(self, name: u64) -> u64 {
        name % (1 << self.owner_bits())
    }

    /// By reader: the terms that the party on one `side` gives to the names of a `candidate`.
    fn terms(self, side: Side, candidate: &SharedCandidate, place: u64, pads: &[u64]) -> [u64; 2] {
        let (owner, shift) = (candidate.owner, 1 + self.owner_bits());
        if side != COORDINATOR_SIDE {
            let is_followers = !owner.is_coordinator() && owner != self.lead;
            return [if is_followers { place.wrapping_add(pads[owner]) << shift } else { 0 }, 0];
        }
        let of = |reader: NodeId| (place * u64::from(reader == owner)) << shift | (owner.index() as u64 + 1);
        [of(NodeId::COORDINATOR) | u64::from(candidate.direction != 0) << self.owner_bits(), of(self.lead)]
    }

    /// By reader: the shares of the party on one `side`. Each contest begins with no split.
    pub(super) fn shares(self, side: Side, contests: &[Contest<'_>], pads: &[Pads]) -> [Shares; 2] {
        let of_contest = |(contest, pads): (&Contest<'_>, &Pads)| {
            let by_owner = contest.candidates.chunk_by(|a, b| a.owner == b.owner);
            let terms =
                by_owner.flat_map(|own| own.iter().zip(0..)).map(|(it, place)| self.terms(side, it, place, pads));
            Vec::from_iter(once([0; 2]).chain(terms))
        };
        let all = Vec::from_iter(contests.iter().zip(pads).flat_map(of_contest));
        [0, 1].map(|reader| Shares::own(all.iter().map(|terms| terms[reader] as i64), self.width()))
    }

    /// None if the party on this `side` cannot have been given that `name` in this `contest`.
    pub(super) fn read(self, name: u64, side: Side, contest: &Contest<'_>) -> Option<Name> {
        let own = if side == COORDINATOR_SIDE { NodeId::COORDINATOR } else { self.lead };
        let place = (name >> (1 + self.owner_bits())) as u32;
        let split = match self.owner_of(name).checked_sub(1) {
            None => Split::None,
            Some(owner) => {
                let mut candidates = contest.candidates.iter().filter(|it| it.owner.index() as u64 == owner);
                if owner == own.index() as u64 {
                    Split::Own(candidates.nth(place as usize)?.condition)
                } else {
                    Split::Of(candidates.next()?.owner)
                }
            }
        };
        Some(Name { split, is_monotone: name >> self.owner_bits() & 1 == 1, place })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::trees::Condition;

    #[test]
    fn a_name_tells_the_place_to_the_owner_alone_and_the_direction_to_the_coordinator_alone() {
        let condition = Condition { column: 0, bin: 0, missing_left: false };
        let names = |owner| {
            let candidate = SharedCandidate { owner: NodeId::at(owner), condition, direction: 1 };
            let [a, b] = Side::BOTH.map(|side| Names::new(NodeId::at(1), 3, 9).terms(side, &candidate, 5, &[0, 0, 2]));
            [a[0] + b[0], a[1] + b[1]]
        };
        assert_eq!([0, 1, 2].map(names), [[0b10_1101, 0b01], [0b110, 0b10_1010], [0b11_1111, 0b11]]);
    }
}
