//! Choosing each node's split on shares, by the score of [`SplitRule`], and revealing just what each party needs of it.

use std::iter::once;

use base::error::Result;
use base::ranges;
use mpc::{Builder, Circuit, Factors, Session, Shares, Side, To, argmax_cost, unsigned_worths};

use crate::family::protection::{COORDINATOR_SIDE, WORKER_SIDE, batches};
use crate::family::trees::forest::Split;
use crate::family::trees::packing::Packing;
use crate::family::trees::protection::OpenNode;
use crate::family::trees::split::{FRACTION_BITS, SplitRule, Totals, Widths};
use crate::protocol::shares::Purpose;
use crate::protocol::trees::Condition;

/// What a candidate counts for in a batch.
const CANDIDATE_VALUES: usize = 32;
/// A candidate's name ends in so many bits for its owner: 1 or 2, or 0 for no split.
const OWNER_BITS: u32 = 2;
/// Above those is a bit for whether `monotone` binds it, and then its place.
const PLACE_SHIFT: u32 = OWNER_BITS + 1;

/// A way to split a node.
#[derive(Clone, Copy)]
pub(super) struct SharedCandidate {
    pub(super) side: Side,
    pub(super) condition: Condition,
    /// The direction that it must keep, or 0. Only the coordinator's value is used.
    pub(super) direction: i8,
}

/// What the coordinator learns of a split's left child.
pub(super) struct Left {
    pub(super) totals: Totals,
    /// Whether `monotone` binds the split.
    pub(super) is_monotone: bool,
}

/// Some candidates in the tournament: their keys, their names, and the G and the H that they send left.
type Entries = [Shares; 4];

