//! Shares of a sum for each row that is scored, where the worker's bits choose among the coordinator's numbers.

use std::ops::Range;

use base::error::Result;
use base::ranges;
use mpc::{Selection, Session, Shares, To};

use super::{BATCH_VALUES, WORKER_SIDE, batches};
use crate::family::Setup;
use crate::protocol::channels::Channels;
use crate::protocol::shares::Purpose;

/// The bits of a sum.
const WIDTH: u32 = 32;

/// The terms of some sums. Each is a number of the coordinator's, which counts if a bit of the worker's row is set.
pub(in crate::family) struct Terms<'a> {
    /// How many bits a row has.
    pub(in crate::family) bits: usize,
    /// At the worker: a plane for each of those, at some positions.
    pub(in crate::family) planes: &'a dyn Fn(Range<usize>) -> Vec<u64>,
    pub(in crate::family) scores: usize,
    /// The terms of one score. They take the bits in turn, and begin again when those run out.
    pub(in crate::family) count: usize,
    /// At the coordinator: by score and then by term.
    pub(in crate::family) worths: &'a [i64],
}

/// By score and then by row, at some `positions`. Each term takes a multiplexer. Where ids are hidden, the worker does not know which
/// of its rows is on a line, so the bits are shared first.
pub(in crate::family) async fn select_sums(
    channels: &mut Channels<'_>,
    setup: &Setup,
    positions: Range<usize>,
    Terms { bits, planes, scores, count, worths }: Terms<'_>,
) -> Result<Vec<Shares>> {
    let shared = setup.route.share_bits(channels, positions.len(), bits, planes).await?;
    let is_coordinator = setup.node.is_coordinator();
    let mut all = vec![Shares::zeros(0, WIDTH); scores];
    for rows in batches(positions, scores * count) {
        let own_planes = if shared.is_none() && !is_coordinator { planes(rows.clone()) } else { Vec::new() };
        let mut choices = Vec::new();
        let mut values = vec![0; scores * count * rows.len()];
        let mut own = vec![vec![0; rows.len()]; scores];
        for (term, values) in values.chunks_mut(rows.len()).enumerate() {
            values.fill(if is_coordinator { worths[term] } else { 0 });
            match (&shared, is_coordinator) {
                (Some(shared), true) => shared.divide(term % bits, rows.clone(), values, &mut own[term / count]),
                (Some(shared), false) => choices.extend(shared.of(term % bits, rows.clone())),
                (None, true) => {}
                (None, false) => {
                    let plane = &own_planes[term % bits * rows.len().div_ceil(64)..];
                    choices.extend((0..rows.len()).map(|row| (plane[row / 64] >> (row % 64)) as u8 & 1));
                }
            }
        }
        let values = Shares::own(values, WIDTH);
        let selection = Selection::new(WORKER_SIDE, choices, &values, 0..values.count(), 1);
        let multiplex = async |session: &mut Session<'_>| session.multiplex(&[selection]).await;
        let products = setup.session.run(channels, multiplex).await?;
        for (score, (all, own)) in all.iter_mut().zip(own).enumerate() {
            let mut sums = Shares::own(own, WIDTH);
            (score * count..(score + 1) * count).for_each(|term| sums.add_from(&products[0], term * rows.len()));
            all.append(sums);
        }
    }
    Ok(all)
}

/// The same for numbers that the worker has itself. `own` gives them at some positions, row by row. Where ids are shared, they are
/// shares already.
pub(in crate::family) async fn share_sums(
    channels: &mut Channels<'_>,
    setup: &Setup,
    scores: usize,
    own: impl Fn(Range<usize>) -> Vec<i64>,
) -> Result<Vec<Shares>> {
    let (positions, count) = (setup.scored(), WIDTH as usize);
    if !setup.route.is_hidden() {
        let numbers = if setup.node.is_coordinator() { vec![0; positions.len() * scores] } else { own(positions) };
        return Ok((0..scores)
            .map(|score| Shares::own(numbers.iter().skip(score).step_by(scores).copied(), WIDTH))
            .collect());
    }
    let planes = &|rows: Range<usize>| {
        let numbers = own(rows);
        let word = |plane: usize, numbers: &[i64]| {
            let of_score = numbers.iter().skip(plane / count).step_by(scores);
            of_score.rev().fold(0, |word, number| word << 1 | (number >> (plane % count)) as u64 & 1)
        };
        (0..scores * count).flat_map(|plane| numbers.chunks(64 * scores).map(move |it| word(plane, it))).collect()
    };
    let worths = &Vec::from_iter((0..scores * count).map(|term| 1 << (term % count)));
    select_sums(channels, setup, positions, Terms { bits: scores * count, planes, scores, count, worths }).await
}

/// The coordinator learns some sums, and the worker gets empty lists.
pub(in crate::family) async fn reveal_sums(session: &mut Session<'_>, by_score: &[Shares]) -> Result<Vec<Vec<i32>>> {
    let mut all = vec![Vec::new(); by_score.len()];
    for (sums, revealed) in by_score.iter().zip(&mut all) {
        for rows in ranges::cut(0..sums.count(), BATCH_VALUES) {
            let sums = session.reveal(Purpose::FinalScores, To::First(&sums.pick(rows))).await?;
            revealed.extend(sums.signed().into_iter().map(|sum| sum as i32));
        }
    }
    Ok(all)
}
