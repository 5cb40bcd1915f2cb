//! Scoring rows with a finished linear model.
//!
//! The coordinator holds a worker's weights, and the bits of that worker's row choose among them. Under `both` they do so on shares,
//! and otherwise the bits are sent. A worker of a release before 0.3.0 holds its own, and sends its part of each score.

use crate::family::bad_shard;
use crate::protocol::shares::SumSize;
use std::ops::Range;
use table::Workers;

use base::error::Result;
use base::node::NodeId;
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

/// The terms of a `worker` with this `layout`. Only the coordinator has their `worths`.
pub(super) fn terms(worker: NodeId, layout: &Layout, worths: Vec<i64>) -> Terms {
    let bits = bits(layout) as u32;
    Terms { size: SumSize { worker, bits, terms: bits }, worths }
}

/// At the coordinator: those of some `workers` that add to a score.
fn asked(channels: &Channels<'_>, model: &StoredLinear, workers: Workers) -> Vec<NodeId> {
    model.contributors(channels).filter(|worker| workers & worker.bit() != 0).collect()
}

fn are_shared(model: &StoredLinear, protect: Protect) -> bool {
    protect == Protect::Both && model.description.partners.is_some()
}

/// Asks some `workers` for their parts at some `positions`. Where ids are hidden, those are all that the coordinator has.
pub(super) fn begin(
    channels: &mut Channels<'_>,
    (model, protect): (&StoredLinear, Protect),
    workers: Workers,
    positions: Range<usize>,
) -> Result<()> {
    let (asked, lead) = (asked(channels, model, workers), channels.crew.lead);
    let (first, count) = (positions.start as u32, positions.len() as u32);
    asked.iter().try_for_each(|&worker| channels.send(worker, &Request::Score { first, count }))?;
    if are_shared(model, protect) && !asked.is_empty() && !asked.contains(&lead) {
        channels.send(lead, &Request::Lead { first, count })?;
    }
    channels.flush()
}

/// After that: each one's part of the scores there, row by row.
pub(super) async fn receive_parts(
    channels: &mut Channels<'_>,
    (setup, model): (&Setup, &StoredLinear),
    workers: Workers,
    positions: Range<usize>,
) -> Result<Vec<(NodeId, Vec<f64>)>> {
    let (asked, scores) = (asked(channels, model, workers), model.scores());
    let mut opened = Vec::new().into_iter();
    if are_shared(model, setup.protect) && !asked.is_empty() {
        let of_worker = |&worker: &NodeId| {
            let partner = model.partner(worker)?;
            Some(terms(
                worker,
                &partner.layout,
                (0..scores).flat_map(|score| partner.worths(score, partner.unit(score))).collect(),
            ))
        };
        let terms = asked.iter().map(of_worker).collect::<Option<_>>().ok_or_else(bad_shard)?;
        opened = open_parts(channels, setup, positions.clone(), terms).await?.into_iter();
    }
    let mut all = Vec::new();
    for worker in asked {
        let Some(partner) = model.partner(worker) else {
            let mut part = Vec::new();
            for rows in stretches(&setup.route, positions.clone(), 64 * scores) {
                part.extend(receive_numbers(channels, &setup.route, worker, [rows.len(), scores]).await?);
            }
            all.push((worker, part));
            continue;
        };
        let by_score = match setup.protect {
            Protect::Both => opened.by_ref().take(scores).collect(),
            _ => receive_sums(channels, &setup.route, (worker, partner), scores, positions.clone()).await?,
        };
        let units = Vec::from_iter((0..scores).map(|score| partner.unit(score)));
        let of_row = |row: usize| by_score.iter().zip(&units).map(move |(sums, unit)| f64::from(sums[row]) * unit);
        all.push((worker, (0..positions.len()).flat_map(of_row).collect()));
    }
    Ok(all)
}

/// Every party that takes part calls it. The coordinator learns each part in its units, by worker and then by score.
async fn open_parts(
    channels: &mut Channels<'_>,
    setup: &Setup,
    positions: Range<usize>,
    terms: Vec<Terms>,
) -> Result<Vec<Vec<i32>>> {
    let table = setup.quantized();
    let shares = select_sums(channels, setup, positions, terms, &|rows| planes(&table, rows)).await?;
    if channels.holds_no_shares() {
        return Ok(Vec::new());
    }
    reveal_sums(&mut setup.session.take(channels).await?.on(channels), &shares.concat()).await
}

/// The same for one worker, which sends its bits.
async fn receive_sums(
    channels: &mut Channels<'_>,
    route: &Route,
    (worker, partner): (NodeId, &PartnerWeights),
    scores: usize,
    positions: Range<usize>,
) -> Result<Vec<Vec<i32>>> {
    let worths = Vec::from_iter((0..scores).map(|score| partner.worths(score, partner.unit(score))));
    let mut by_score = vec![Vec::new(); scores];
    for rows in stretches(route, positions, bits(&partner.layout)) {
        let planes = route.receive_bits(channels, worker, rows.len(), bits(&partner.layout)).await?;
        by_score
            .iter_mut()
            .zip(&worths)
            .for_each(|(sums, worths)| sums.extend(chosen_sums(&planes, worths, rows.len())));
    }
    Ok(by_score)
}

/// After [`begin`] for every worker: the scores, row by row. The parties are added in the job's order.
pub(super) async fn margins(
    channels: &mut Channels<'_>,
    setup: &Setup,
    model: &StoredLinear,
    positions: Range<usize>,
) -> Result<Vec<f64>> {
    let mut sums = model.weights.scores(&setup.quantized(), positions.clone());
    for (_, part) in receive_parts(channels, (setup, model), Workers::MAX, positions).await? {
        sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
    }
    Ok(sums)
}

/// A worker's side of all those. It refuses any other request.
pub(super) async fn answer(
    channels: &mut Channels<'_>,
    setup: &Setup,
    model: &StoredLinear,
    request: &Request,
) -> Result<()> {
    let (route, table, scores) = (&setup.route, setup.quantized(), model.scores());
    let may_lead = channels.crew.has_followers() && !channels.holds_no_shares();
    let positions = match *request {
        Request::Lead { .. } if !may_lead => None,
        Request::Score { .. } | Request::Lead { .. } if route.is_hidden() => Some(0..table.rows),
        Request::Score { first, count } | Request::Lead { first, count } => {
            Some(first as usize..first as usize + count as usize)
        }
        _ => None,
    };
    let Some(positions) = positions.filter(|positions| positions.end <= table.rows) else {
        return Err(channels.unexpected(NodeId::COORDINATOR, "a request to score rows among the aligned ones"));
    };
    let (layout, lines) = (Layout::of_table(&table), route.lines().map_or(positions.clone(), |lines| 0..lines));
    if let Request::Lead { .. } = request {
        open_parts(channels, setup, lines, Vec::new()).await?;
    } else if model.holds_weights() {
        let records = |rows| model.weights.rounded_scores(&table, rows).into_iter().map(f64::to_bits).collect();
        for rows in stretches(route, positions, 64 * scores) {
            route.send_records(channels, rows, scores, records).await?;
        }
    } else if setup.protect == Protect::Both {
        open_parts(channels, setup, lines, vec![terms(setup.node, &layout, Vec::new())]).await?;
    } else {
        for rows in stretches(route, positions, bits(&layout)) {
            route.send_bits(channels, rows, bits(&layout), |rows| planes(&table, rows)).await?;
        }
    }
    Ok(())
}
