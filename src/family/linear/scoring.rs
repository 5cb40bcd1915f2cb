//! Scoring rows with a finished linear model: each worker sends its partial scores, on a fine grid.

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use table::Quantized;

use super::weights::{Weights, is_within_limit};
use crate::align::Route;
use crate::family::Participant;
use crate::protocol::channels::Channels;
use crate::protocol::linear::Request;

/// The most scores that one request asks for, beside one row's.
const REQUEST_VALUES: usize = 1 << 20;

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

/// The scores at some positions, row by row. The `parties` are added in the job's order.
pub(super) async fn margins(
    channels: &mut Channels<'_>,
    (route, parties): (&Route, &[Participant]),
    own: &Weights,
    table: &Quantized,
    positions: Range<usize>,
) -> Result<Vec<f64>> {
    let scores = own.offsets.len();
    let workers = channels.peers().filter(|&worker| parties[worker].has_table);
    let mut all = Vec::new();
    for rows in route.stretches(positions, (REQUEST_VALUES / scores).max(1)) {
        let request = Request::Score { first: rows.start as u32, count: route.told(rows.len()) };
        workers.clone().try_for_each(|worker| channels.send(worker, &request))?;
        channels.flush()?;
        let mut sums = own.scores(table, rows.clone());
        for worker in workers.clone() {
            let part = receive_numbers(channels, route, worker, [rows.len(), scores]).await?;
            sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
        }
        all.extend(sums);
    }
    Ok(all)
}

/// A worker's side of [`margins`]. It refuses any other request.
pub(super) async fn answer(
    channels: &mut Channels<'_>,
    route: &Route,
    request: &Request,
    own: &Weights,
    table: &Quantized,
) -> Result<()> {
    let Request::Score { first, count } = *request else {
        return Err(channels.unexpected(NodeId::COORDINATOR, "a request that fits the model"));
    };
    let positions = first as usize..first as usize + count as usize;
    if positions.end > table.rows || positions.len().saturating_sub(1) * own.offsets.len() > REQUEST_VALUES {
        return Err(channels.unexpected(NodeId::COORDINATOR, "rows among the aligned ones, and not too many"));
    }
    let records = |rows| own.rounded_scores(table, rows).into_iter().map(f64::to_bits).collect();
    route.send_records(channels, positions, own.offsets.len(), records).await
}
