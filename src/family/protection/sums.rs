//! Shares of the sum of the two parties' own numbers for each row that is scored.

use std::ops::Range;

use base::error::Result;
use mpc::{Selection, Session, Shares};

use super::{WORKER_SIDE, batches};
use crate::family::Setup;
use crate::protocol::channels::Channels;

/// By score and then by row, with so many `bits`. `own` gives this party's numbers at some positions, row by row.
///
/// Where ids are shared, the parties' numbers are shares already. Where they are hidden, the worker does not know which of its
/// rows is on a line. The bits of its number are then shared, and each takes a multiplexer.
pub(in crate::family) async fn share_sums(
    channels: &mut Channels<'_>,
    setup: &Setup,
    [scores, bits]: [usize; 2],
    own: impl Fn(Range<usize>) -> Vec<i64>,
) -> Result<Vec<Shares>> {
    let lines = setup.scored();
    let planes = |rows: Range<usize>| {
        let numbers = own(rows);
        let word = |plane: usize, numbers: &[i64]| {
            numbers
                .iter()
                .skip(plane / bits)
                .step_by(scores)
                .rev()
                .fold(0, |word, number| word << 1 | (number >> (plane % bits)) as u64 & 1)
        };
        (0..scores * bits)
            .flat_map(|plane| numbers.chunks(64 * scores).map(move |numbers| word(plane, numbers)))
            .collect()
    };
    let shared = setup.route.share_bits(channels, lines.len(), scores * bits, planes).await?;
    let numbers = if setup.route.lines().is_some() { vec![0; lines.len() * scores] } else { own(lines.clone()) };
    let mut terms =
        Vec::from_iter((0..scores).map(|score| Vec::from_iter(numbers.iter().skip(score).step_by(scores).copied())));
    let Some(shared) = shared else {
        return Ok(terms.into_iter().map(|terms| Shares::own(terms, bits as u32)).collect());
    };

    let mut all = vec![Shares::zeros(0, bits as u32); scores];
    for rows in batches(lines, scores * bits) {
        let mut choices = Vec::new();
        let mut values = vec![0; scores * bits * rows.len()];
        for (plane, values) in values.chunks_mut(rows.len()).enumerate() {
            if setup.node.is_coordinator() {
                values.fill(1 << (plane % bits));
                shared.divide(plane, rows.clone(), values, &mut terms[plane / bits][rows.clone()]);
            } else {
                choices.extend(shared.of(plane, rows.clone()));
            }
        }
        let values = Shares::own(values, bits as u32);
        let selection = Selection::new(WORKER_SIDE, choices, &values, 0..values.count(), 1);
        let products = setup
            .session
            .run(channels, async |session: &mut Session<'_>| session.multiplex(&[selection]).await)
            .await?;
        for (score, (all, terms)) in all.iter_mut().zip(&terms).enumerate() {
            let mut sums = Shares::own(terms[rows.clone()].iter().copied(), bits as u32);
            (score * bits..(score + 1) * bits).for_each(|plane| sums.add_from(&products[0], plane * rows.len()));
            all.append(sums);
        }
    }
    Ok(all)
}
