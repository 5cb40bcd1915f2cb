//! Each candidate split's key in the tournament, on shares. It is the score of [`SplitRule`], lifted above that of no split
//! if the candidate is allowed.

use base::error::Result;
use base::node::NodeId;
use mpc::{Builder, Cost, Factors, Field, NoisyShares, Session, Shares, Side, Variants, Wire, unsigned_worths};
use std::ops::Range;

use crate::family::protection::{COORDINATOR_SIDE, WORKER_SIDE};
use crate::family::trees::packing::Packing;
use crate::family::trees::protection::OpenNode;
use crate::family::trees::split::{FRACTION_BITS, SplitRule, Widths};
use crate::protocol::trees::Condition;

/// A way to split a node.
#[derive(Clone, Copy)]
pub(super) struct SharedCandidate {
    pub(super) owner: NodeId,
    pub(super) condition: Condition,
    /// The direction that it must keep, or 0. Only the coordinator's value is used.
    pub(super) direction: i8,
}

/// The candidates of a node that has rows.
pub(super) struct Contest<'a> {
    /// In the order that breaks ties.
    pub(super) candidates: Vec<SharedCandidate>,
    /// By lane of the packing: what each sends left.
    pub(super) lefts: Vec<NoisyShares>,
    /// What only the coordinator knows.
    pub(super) node: Option<&'a OpenNode>,
    /// The highest floor of a worker whose split lies above it.
    pub(super) floor: i64,
}

pub(super) struct Keys {
    pub(super) widths: Widths,
    packing: Packing,
    /// By node: its `min_leaf`, in units of h.
    floors: Vec<i64>,
    circuit: Variants,
    /// What each of its outputs adds to a key.
    worths: Vec<i64>,
    /// A key is the score plus `lowest`, which puts it between 0 and `span`, plus `span` if the candidate is allowed.
    lowest: i64,
    pub(super) span: i64,
}

/// Gives whether a candidate is allowed, and the logarithms of its difference and of each side's H + λ.
fn define(builder: &mut Builder, widths: Widths, has_floor: bool) -> Vec<Wire> {
    let [a, b] = Side::BOTH.map(|side| builder.input(side, widths.places + widths.difference));
    let mut difference = builder.add(&b, &a, widths.places as usize);
    let sign = difference.pop().expect("it has a sign");
    let size = Vec::from_iter(difference.into_iter().map(|bit| builder.xor(bit, sign)));

    // The lead's share of H_left serves four sums. `inputs` gives the coordinator's part of each.
    let theirs = builder.input(WORKER_SIDE, widths.curvature);
    let ours = [(); 4].map(|()| builder.input(COORDINATOR_SIDE, widths.curvature));
    let [left, not_right] = [&ours[0], &ours[1]].map(|ours| builder.add(ours, &theirs, 0));
    let right = Vec::from_iter(not_right.into_iter().map(|bit| builder.not(bit)));
    // The lead puts any worker's floor into the last two itself.
    let [less, more] =
        [(); 2].map(|()| if has_floor { builder.input(WORKER_SIDE, widths.curvature) } else { theirs.clone() });
    let left_is_short = builder.sign_of_sum(&ours[2], &less);
    let right_is_enough = builder.sign_of_sum(&ours[3], &more);
    let left_is_enough = builder.not(left_is_short);

    // A bound candidate must have the sign that its direction asks for.
    let rule = builder.input(COORDINATOR_SIDE, 2);
    let (is_bound, takes_zero) = (rule[0], rule[1]);
    let bound_sign = builder.and([sign], is_bound);
    let keeps_direction = builder.xor(bound_sign, takes_zero);

    let mut outputs = vec![builder.and([left_is_enough, right_is_enough], keeps_direction)];
    for number in [size, left, right] {
        outputs.extend(builder.logarithm(&number, FRACTION_BITS));
    }
    outputs
}

