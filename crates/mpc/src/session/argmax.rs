//! Finding the first largest entry of each of many lists, by a tournament. Nobody learns the result of any match.
//! Splits are chosen so in Squirrel (Lu and others, USENIX Security 2023).

use base::error::Result;
use base::ranges;

use super::Session;
use crate::circuit::{Builder, Circuit};
use crate::shares::{Shares, Side};

/// The entries in a heat of each round; later rounds go as the last. In a heat every two are compared at once, so
/// wide heats save exchanges, and they are affordable once few entries are left.
const HEATS: [usize; 4] = [2, 4, 8, 9];

/// Each round's entries in a list, and in a heat.
fn rounds(mut length: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..).map_while(move |round: usize| {
        let (entries, heat) = (length, HEATS[round.min(HEATS.len() - 1)].min(length));
        length = length.div_ceil(heat);
        (entries > 1).then_some((entries, heat))
    })
}

fn matches(heat: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..heat).flat_map(|later| (0..later).map(move |earlier| (earlier, later)))
}

/// Takes the difference in each match, and gives a bit for each entry but the first, set if it wins the heat.
fn heat_circuit(heat: usize, key_bits: u32) -> Circuit {
    let mut builder = Builder::default();
    let mut wins = vec![Vec::new(); heat];
    for (earlier, later) in matches(heat) {
        let [a, b] = Side::BOTH.map(|side| builder.input(side, key_bits));
        let is_less = builder.sign_of_sum((&a, 2), &b);
        wins[later].push(is_less);
        wins[earlier].push(builder.not(is_less));
    }
    let winners = wins[1..].iter().map(|wins| builder.all(wins)).collect();
    builder.finish(winners)
}

impl Session<'_> {
    /// The first entry with the largest key in each list of `length` entries.
    ///
    /// An entry has a number in each of the `lanes`. The first is its key, which is not negative and has room for a
    /// sign.
    pub async fn argmax<const LANES: usize>(
        &mut self,
        mut lanes: [Shares; LANES],
        length: usize,
    ) -> Result<[Shares; LANES]> {
        let widest = lanes.iter().fold(0, |widest, lane| lane.width.max(widest));
        for (length, size) in rounds(length) {
            let lists = ranges::cut(0..lanes[0].count(), length);
            let heats = Vec::from_iter(lists.flat_map(|list| ranges::cut(list, size)));
            // By place in the heat, and then by lane. A short heat is filled up with zeros, which never win.
            let at = |place| lanes.each_ref().map(|lane| lane.sums(heats.iter().map(|heat| heat.clone().nth(place))));
            let entries = Vec::from_iter((0..size).map(at));
            let difference = |(earlier, later): (usize, usize)| {
                let mut keys = entries[earlier][0].clone();
                keys -= &entries[later][0];
                keys
            };
            let differences = Vec::from_iter(matches(size).map(difference));
            let winners = self.evaluate(&heat_circuit(size, lanes[0].width), &differences).await?;

            // The winner is the first entry, plus each other's difference from it if that one won.
            let mut won = Vec::new();
            let mut changes = Shares::zeros(0, widest);
            for (heat, winners) in winners.words.into_iter().enumerate() {
                for (place, other) in entries[1..].iter().enumerate() {
                    won.push((winners >> place) as u8 & 1);
                    let pairs = other.iter().zip(&entries[0]);
                    changes.words.extend(pairs.map(|(other, first)| other.words[heat].wrapping_sub(first.words[heat])));
                }
            }
            let changes = self.keep_if(&won, &changes, LANES).await?;
            for (at, (lane, first)) in lanes.iter_mut().zip(&entries[0]).enumerate() {
                let of_heats = ranges::cut(0..won.len(), size - 1).map(|others| others.map(|other| other * LANES + at));
                *lane = changes.sums(of_heats).narrow(first.width);
                *lane += first;
            }
        }
        Ok(lanes)
    }
}

/// The bytes that [`Session::argmax`] takes for each list, whose entries have `entry_bytes`, and the exchanges.
pub fn argmax_cost(length: usize, key_bits: u32, entry_bytes: usize) -> (usize, usize) {
    rounds(length).fold((0, 0), |(bytes, exchanges), (length, size)| {
        let circuit = heat_circuit(size, key_bits);
        let each = circuit.lane_bytes() + 2 * (size - 1) * entry_bytes;
        (bytes + length.div_ceil(size) * each, exchanges + circuit.depth() + 1)
    })
}
