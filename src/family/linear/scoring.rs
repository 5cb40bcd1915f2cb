//! Scoring rows with a finished linear model.
//!
//! The coordinator holds a worker's weights, and the bits of that worker's row choose among them. Under `both` they do so on shares,
//! and otherwise the bits are sent. A worker of a release before 0.3.0 holds its own, and sends its part of each score.

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use mpc::Shares;
use table::{Quantized, QuantizedColumn};

use super::layout::Layout;
use super::model::StoredLinear;
use super::partner::{NUMBER_BITS, PartnerWeights};
use super::weights::is_within_limit;
use crate::align::Route;
use crate::family::protection::{Terms, reveal_sums, select_sums};
use crate::family::{Protect, Setup};
use crate::protocol::channels::Channels;
use crate::protocol::linear::Request;

/// About the most words in one message of rows.
const MESSAGE_WORDS: usize = 1 << 20;

/// Those of a row: one for each bin, and each bit of each number.
pub(super) fn bits(layout: &Layout) -> usize {
    layout.inputs() + (NUMBER_BITS - 1) * layout.numbers().len()
}

/// A plane for each of those, at some `positions`.
pub(super) fn planes(table: &Quantized, positions: Range<usize>) -> Vec<u64> {
    let (words, mut all) = (positions.len().div_ceil(64), Vec::new());
    for column in &table.columns {
        match column {
            QuantizedColumn::Numbers(numbers) => {
                let word = |bit: usize, numbers: &[i16]| {
                    numbers.iter().rev().fold(0, |word, it| word << 1 | (it >> bit) as u64 & 1)
                };
                all.extend(
                    (0..NUMBER_BITS).flat_map(|bit| numbers[positions.clone()].chunks(64).map(move |it| word(bit, it))),
                );
            }
            QuantizedColumn::Bins { bins, count, .. } => {
                let first = all.len();
                all.resize(first + count * words, 0);
                let binned = bins[positions.clone()].iter().map(|&bin| usize::from(bin)).enumerate();
                binned
                    .filter(|(_, bin)| bin < count)
                    .for_each(|(row, bin)| all[first + bin * words + row / 64] |= 1 << (row % 64));
            }
        }
    }
    all
}

/// For each of so many `rows`: the sum of the `worths` of its bits that are set, in as many of the `planes`.
pub(super) fn chosen_sums(planes: &[u64], worths: &[i64], rows: usize) -> Vec<i32> {
    let mut sums = vec![0_i32; rows];
    for (plane, &worth) in planes.chunks(rows.div_ceil(64).max(1)).zip(worths) {
        for (sums, &word) in sums.chunks_mut(64).zip(plane) {
            sums.iter_mut()
                .enumerate()
                .for_each(|(row, sum)| *sum = sum.wrapping_add(worth as i32 * (word >> row & 1) as i32));
        }
    }
    sums
}

/// How both ends cut some `positions` into messages, where a row takes so many `bits`.
fn stretches(route: &Route, positions: Range<usize>, bits: usize) -> impl Iterator<Item = Range<usize>> {
    route.stretches(positions, 64 * (MESSAGE_WORDS / bits.max(1)).max(1))
}

/// So many numbers for each of some `rows`, from a `worker`.
pub(super) async fn receive_numbers(
    channels: &mut Channels<'_>,
    route: &Route,
    worker: NodeId,
    [rows, width]: [usize; 2],
) -> Result<Vec<f64>> {
    let numbers =
        Vec::from_iter(route.receive_records(channels, worker, rows, width).await?.into_iter().map(f64::from_bits));
    let are_usable = numbers.iter().all(|&number| is_within_limit(number));
    are_usable.then_some(numbers).ok_or_else(|| channels.unexpected(worker, "finite numbers for each row"))
}

/// At the coordinator: shares of the worker's part of each score at some `positions`. `unit` gives each score's.
pub(super) async fn shared_parts(
    channels: &mut Channels<'_>,
    setup: &Setup,
    partner: &PartnerWeights,
    (positions, units): (Range<usize>, &[f64]),
) -> Result<Vec<Shares>> {
    let worths = &Vec::from_iter(units.iter().enumerate().flat_map(|(score, &unit)| partner.worths(score, unit)));
    let bits = bits(&partner.layout);
    select_sums(
        channels,
        setup,
        positions,
        Terms { bits, planes: &|_| Vec::new(), scores: units.len(), count: bits, worths },
    )
    .await
}