/// This party's inputs to the circuit, after the difference.
fn inputs(h: &Shares, contests: &[Contest<'_>], floors: &[i64]) -> Vec<Shares> {
    let has_floor = floors.iter().any(|&floor| floor > 0);
    // A worker's floor holds for its own splits, and for every split below one.
    let floors =
        contests.iter().flat_map(|contest| contest.candidates.iter().map(|it| floors[it.owner].max(contest.floor)));
    let plus = |terms: &mut dyn Iterator<Item = i64>| {
        let mut sums = h.clone();
        sums.add_own(terms);
        sums
    };
    if contests[0].node.is_none() {
        let signs = if has_floor { &[0, -1, 1][..] } else { &[0] };
        return signs.iter().map(|sign| plus(&mut floors.clone().map(|floor| sign * floor))).collect();
    }
    // Each takes the rule, the node's H, and what the lead gives of the least H.
    let addends: [fn(SplitRule, i64, i64) -> i64; 4] = [
        |rule, _, _| rule.penalty,
        // The complement of this sum is H_right + λ.
        |rule, node, _| -node - rule.penalty - 1,
        |rule, _, floor| floor - rule.least_h,
        |rule, node, floor| rule.least_h - floor - node - 1,
    ];
    let cases = || contests.iter().flat_map(|contest| contest.candidates.iter().zip(contest.node.into_iter().cycle()));
    let input = |addend: fn(SplitRule, i64, i64) -> i64| {
        let cases = cases().zip(floors.clone());
        plus(&mut cases.map(|((it, node), floor)| addend(node.rules[it.owner], node.totals.h, floor)))
    };
    let rules = cases().map(|(it, _)| i64::from(it.direction != 0) | i64::from(it.direction >= 0) << 1);
    addends.map(input).into_iter().chain([Shares::own(rules, 2)]).collect()
}

impl Keys {
    pub(super) fn new(widths: Widths, packing: Packing, floors: Vec<i64>) -> Self {
        let has_floor = floors.iter().any(|&floor| floor > 0);
        let [lowest, highest] =
            [widths.curvature, widths.difference].map(|bits| 2 * (i64::from(bits) << FRACTION_BITS));
        let span = lowest + highest;
        let mut worths = vec![span];
        for (bits, factor) in [(widths.difference - 1, 2), (widths.curvature, -1), (widths.curvature, -1)] {
            worths.extend(
                unsigned_worths(Builder::logarithm_width(bits, FRACTION_BITS)).iter().map(|worth| factor * worth),
            );
        }
        Self {
            widths,
            packing,
            floors,
            circuit: Variants::new(move |builder| define(builder, widths, has_floor)),
            worths,
            lowest,
            span,
        }
    }

    /// The bits of the difference between two keys.
    pub(super) fn width(&self) -> u32 {
        (2 * self.span).ilog2() + 2
    }

    /// The fields for G, for H and for w·H: each one's lane, its bits there, and its width.
    fn layout(&self) -> [(usize, Range<u32>, u32); 3] {
        let Widths { places, difference, curvature, .. } = self.widths;
        let h = |width| (self.packing.lanes() - 1, 0..curvature, width);
        [(0, self.packing.g_shift..self.packing.width, difference), h(curvature), h(places + difference)]
    }

    /// Every candidate's G, H and w·H.
    async fn unpack(&self, session: &mut Session<'_>, contests: &[Contest<'_>]) -> Result<[Shares; 3]> {
        // Nodes with as many candidates share their selections.
        let runs = contests.chunk_by(|a, b| a.candidates.len() == b.candidates.len()).map(|run| {
            let lane = |lane: usize| NoisyShares::concat(run.iter().map(|contest| contest.lefts[lane].clone()));
            let values =
                run.iter().filter_map(|contest| contest.node).map(|node| node.rules[0].ratio(node.totals)).collect();
            let ratios =
                Factors { owner: COORDINATOR_SIDE, values, width: self.widths.places + self.widths.difference };
            (Vec::from_iter((0..self.packing.lanes()).map(lane)), ratios, run[0].candidates.len())
        });
        let runs = Vec::from_iter(runs);
        let mut fields = Vec::new();
        for (kind, (lane, bits, width)) in self.layout().into_iter().enumerate() {
            for (lanes, ratios, count) in &runs {
                let factors = (kind == 2).then_some((ratios, *count));
                fields.push(Field { values: &lanes[lane], bits: bits.clone(), width, factors });
            }
        }
        let mut exact = session.fields(&fields).await?.into_iter();
        Ok([(); 3].map(|()| Shares::concat(exact.by_ref().take(runs.len()))))
    }

    /// Every candidate's key, G and H, node by node. The circuit is the one for about so many `lanes`.
    pub(super) async fn of(
        &self,
        session: &mut Session<'_>,
        contests: &[Contest<'_>],
        lanes: usize,
    ) -> Result<[Shares; 3]> {
        let [g, h, expected] = self.unpack(session, contests).await?;
        let mut differences = g.clone().shift_up(self.widths.places);
        differences -= &expected;
        let inputs = [vec![differences], inputs(&h, contests, &self.floors)].concat();
        let outputs = session.evaluate(self.circuit.for_lanes(lanes), &inputs).await?;
        let mut keys = session.b2a(&outputs, &self.worths, self.width()).await?;
        keys += &session.public(vec![self.lowest; keys.count()], self.width());
        Ok([keys, g, h])
    }

    /// For one candidate among about so many `lanes`.
    pub(super) fn cost(&self, lanes: usize) -> Cost {
        let fields = self
            .layout()
            .into_iter()
            .enumerate()
            .map(|(kind, (_, bits, width))| Field::cost(bits, width, if kind == 2 { width } else { 0 }));
        fields.fold(Cost::default(), Cost::beside)
            + self.circuit.for_lanes(lanes).cost()
            + Cost::b2a(&self.worths, self.width())
    }
}

#[cfg(test)]
mod tests {
    use mpc::{To, plain};

    use super::*;
    use crate::family::trees::gradients::{AMOUNT_LIMITS, CLASS_LIMITS, WEIGHTED_AMOUNT_LIMITS, WEIGHTED_LIMITS};
    use crate::family::trees::split::Totals;
    use crate::protocol::shares::Purpose;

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

            for (penalty, least_h, direction, lanes) in [
                (0, 1, 0, 1),
                (widths.bound.h, 1, 1, 1000),
                (0, 1, -1, 4000),
                (1, (widths.bound.h / 2).max(1), 0, 1 << 20),
            ] {
                let rule = SplitRule { penalty, least_h, widths };
                let chooser = Keys::new(widths, packing, vec![0, least_h - 1]);
                let candidates = [SharedCandidate {
                    owner: NodeId::COORDINATOR,
                    condition: Condition { column: 0, bin: 0, missing_left: false },
                    direction,
                }];
                let [keys, _] = plain::run(async |session| {
                    let nodes = Vec::from_iter(nodes.iter().map(|&totals| OpenNode { totals, rules: vec![rule] }));
                    let mut packed = vec![0; lefts.len() * packing.lanes()];
                    packed
                        .chunks_mut(packing.lanes())
                        .zip(&lefts)
                        .for_each(|(entries, &left)| packing.pack(left, entries));
                    let shares = plain::split_noisy(session, bytemuck::cast_slice(&packed), packing.scale(rows, 1, 1));
                    let contest = |(at, node)| Contest {
                        candidates: candidates.to_vec(),
                        lefts: (0..packing.lanes()).map(|lane| shares.pick([at * packing.lanes() + lane])).collect(),
                        node: (session.side() == COORDINATOR_SIDE).then_some(node),
                        floor: if at % 3 > 0 { least_h - 1 } else { 0 },
                    };
                    let contests = Vec::from_iter(nodes.iter().enumerate().map(contest));
                    let [keys, ..] = chooser.of(session, &contests, lanes).await?;
                    Ok(session.reveal(Purpose::Split, To::First(&keys)).await?.signed())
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
