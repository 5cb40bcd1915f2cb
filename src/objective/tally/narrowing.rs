//! Which bands are counted again in narrower ones. The table has room for few, so they go where figures are least sure.

use super::curve::BANDS;
use super::keys::{FINE_BITS, lower_end};

/// The second part has this much of the first one's claim to narrow bands.
const SECOND_PARTS_CLAIM: f64 = 0.25;

/// Rows by outcome.
pub(super) type Counts = [u64; 2];

/// How a band is cut.
#[derive(Clone, Copy, Default)]
pub(super) struct Cut {
    /// It becomes two to this power of narrow bands. At zero it stays whole, and its rows go to narrow band 0.
    pub(super) bits: u32,
    /// The number of the first of them.
    pub(super) first: usize,
}

/// By band: about how far it can leave a figure off, if it stays whole.
fn doubts(bands: &[Counts]) -> Vec<f64> {
    let total = |outcome: usize| bands.iter().map(|counts| counts[outcome]).sum::<u64>() as f64;
    let [negatives, positives] = [0, 1].map(|outcome| total(outcome) + f64::MIN_POSITIVE);
    let rows = negatives + positives;
    // By edge, from the highest: the rows above it, and the gap between the classes' shares there.
    let mut above = vec![(0.0, 0.0)];
    for &[wrong, right] in bands.iter().rev() {
        let (rows, gap) = above[above.len() - 1];
        above.push((rows + (wrong + right) as f64, gap + right as f64 / positives - wrong as f64 / negatives));
    }
    let ks = above.iter().map(|(_, gap): &(f64, f64)| gap.abs()).fold(0.0, base::order::larger);

    let doubt = |(band, &[wrong, right]): (usize, &Counts)| {
        let [wrong, right] = [wrong as f64, right as f64];
        let [upper, lower] = [above[BANDS - 1 - band], above[BANDS - band]];
        let width = lower_end((band + 1) << FINE_BITS) - lower_end(band << FINE_BITS);
        let of_means = 0.02 * (wrong + right) / rows + 0.1 * width * (wrong + right).sqrt() / rows;
        if wrong == 0.0 || right == 0.0 {
            return of_means;
        }
        let wander = (right / positives / positives + wrong / negatives / negatives).sqrt();
        let shortfall = ks - base::order::larger(upper.1.abs(), lower.1.abs());
        let of_ks = base::order::larger(1.5 * wander - shortfall, 0.0);
        let of_precision = (wrong * right).sqrt() * (wrong + right).sqrt() / positives / lower.0;
        of_means + of_ks + of_precision
    };
    bands.iter().enumerate().map(doubt).collect()
}

/// By part and then by band. `room` is the number of narrow bands.
pub(super) fn cuts(counts: &[Counts], room: usize) -> Vec<Cut> {
    let claims = counts.chunks(BANDS).zip([1.0, SECOND_PARTS_CLAIM]);
    let doubts = Vec::from_iter(claims.flat_map(|(bands, claim)| doubts(bands).into_iter().map(move |it| it * claim)));
    let mut cuts = vec![Cut::default(); counts.len()];
    let size = |bits: u32| if bits == 0 { 0 } else { 1_usize << bits };
    let mut left = room - 1;
    loop {
        let price = |at: usize| size(cuts[at].bits + 1) - size(cuts[at].bits);
        let worth = |at: usize| doubts[at] / f64::from(1 << cuts[at].bits);
        let open = (0..cuts.len()).filter(|&at| doubts[at] > 0.0 && cuts[at].bits < FINE_BITS && price(at) <= left);
        let Some(best) = open.max_by(|&a, &b| worth(a).total_cmp(&worth(b))) else { break };
        left -= price(best);
        cuts[best].bits += 1;
    }
    let mut next = 1;
    for cut in cuts.iter_mut().filter(|cut| cut.bits > 0) {
        cut.first = next;
        next += size(cut.bits);
    }
    cuts
}
