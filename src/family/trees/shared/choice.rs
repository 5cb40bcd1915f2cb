//! Choosing each node's split on shares, by the score of [`SplitRule`], and opening just what each party needs of it.

use base::error::Result;
use mpc::sealed::Scale;
use mpc::shares::{Builder, Circuit, Pair, Share, Side, unsigned_worths};

use crate::family::protection::{batches, open, side_of, signed};
use crate::family::trees::forest::Split;
use crate::family::trees::packing::{H_BITS, Packing};
use crate::family::trees::protection::OpenNode;
use crate::family::trees::split::{FRACTION_BITS, SplitRule, Totals, Widths};
use crate::protocol::channels::Channels;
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

/// A candidate in the tournament: its key, its name, and the G and the H that it sends left.
type Entry = [Share; 4];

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
        let (mut builder, span) = (Builder::new(), lowest + highest);

        let [a, b] = Side::BOTH.map(|side| builder.input(side, widths.places + widths.difference));
        let mut difference = builder.add((&a, 2), &b, widths.places as usize);
        let sign = difference.pop().expect("it has a sign");
        let size = Vec::from_iter(difference.into_iter().map(|bit| builder.xor(bit, sign)));

        // The worker's share of H_left serves four sums. `Chooser::inputs` gives the coordinator's part of each.
        let theirs = builder.input(Side::Worker, widths.curvature);
        let ours = [(); 4].map(|()| builder.input(Side::Coordinator, widths.curvature));
        let [left, not_right] = [&ours[0], &ours[1]].map(|ours| builder.add((&theirs, 3), ours, 0));
        let right = Vec::from_iter(not_right.into_iter().map(|bit| builder.not(bit)));
        let [left_is_short, right_is_enough] = [&ours[2], &ours[3]].map(|ours| builder.sign_of_sum((&theirs, 3), ours));
        let left_is_enough = builder.not(left_is_short);
        let are_enough = builder.and(left_is_enough, right_is_enough);

        // A bound candidate must have the sign that its direction asks for.
        let rule = builder.input(Side::Coordinator, 2);
        let (is_bound, takes_zero) = (rule[0], rule[1]);
        let bound_sign = builder.and(sign, is_bound);
        let keeps_direction = builder.xor(bound_sign, takes_zero);

        let (mut outputs, mut worths) = (vec![builder.and(are_enough, keeps_direction)], vec![span]);
        for (number, factor) in [(size, 2), (left, -1), (right, -1)] {
            let logarithm = builder.logarithm(&number, FRACTION_BITS as usize);
            worths.extend(unsigned_worths(logarithm.len() as u32).map(|worth| factor * worth));
            outputs.extend(logarithm);
        }
        Self { widths, packing, circuit: builder.finish(outputs), worths, lowest, span }
    }

    /// The bits of the difference between two keys.
    fn key_bits(&self) -> u32 {
        (2 * self.span).ilog2() + 2
    }

    /// This party's inputs to the circuit, after the difference.
    fn inputs(h: &[Share], candidates: &[SharedCandidate], known: Option<Known<'_>>) -> Vec<Vec<Share>> {
        let Some(nodes) = known else { return vec![h.to_vec()] };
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
            h.iter().zip(cases()).map(|(&h, (rule, node))| h + Share::own(addend(rule, node))).collect()
        };
        let rule = |it: &SharedCandidate| Share::own(i64::from(it.direction != 0) | i64::from(it.direction >= 0) << 1);
        let rules = nodes.iter().flat_map(|_| candidates.iter().map(rule)).collect();
        addends.map(input).into_iter().chain([rules]).collect()
    }

    /// Every candidate's key, G and H, node by node.
    async fn keys(
        &self,
        pair: &mut Pair<'_>,
        candidates: &[SharedCandidate],
        lefts: &[&[Share]],
        known: Option<Known<'_>>,
    ) -> Result<[Vec<Share>; 3]> {
        let (count, Widths { places, difference, .. }) = (candidates.len(), self.widths);
        let lane =
            |lane: usize| Vec::from_iter(lefts.iter().flat_map(|lefts| &lefts[lane * count..][..count]).copied());
        let [g, h] = match self.packing {
            Packing::Together => pair.cut(&lane(0), H_BITS, Scale::WIDEST.result_bits()).await?,
            Packing::Apart => [lane(0), lane(1)],
        };
        let ratios = Vec::from_iter(known.into_iter().flatten().map(|node| node.rules[0].ratio(node.totals)));
        let expected = pair.multiply((Side::Coordinator, &ratios), &h, count, places + difference).await?;
        let mut inputs = Self::inputs(&h, candidates, known);
        inputs.insert(0, g.iter().zip(expected).map(|(&g, expected)| (g << places) - expected).collect());

        let outputs = pair.evaluate(&self.circuit, g.len(), &inputs).await?;
        let keys = pair.widen(&outputs, &self.worths, self.key_bits()).await?;
        Ok([keys.into_iter().map(|key| key + pair.public(self.lowest)).collect(), g, h])
    }

    /// The winning entry of each node. Its `lefts` go by packed entry and then by candidate.
    pub(super) async fn winners(
        &self,
        pair: &mut Pair<'_>,
        candidates: &[SharedCandidate],
        lefts: &[&[Share]],
        known: Option<Known<'_>>,
    ) -> Result<Vec<Entry>> {
        let (count, mut winners) = (candidates.len(), Vec::new());
        let name = |(place, it): (i64, &SharedCandidate)| {
            pair.public(place << PLACE_SHIFT | i64::from(it.direction != 0) << OWNER_BITS | (it.side as i64 + 1))
        };
        let names = Vec::from_iter((0..).zip(candidates).map(name));
        // It beats every candidate that is not allowed, and no other.
        let no_split = [pair.public(self.span), Share::ZERO, Share::ZERO, Share::ZERO];
        for nodes in batches(0..lefts.len(), count * CANDIDATE_VALUES) {
            let known = known.map(|known| &known[nodes.clone()]);
            let [keys, g, h] = self.keys(pair, candidates, &lefts[nodes], known).await?;
            let mut entries = Vec::new();
            for first in (0..keys.len()).step_by(count) {
                entries.push(no_split);
                entries.extend((first..).zip(&names).map(|(at, &name)| [keys[at], name, g[at], h[at]]));
            }
            let bits = self.widths.difference.max(name_bits(count));
            winners.extend(pair.largest(entries, count + 1, self.key_bits(), bits).await?);
        }
        Ok(winners)
    }

    /// Gives each winner's split as this party may know it, and at the coordinator the totals that each split sends
    /// left and whether `monotone` binds it.
    pub(super) async fn reveal(
        &self,
        channels: &mut Channels<'_>,
        candidates: &[SharedCandidate],
        winners: &[Entry],
    ) -> Result<(Vec<Split>, Vec<Left>)> {
        let (side, peer) = (side_of(channels), channels.only_peer());
        let names = Vec::from_iter(winners.iter().map(|&[_, name, ..]| name));
        let owners = open(channels, Purpose::SplitOwner, [&names, &names], OWNER_BITS).await?;
        let won_by = |code: u64| {
            winners.iter().zip(&owners).filter(move |&(_, &owner)| owner == code).map(|(winner, _)| winner[1])
        };
        let [first, second] = Side::BOTH.map(|owner| Vec::from_iter(won_by(owner as u64 + 1)));
        let mut own =
            open(channels, Purpose::OwnSplit, [&first, &second], name_bits(candidates.len())).await?.into_iter();

        let mut split = |&code: &u64| match Side::BOTH.get(code.wrapping_sub(1) as usize) {
            None => (code == 0).then_some(Split::None),
            Some(&owner) if owner != side => Some(Split::Of(peer)),
            Some(_) => {
                let &SharedCandidate { side: owner, condition, .. } =
                    candidates.get((own.next()? >> PLACE_SHIFT) as usize)?;
                (owner == side).then_some(Split::Own(condition))
            }
        };
        let splits = owners.iter().map(&mut split).collect::<Option<Vec<Split>>>();
        let splits = splits
            .ok_or_else(|| channels.blame(peer, "broke the protocol: its shares name a split that there is not"))?;

        let (split_nodes, bits) =
            (winners.iter().zip(&owners).filter(|(_, owner)| **owner != 0), self.widths.difference);
        let totals = Vec::from_iter(split_nodes.clone().flat_map(|(&[.., g, h], _)| [g, h]));
        let totals = open(channels, Purpose::ChildTotals, [&totals, &[]], bits).await?;
        let totals = totals.as_chunks().0.iter().map(|&[g, h]| Totals { g: signed(g, bits), h: h as i64 });
        let names = Vec::from_iter(split_nodes.map(|(&[_, name, ..], _)| name));
        let ends = open(channels, Purpose::SplitIsMonotone, [&names, &[]], PLACE_SHIFT).await?;
        Ok((
            splits,
            totals.zip(ends).map(|(totals, end)| Left { totals, is_monotone: end >> OWNER_BITS == 1 }).collect(),
        ))
    }

    /// The bytes for one node with so many candidates, and the exchanges for a batch of nodes.
    pub(super) fn cost(&self, candidates: usize) -> (usize, usize) {
        let (width, bytes) = (self.widths.places + self.widths.difference, |bits: u32| bits.div_ceil(8) as usize);
        let each = (1..=width).map(bytes).sum::<usize>() + self.circuit.lane_bytes() + 2 * self.worths.len();
        let (tournament, exchanges) =
            Pair::cost_of_largest(candidates + 1, self.key_bits(), 4 * bytes(self.widths.difference));
        (candidates * each + tournament, 3 + self.circuit.depth() + exchanges)
    }

    /// How many batches the nodes of a level go in.
    pub(super) fn batches(nodes: usize, candidates: usize) -> usize {
        batches(0..nodes, candidates * CANDIDATE_VALUES).count()
    }
}

