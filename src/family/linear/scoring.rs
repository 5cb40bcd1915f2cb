//! Scoring rows with a finished linear model: each worker sends its partial scores, on a fine grid.

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use base::ranges;
use table::Quantized;

use super::weights::Weights;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::linear::{Reply, Request};

/// The most scores that one request asks for, beside one row's.
const REQUEST_VALUES: usize = 1 << 20;

/// The scores at some positions, row by row. Parties are added in the job's order.
pub(super) async fn margins(
    channels: &mut Channels<'_>,
    own: &Weights,
    table: &Quantized,
    positions: Range<usize>,
) -> Result<Vec<f64>> {
    let (length, mut all) = ((REQUEST_VALUES / own.offsets.len()).max(1), Vec::new());
    for rows in ranges::cut(positions, length) {
        channels.broadcast(&Request::Score { first: rows.start as u32, count: rows.len() as u32 })?;
        channels.flush()?;
        let mut sums = own.scores(table, rows);
        for worker in channels.peers() {
            let is_usable = |&bits: &u64| super::weights::is_within_limit(f64::from_bits(bits));
            match channels.receive(worker, "send its partial scores").await? {
                // A worker without inputs has nothing to add.
                Reply::Scores(Bulk(part)) if [0, sums.len()].contains(&part.len()) && part.iter().all(is_usable) => {
                    sums.iter_mut().zip(part).for_each(|(sum, bits)| *sum += f64::from_bits(bits));
                }
                _ => return Err(channels.unexpected(worker, "a finite score for each row")),
            }
        }
        all.extend(sums);
    }
    Ok(all)
}

/// A worker's side of [`margins`]. It refuses any other request.
pub(super) fn answer(channels: &mut Channels<'_>, request: &Request, own: &Weights, table: &Quantized) -> Result<()> {
    let positions = match *request {
        Request::Score { .. } if table.columns.is_empty() => 0..0,
        Request::Score { first, count } => first as usize..first as usize + count as usize,
        _ => return Err(channels.unexpected(NodeId::COORDINATOR, "a request that fits the model")),
    };
    if positions.end > table.rows || positions.len().saturating_sub(1) * own.offsets.len() > REQUEST_VALUES {
        return Err(channels.unexpected(NodeId::COORDINATOR, "rows among the aligned ones, and not too many"));
    }
    let scores = own.rounded_scores(table, positions).into_iter().map(f64::to_bits).collect();
    channels.send(NodeId::COORDINATOR, &Reply::Scores(Bulk(scores)))
}