/// The worker's side of that.
pub(super) async fn share_parts(
    channels: &mut Channels<'_>,
    setup: &Setup,
    scores: usize,
    positions: Range<usize>,
) -> Result<Vec<Shares>> {
    let table = setup.quantized();
    let (bits, planes) = (bits(&Layout::of_table(&table)), &|rows| planes(&table, rows));
    select_sums(channels, setup, positions, Terms { bits, planes, scores, count: bits, worths: &[] }).await
}

/// At the coordinator: one `worker`'s part of the scores at some `positions`, row by row.
pub(super) async fn receive_part(
    channels: &mut Channels<'_>,
    setup: &Setup,
    (model, worker): (&StoredLinear, NodeId),
    positions: Range<usize>,
) -> Result<Vec<f64>> {
    let (route, scores, mut part) = (&setup.route, model.scores(), Vec::new());
    let Some(partner) = model.partner(worker) else {
        for rows in stretches(route, positions, 64 * scores) {
            part.extend(receive_numbers(channels, route, worker, [rows.len(), scores]).await?);
        }
        return Ok(part);
    };
    let units = Vec::from_iter((0..scores).map(|score| partner.unit(score)));
    let mut by_score = vec![Vec::new(); scores];
    if setup.protect == Protect::Both {
        let shares = shared_parts(channels, setup, partner, (positions.clone(), &units)).await?;
        by_score = setup.session.run(channels, async |session| reveal_sums(session, &shares).await).await?;
    } else {
        let worths = Vec::from_iter(units.iter().enumerate().map(|(score, &unit)| partner.worths(score, unit)));
        for rows in stretches(route, positions.clone(), bits(&partner.layout)) {
            let planes = route.receive_bits(channels, worker, rows.len(), bits(&partner.layout)).await?;
            by_score
                .iter_mut()
                .zip(&worths)
                .for_each(|(sums, worths)| sums.extend(chosen_sums(&planes, worths, rows.len())));
        }
    }
    Ok((0..positions.len())
        .flat_map(|row| by_score.iter().zip(&units).map(move |(sums, unit)| f64::from(sums[row]) * unit))
        .collect())
}

/// The worker's side of that.
pub(super) async fn give_part(
    channels: &mut Channels<'_>,
    setup: &Setup,
    model: &StoredLinear,
    positions: Range<usize>,
) -> Result<()> {
    let (route, table, scores) = (&setup.route, setup.quantized(), model.scores());
    if model.holds_weights() {
        let records = |rows| model.weights.rounded_scores(&table, rows).into_iter().map(f64::to_bits).collect();
        for rows in stretches(route, positions, 64 * scores) {
            route.send_records(channels, rows, scores, records).await?;
        }
    } else if setup.protect == Protect::Both {
        let shares = share_parts(channels, setup, scores, route.lines().map_or(positions, |lines| 0..lines)).await?;
        setup.session.run(channels, async |session| reveal_sums(session, &shares).await).await?;
    } else {
        let bits = bits(&Layout::of_table(&table));
        for rows in stretches(route, positions, bits) {
            route.send_bits(channels, rows, bits, |rows| planes(&table, rows)).await?;
        }
    }
    Ok(())
}

/// Asks the workers for their parts at some `positions`. Where ids are hidden, those are all that the coordinator has.
pub(super) fn begin(channels: &mut Channels<'_>, model: &StoredLinear, positions: Range<usize>) -> Result<()> {
    let request = Request::Score { first: positions.start as u32, count: positions.len() as u32 };
    model.contributors(channels).try_for_each(|worker| channels.send(worker, &request))?;
    channels.flush()
}

/// After that, the scores there, row by row. The parties are added in the job's order.
pub(super) async fn margins(
    channels: &mut Channels<'_>,
    setup: &Setup,
    model: &StoredLinear,
    positions: Range<usize>,
) -> Result<Vec<f64>> {
    let mut sums = model.weights.scores(&setup.quantized(), positions.clone());
    for worker in model.contributors(channels) {
        let part = receive_part(channels, setup, (model, worker), positions.clone()).await?;
        sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
    }
    Ok(sums)
}

/// A worker's side of both. It refuses any other request.
pub(super) async fn answer(
    channels: &mut Channels<'_>,
    setup: &Setup,
    model: &StoredLinear,
    request: &Request,
) -> Result<()> {
    match *request {
        Request::Score { .. } if setup.route.is_hidden() => {
            give_part(channels, setup, model, 0..setup.quantized().rows).await
        }
        Request::Score { first, count } if first as usize + count as usize <= setup.quantized().rows => {
            give_part(channels, setup, model, first as usize..first as usize + count as usize).await
        }
        _ => Err(channels.unexpected(NodeId::COORDINATOR, "a request to score rows among the aligned ones")),
    }
}