#[cfg(test)]
mod tests {
    use mpc::shares::testing::{assert_congruent, computed, split};

    use super::*;
    use crate::family::trees::gradients::{AMOUNT_LIMITS, CLASS_LIMITS, WEIGHTED_LIMITS};

    #[test]
    fn keys_on_shares_are_the_plain_scores_from_the_smallest_table_to_the_largest() {
        for (rows, limits) in [1, 7, 900, 258_111, 279_620, 100_000_000]
            .into_iter()
            .flat_map(|rows| [AMOUNT_LIMITS, CLASS_LIMITS, WEIGHTED_LIMITS].map(|limits| (rows, limits)))
        {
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
                    side: Side::Coordinator,
                    condition: Condition { column: 0, bin: 0, missing_left: false },
                    direction,
                }];
                let keys = computed(async |pair| {
                    let mut packed = vec![0; lefts.len() * packing.width()];
                    packed
                        .chunks_mut(packing.width())
                        .zip(&lefts)
                        .for_each(|(entries, &left)| packing.pack(left, entries));
                    let shares = split(pair, bytemuck::cast_slice(&packed));
                    let nodes = Vec::from_iter(nodes.iter().map(|&totals| OpenNode { totals, rules: vec![rule] }));
                    let nodes = Vec::from_iter(&nodes);
                    let known = (pair.side() == Side::Coordinator).then_some(&nodes[..]);
                    let [keys, ..] =
                        chooser.keys(pair, &candidates, &Vec::from_iter(shares.chunks(packing.width())), known).await?;
                    Ok(keys)
                });
                let expected = lefts.iter().zip(&nodes).map(|(&left, &node)| {
                    let key = i64::from(rule.score(node, rule.ratio(node), left)) + chooser.lowest;
                    assert!(0 < key && key < chooser.span);
                    let keeps_direction = direction == 0 || direction == rule.direction(rule.ratio(node), left);
                    key + chooser.span * i64::from(rule.allows(node, left) && keeps_direction)
                });
                assert_congruent(&keys, expected, chooser.key_bits());
            }
        }
    }
}