/// What only the coordinator knows of a level: its nodes that have rows.
pub(super) type Known<'a> = &'a [&'a OpenNode];

pub(super) struct Chooser {
    pub(super) widths: Widths,
    packing: Packing,
    circuit: Circuit,
    /// What each of its outputs adds to a key.
    worths: Vec<i64>,
    /// A key is the score plus `lowest`, which puts it between 0 and `span`, plus `span` if the candidate is allowed.
    lowest: i64,
    span: i64,
}

fn name_bits(candidates: usize) -> u32 {
    candidates.ilog2() + 1 + PLACE_SHIFT
}

impl Chooser {
    pub(super) fn new(widths: Widths, packing: Packing) -> Self {
        let [lowest, highest] =
            [widths.curvature, widths.difference].map(|bits| 2 * (i64::from(bits) << FRACTION_BITS));
        let span = lowest + highest;
        let mut builder = Builder::default();

        let [a, b] = Side::BOTH.map(|side| builder.input(side, widths.places + widths.difference));
        let mut difference = builder.add((&a, 2), &b, widths.places as usize);
        let sign = difference.pop().expect("it has a sign");
        let size = Vec::from_iter(difference.into_iter().map(|bit| builder.xor(bit, sign)));

        // The worker's share of H_left serves four sums. `Chooser::inputs` gives the coordinator's part of each.
        let theirs = builder.input(WORKER_SIDE, widths.curvature);
        let ours = [(); 4].map(|()| builder.input(COORDINATOR_SIDE, widths.curvature));
        let [left, not_right] = [&ours[0], &ours[1]].map(|ours| builder.add((&theirs, 3), ours, 0));
        let right = Vec::from_iter(not_right.into_iter().map(|bit| builder.not(bit)));
        let [left_is_short, right_is_enough] = [&ours[2], &ours[3]].map(|ours| builder.sign_of_sum((&theirs, 3), ours));
        let left_is_enough = builder.not(left_is_short);
        let are_enough = builder.and(left_is_enough, right_is_enough);

        // A bound candidate must have the sign that its direction asks for.
        let rule = builder.input(COORDINATOR_SIDE, 2);
        let (is_bound, takes_zero) = (rule[0], rule[1]);
        let bound_sign = builder.and(sign, is_bound);
        let keeps_direction = builder.xor(bound_sign, takes_zero);

        let mut outputs = vec![builder.and(are_enough, keeps_direction)];
        let mut worths = vec![span];
        for (number, factor) in [(size, 2), (left, -1), (right, -1)] {
            let logarithm = builder.logarithm(&number, FRACTION_BITS as usize);
            worths.extend(unsigned_worths(logarithm.len() as u32).iter().map(|worth| factor * worth));
            outputs.extend(logarithm);
        }
        Self { widths, packing, circuit: builder.finish(outputs), worths, lowest, span }
    }

    /// The bits of the difference between two keys.
    fn key_bits(&self) -> u32 {
        (2 * self.span).ilog2() + 2
    }

    /// This party's inputs to the circuit, after the difference.
    fn inputs(h: Shares, candidates: &[SharedCandidate], known: Option<Known<'_>>) -> Vec<Shares> {
        let Some(nodes) = known else { return vec![h] };
        let addends: [fn(SplitRule, i64) -> i64; 4] = [
            |rule, _| rule.penalty,
            // The complement of this sum is H_right + λ.
            |rule, node| -node - rule.penalty - 1,
            |rule, _| -rule.least_h,
            |rule, node| rule.least_h - node - 1,
        ];
        let cases =
            || nodes.iter().flat_map(|node| candidates.iter().map(|it| (node.rules[it.side as usize], node.totals.h)));
        let input = |addend: fn(SplitRule, i64) -> i64| {
            let mut sums = h.clone();
            sums.add_own(cases().map(|(rule, node)| addend(rule, node)));
            sums
        };
        let rule = |it: &SharedCandidate| i64::from(it.direction != 0) | i64::from(it.direction >= 0) << 1;
        let rules = Shares::own(nodes.iter().flat_map(|_| candidates.iter().map(rule)), 2);
        addends.map(input).into_iter().chain([rules]).collect()
    }

    /// Every candidate's key, G and H, node by node.
    async fn keys(
        &self,
        session: &mut Session<'_>,
        candidates: &[SharedCandidate],
        lefts: &[&Shares],
        known: Option<Known<'_>>,
    ) -> Result<[Shares; 3]> {
        let Widths { places, difference, curvature, .. } = self.widths;
        let count = candidates.len();
        let lane = |lane: usize| Shares::concat(lefts.iter().map(|lefts| lefts.pick(lane * count..(lane + 1) * count)));
        let [g, h] = match self.packing {
            Packing::Together { h_bits } => session.cut(&lane(0), h_bits).await?,
            Packing::Apart => [lane(0), lane(1)],
        };
        let g = g.narrow(difference);
        let values = known.into_iter().flatten().map(|node| node.rules[0].ratio(node.totals)).collect();
        let ratios = Factors { owner: COORDINATOR_SIDE, values, width: places + difference };
        let mut differences = g.clone().shift_up(places);
        differences -= &session.multiply(&ratios, &h.clone().narrow(ratios.width), count).await?;
        let mut inputs = vec![differences];
        inputs.extend(Self::inputs(h.clone().narrow(curvature), candidates, known));

        let outputs = session.evaluate(&self.circuit, &inputs).await?;
        let mut keys = session.b2a(&outputs, &self.worths, self.key_bits()).await?;
        keys += &session.public(vec![self.lowest; keys.count()], self.key_bits());
        Ok([keys, g, h.narrow(difference)])
    }

    /// The winning entry of each node. Its `lefts` go by packed entry and then by candidate.
    pub(super) async fn winners(
        &self,
        session: &mut Session<'_>,
        candidates: &[SharedCandidate],
        lefts: &[&Shares],
        known: Option<Known<'_>>,
    ) -> Result<Entries> {
        let count = candidates.len();
        let name = |place: usize| {
            let SharedCandidate { side, direction, .. } = candidates[place];
            (place as i64) << PLACE_SHIFT | i64::from(direction != 0) << OWNER_BITS | (side as i64 + 1)
        };
        let mut winners = Vec::new();
        for nodes in batches(0..lefts.len(), count * CANDIDATE_VALUES) {
            let known = known.map(|known| &known[nodes.clone()]);
            let lanes = self.keys(session, candidates, &lefts[nodes.clone()], known).await?;
            // Each node's list starts with no split, whose key beats every candidate that is not allowed, and no other.
            let lists = ranges::cut(0..nodes.len() * count, count).flat_map(|list| once(None).chain(list.map(Some)));
            let places = Vec::from_iter(lists);
            let [mut keys, g, h] = lanes.map(|lane| lane.sums(places.iter().copied()));
            keys += &session.public(places.iter().map(|at| at.map_or(self.span, |_| 0)), self.key_bits());
            let names = session.public(places.iter().map(|at| at.map_or(0, |at| name(at % count))), name_bits(count));
            winners.push(session.argmax([keys, names, g, h], count + 1).await?);
        }
        Ok(std::array::from_fn(|lane| Shares::concat(winners.iter().map(|winners| winners[lane].clone()))))
    }

    /// Gives each winner's split as this party may know it, and at the coordinator the totals that each split sends
    /// left and whether `monotone` binds it.
    pub(super) async fn reveal(
        session: &mut Session<'_>,
        candidates: &[SharedCandidate],
        [_, names, g, h]: Entries,
    ) -> Result<(Vec<Split>, Vec<Left>)> {
        let side = session.side();
        let owners = names.clone().narrow(OWNER_BITS);
        let owners = session.reveal_to_both(Purpose::SplitOwner, &owners).await?;
        let won = Side::BOTH.map(|owner| names.pick((0..owners.len()).filter(|&at| owners[at] == owner as u64 + 1)));
        let mut own = session.reveal(Purpose::OwnSplit, To::Each(won.each_ref())).await?.unsigned().into_iter();

        let mut split = |&code: &u64| match Side::BOTH.get(code.wrapping_sub(1) as usize) {
            None => (code == 0).then_some(Split::None),
            Some(&owner) if owner != side => Some(Split::Of(session.peer())),
            Some(_) => {
                let &SharedCandidate { side: owner, condition, .. } =
                    candidates.get((own.next()? >> PLACE_SHIFT) as usize)?;
                (owner == side).then_some(Split::Own(condition))
            }
        };
        let splits = owners.iter().map(&mut split).collect::<Option<Vec<Split>>>();
        let splits = splits.ok_or_else(|| session.blame("its shares name a split that there is not"))?;

        let split_nodes = || (0..owners.len()).filter(|&at| owners[at] != 0);
        let totals = Shares::concat([g, h]).pick(split_nodes().flat_map(|at| [at, owners.len() + at]));
        let totals = session.reveal(Purpose::ChildTotals, To::First(&totals)).await?.signed();
        let ends = names.pick(split_nodes()).narrow(PLACE_SHIFT);
        let ends = session.reveal(Purpose::SplitIsMonotone, To::First(&ends)).await?.unsigned();
        let left =
            |(&[g, h], end): (&[i64; 2], u64)| Left { totals: Totals { g, h }, is_monotone: end >> OWNER_BITS == 1 };
        Ok((splits, totals.as_chunks().0.iter().zip(ends).map(left).collect()))
    }

    /// The bytes for one node with so many candidates, and the exchanges for a batch of nodes.
    pub(super) fn cost(&self, candidates: usize) -> (usize, usize) {
        let width = self.widths.places + self.widths.difference;
        let bytes = |bits: u32| bits.div_ceil(8) as usize;
        let each = (1..=width).map(bytes).sum::<usize>() + self.circuit.lane_bytes() + 2 * self.worths.len();
        let (tournament, exchanges) = argmax_cost(candidates + 1, self.key_bits(), 4 * bytes(self.widths.difference));
        (candidates * each + tournament, 3 + self.circuit.depth() + exchanges)
    }

    /// How many batches the nodes of a level go in.
    pub(super) fn batches(nodes: usize, candidates: usize) -> usize {
        batches(0..nodes, candidates * CANDIDATE_VALUES).count()
    }
}

#[cfg(test)]
mod tests {
    use mpc::plain;

    use super::*;
    use crate::family::trees::gradients::{AMOUNT_LIMITS, CLASS_LIMITS, WEIGHTED_AMOUNT_LIMITS, WEIGHTED_LIMITS};
    use crate::family::trees::packing::SUM_BITS;

    #[test]
    fn keys_on_shares_are_the_plain_scores_from_the_smallest_table_to_the_largest() {
        for (rows, limits) in [1, 7, 900, 65_531, 279_620, 100_000_000].into_iter().flat_map(|rows| {
            [AMOUNT_LIMITS, CLASS_LIMITS, WEIGHTED_AMOUNT_LIMITS, WEIGHTED_LIMITS].map(|limits| (rows, limits))
        }) {
            let mut draws = fastrand::Rng::with_seed(rows as u64);
            let (widths, packing) = (Widths::new(rows, limits), Packing::new(rows, limits));
            // The totals of so many rows, often at their extremes.
            let mut totals = |rows: i64| {
                let (g, h) = (limits.g * rows, limits.h * rows);
                let pick = draws.usize(..3);
                Totals {
                    g: [-g, g, draws.i64(-g..=g) >> draws.u32(..20)][pick],
                    h: [0, h, draws.i64(0..=h)][draws.usize(..3)],
                }
            };
            let cuts = (0..200).map(|at| [0, 1, rows as i64 / 2, rows as i64][at % 4]);
            let (lefts, nodes): (Vec<Totals>, Vec<Totals>) = cuts
                .map(|cut| (totals(cut), totals(rows as i64 - cut)))
                .map(|(left, right)| (left, left + right))
                .unzip();
            let chooser = Chooser::new(widths, packing);
            for (penalty, least_h, direction) in
                [(0, 1, 0), (widths.bound.h, 1, 1), (0, 1, -1), (1, (widths.bound.h / 2).max(1), 0)]
            {
                let rule = SplitRule { penalty, least_h, widths };
                let candidates = [SharedCandidate {
                    side: COORDINATOR_SIDE,
                    condition: Condition { column: 0, bin: 0, missing_left: false },
                    direction,
                }];
                let [keys, _] = plain::run(async |session| {
                    let mut packed = vec![0; lefts.len() * packing.width()];
                    packed
                        .chunks_mut(packing.width())
                        .zip(&lefts)
                        .for_each(|(entries, &left)| packing.pack(left, entries));
                    let shares = plain::split(session, bytemuck::cast_slice(&packed), SUM_BITS);
                    let lefts =
                        Vec::from_iter(ranges::cut(0..packed.len(), packing.width()).map(|node| shares.pick(node)));
                    let nodes = Vec::from_iter(nodes.iter().map(|&totals| OpenNode { totals, rules: vec![rule] }));
                    let nodes = Vec::from_iter(&nodes);
                    let known = (session.side() == COORDINATOR_SIDE).then_some(&nodes[..]);
                    let [keys, ..] = chooser.keys(session, &candidates, &Vec::from_iter(&lefts), known).await?;
                    Ok(session.reveal(Purpose::OwnSplit, To::First(&keys)).await?.signed())
                });
                let expected = lefts.iter().zip(&nodes).map(|(&left, &node)| {
                    let key = i64::from(rule.score(node, rule.ratio(node), left)) + chooser.lowest;
                    assert!(0 < key && key < chooser.span);
                    let keeps_direction = direction == 0 || direction == rule.direction(rule.ratio(node), left);
                    key + chooser.span * i64::from(rule.allows(node, left) && keeps_direction)
                });
                assert_eq!(keys, Vec::from_iter(expected));
            }
        }
    }
}
