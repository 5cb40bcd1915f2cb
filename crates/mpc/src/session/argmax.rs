//! Finding the first largest entry of each of many lists, by a tournament. Nobody learns the result of any match.
//! Splits are chosen so in Squirrel (Lu and others, USENIX Security 2023).
//!
//! In a heat every two entries are compared at once. So large heats save exchanges, and small ones save bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use base::error::Result;
use base::ranges;

use super::Session;
use crate::circuit::Variants;
use crate::cost::Cost;
use crate::shares::{Shares, Side};

/// The sizes that a heat may have. The last round's may have any up to [`LARGEST_HEAT`].
const HEATS: [usize; 7] = [2, 3, 4, 5, 6, 7, 8];
const LARGEST_HEAT: usize = 64;

/// The plans and circuits for lists of any length. They take time to make, so they are kept.
pub struct Tournament {
    lists: usize,
    entry_bits: u32,
    /// Says whether the difference between two keys is negative.
    comparison: Variants,
    /// By a heat's size. Says whether an entry has beaten all others.
    verdicts: BTreeMap<usize, Variants>,
    /// By a list's length: the best size for its heats, and what all its rounds cost.
    plans: BTreeMap<usize, (usize, Cost)>,
}

impl Tournament {
    /// For about so many `lists` at once, whose entries have `entry_bits` in all, and keys of `key_bits`.
    pub fn new(lists: usize, key_bits: u32, entry_bits: u32) -> Self {
        let comparison = Variants::new(move |builder| {
            let [a, b] = Side::BOTH.map(|side| builder.input(side, key_bits));
            vec![builder.sign_of_sum(&b, &a)]
        });
        Self { lists, entry_bits, comparison, verdicts: BTreeMap::new(), plans: BTreeMap::new() }
    }

    /// For one list.
    pub fn cost(&mut self, length: usize) -> Cost {
        self.plan(length).1
    }

    /// A round's matches in one list, and its entries that are not the first of their heats.
    fn counts(length: usize, size: usize) -> [usize; 2] {
        let matches = |size: usize| size * size.saturating_sub(1) / 2;
        [length / size * matches(size) + matches(length % size), length - length.div_ceil(size)]
    }

    /// For one list.
    fn round_cost(&mut self, length: usize, size: usize) -> Cost {
        let verdict = self.verdicts.entry(size).or_insert_with(|| {
            Variants::new(move |builder| {
                let [a, b] = Side::BOTH.map(|side| builder.input(side, size as u32 - 1));
                let wins = Vec::from_iter(a.into_iter().zip(b).map(|(a, b)| builder.xor(a, b)));
                vec![builder.all(&wins)]
            })
        });
        let [matches, challengers] = Self::counts(length, size);
        let each = verdict.for_lanes(self.lists * challengers).cost() + Cost::exchange(2, 2 * self.entry_bits);
        self.comparison.for_lanes(self.lists * matches).cost().lanes(matches as f64) + each.lanes(challengers as f64)
    }

    fn plan(&mut self, length: usize) -> (usize, Cost) {
        if length <= 1 {
            return (1, Cost::default());
        }
        if let Some(&plan) = self.plans.get(&length) {
            return plan;
        }
        let lists = self.lists as f64;
        let sizes = HEATS.into_iter().filter(|&size| size < length).chain((length <= LARGEST_HEAT).then_some(length));
        let plans = sizes.map(|size| (size, self.round_cost(length, size) + self.plan(length.div_ceil(size)).1));
        let best = plans.min_by(|a, b| a.1.lanes(lists).weight().total_cmp(&b.1.lanes(lists).weight()));
        *self.plans.entry(length).or_insert(best.expect("some size fits"))
    }
}

/// Each match of a heat, as its earlier entry and its later one.
fn matches(heat: &Range<usize>) -> impl Iterator<Item = [usize; 2]> + use<> {
    let first = heat.start;
    heat.clone().flat_map(move |later| (first..later).map(move |earlier| [earlier, later]))
}

impl Session<'_> {
    /// The first entry with the largest key in each of some lists, which have these `lengths` and stand end to end.
    ///
    /// An entry has a number in each of the `lanes`. The first is its key, which is not negative and has room for a
    /// sign.
    pub async fn argmax<const LANES: usize>(
        &mut self,
        tournament: &mut Tournament,
        mut lanes: [Shares; LANES],
        mut lengths: Vec<usize>,
    ) -> Result<[Shares; LANES]> {
        while let Some(longest @ 2..) = lengths.iter().copied().max() {
            let size = tournament.plan(longest).0;
            let mut heats = Vec::new();
            for length in &mut lengths {
                let first = heats.last().map_or(0, |heat: &Range<usize>| heat.end);
                heats.extend(ranges::cut(first..first + *length, size));
                *length = length.div_ceil(size);
            }
            let won = self.winners(tournament, [longest, size], &lanes[0], &heats).await?;
            lanes = self.advance(lanes, &heats, &won).await?;
        }
        Ok(lanes)
    }

    /// Shares of a bit for each entry but the first of its heat, which is set if it wins that.
    async fn winners(
        &mut self,
        tournament: &Tournament,
        [length, size]: [usize; 2],
        keys: &Shares,
        heats: &[Range<usize>],
    ) -> Result<Vec<u8>> {
        let [all_matches, challengers] = Tournament::counts(length, size).map(|count| count * tournament.lists);
        let [mut differences, later] =
            [0, 1].map(|end| keys.pick(heats.iter().flat_map(matches).map(|pair| pair[end])));
        differences -= &later;
        let mut is_less =
            self.evaluate(tournament.comparison.for_lanes(all_matches), &[differences]).await?.words.into_iter();

        // An entry has a bit for each opponent. It has beaten those that a short heat lacks.
        let one = u64::from(self.side() == Side::First);
        let mut wins = vec![one.wrapping_neg(); keys.count()];
        for heat in heats {
            for ([earlier, later], is_less) in matches(heat).zip(&mut is_less) {
                wins[earlier] ^= is_less << (later - heat.start - 1);
                wins[later] ^= (is_less ^ one) << (earlier - heat.start);
            }
        }
        let wins =
            Shares { words: wins, width: size as u32 - 1 }.pick(heats.iter().flat_map(|heat| heat.clone().skip(1)));
        let won = self.evaluate(tournament.verdicts[&size].for_lanes(challengers), &[wins]).await?;
        Ok(won.words.into_iter().map(|bit| bit as u8).collect())
    }

    /// A heat's winner is its first entry, plus each other's difference from that if it has `won`.
    async fn advance<const LANES: usize>(
        &mut self,
        lanes: [Shares; LANES],
        heats: &[Range<usize>],
        won: &[u8],
    ) -> Result<[Shares; LANES]> {
        let mut changes = Shares::zeros(0, lanes.iter().fold(0, |widest, lane| lane.width.max(widest)));
        for heat in heats {
            for other in heat.clone().skip(1) {
                changes.words.extend(lanes.iter().map(|lane| lane.words[other].wrapping_sub(lane.words[heat.start])));
            }
        }
        let changes = self.keep_if(won, &changes, LANES).await?;
        Ok(std::array::from_fn(|lane| {
            let challengers = heats.iter().enumerate().map(|(number, heat)| heat.start - number..heat.end - number - 1);
            let sums = changes.sums(challengers.map(|others| others.map(|other| other * LANES + lane)));
            let mut winners = sums.narrow(lanes[lane].width);
            winners += &lanes[lane].pick(heats.iter().map(|heat| heat.start));
            winners
        }))
    }
}
