//! Finding the first largest entry of each of many lists, by a tournament. Nobody learns the result of any match.

use base::error::Result;

use super::{BitShares, Builder, Circuit, Pair, Share, Side};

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
    let (mut builder, mut wins) = (Builder::new(), vec![Vec::new(); heat]);
    for (earlier, later) in matches(heat) {
        let [a, b] = Side::BOTH.map(|side| builder.input(side, key_bits));
        let is_less = builder.sign_of_sum((&a, 2), &b);
        wins[later].push(is_less);
        wins[earlier].push(builder.not(is_less));
    }
    let winners = wins[1..].iter().map(|wins| builder.all(wins)).collect();
    builder.finish(winners)
}

impl Pair<'_> {
    /// The first entry with the largest key in each list of `length` entries, modulo 2^`bits`.
    ///
    /// An entry is `LANES` values, of which the first is its key. That is not negative, and fits `key_bits` with a
    /// sign.
    pub async fn largest<const LANES: usize>(
        &mut self,
        mut entries: Vec<[Share; LANES]>,
        length: usize,
        key_bits: u32,
        bits: u32,
    ) -> Result<Vec<[Share; LANES]>> {
        for (length, size) in rounds(length) {
            let heats = Vec::from_iter(entries.chunks_exact(length).flat_map(|list| list.chunks(size)));
            // A short heat is filled up with zeros, which never win.
            let entry =
                |heat: &[[Share; LANES]], place: usize| heat.get(place).copied().unwrap_or([Share::ZERO; LANES]);
            let differences = |(a, b)| heats.iter().map(|heat| entry(heat, a)[0] - entry(heat, b)[0]).collect();
            let differences = Vec::from_iter(matches(size).map(differences));
            let winners = self.evaluate(&heat_circuit(size, key_bits), heats.len(), &differences).await?;

            // The winner is the first entry, plus each other's difference from it if that one won.
            let (mut won, mut changes) = (Vec::new(), Vec::new());
            for (heat, winners) in heats.iter().zip(winners) {
                for place in 1..size {
                    won.push(BitShares(winners.0 >> (place - 1)));
                    changes.extend(entry(heat, place).into_iter().zip(heat[0]).map(|(other, first)| other - first));
                }
            }
            let changes = self.keep_if(&won, &changes, LANES, bits.max(key_bits)).await?;
            let winner = |(heat, changes): (&&[[Share; LANES]], &[Share])| {
                std::array::from_fn(|lane| heat[0][lane] + changes[lane..].iter().step_by(LANES).copied().sum())
            };
            entries = heats.iter().zip(changes.chunks_exact((size - 1) * LANES)).map(winner).collect();
        }
        Ok(entries)
    }

    /// The bytes that [`largest`](Self::largest) takes for each list, whose entries have `entry_bytes`, and the
    /// exchanges.
    pub fn cost_of_largest(length: usize, key_bits: u32, entry_bytes: usize) -> (usize, usize) {
        rounds(length).fold((0, 0), |(bytes, exchanges), (length, size)| {
            let circuit = heat_circuit(size, key_bits);
            let each = circuit.lane_bytes() + 2 * (size - 1) * entry_bytes;
            (bytes + length.div_ceil(size) * each, exchanges + circuit.depth() + 1)
        })
    }
}
