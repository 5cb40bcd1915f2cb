//! What full trees cost the link under `both`.

use super::choice::Chooser;
use super::scores::entry_bits;
use crate::family::protection::{Forecast, LOOKUP_VALUES, batches, product_bytes, start_bytes};
use crate::family::trees::gradients::limits;
use crate::family::trees::packing::Packing;
use crate::family::trees::split::conditions;
use crate::family::trees::{Trees, columns};
use crate::family::{Protect, Setup};
use crate::objective::separate_scores;
use crate::protocol::traffic::Traffic;
use crate::protocol::trees::ColumnShape;

/// For each bit of a row's g and h: its plane of the table, and widening it.
const ENTRY_BIT_BYTES: usize = 21;
/// For a row that is held out: a fifth of a validation.
const HELD_OUT_BYTES: usize = 75;
/// For a batch of rows: rounding their scores, their tables, and their leaves. For a level: its vectors, and its
/// openings.
const ROW_EXCHANGES: usize = 14;
const LEVEL_EXCHANGES: usize = 7;

pub(super) fn of(settings: &Trees, setup: &Setup, shapes: &[Vec<ColumnShape>; 2], chooser: &Chooser) -> Forecast {
    let table = setup.quantized();
    let depth = settings.depth(setup);
    let outputs = setup.shape.outputs;
    let rows = table.training;
    let width = Packing::new(table.training, limits(setup)).width();
    let all = shapes[0].len() + shapes[1].len();
    let considered = |count: usize| (count * settings.columns(all, setup.loss).min(all)).div_ceil(all);
    let candidates = considered(shapes.iter().flatten().flat_map(|&shape| conditions(0, shape)).count());
    let inputs = shapes.each_ref().map(|shapes| columns::inputs_in(shapes));

    let (node_bytes, node_exchanges) = chooser.cost(candidates);
    let products: usize = inputs.iter().map(|&inputs| product_bytes(Protect::Both, rows, considered(inputs))).sum();
    let vectors = (width * (products + 6 * rows)) << (depth - 1);
    let of_rows = match setup.loss.is_quadratic {
        true => table.rows << (depth + 1),
        false => {
            rows * ENTRY_BIT_BYTES * entry_bits(limits(setup)).iter().sum::<u32>() as usize + (table.rows << depth)
        }
    };
    let bytes = node_bytes * ((1 << depth) - 1) + vectors + of_rows + (table.rows - rows) * HELD_OUT_BYTES;

    let level = |level: usize| LEVEL_EXCHANGES + node_exchanges * Chooser::batches(1 << level, candidates);
    let exchanges = ROW_EXCHANGES * batches(0..rows, LOOKUP_VALUES).count() + (0..depth).map(level).sum::<usize>();
    let step = Traffic { bytes: bytes as u64, round_trips: exchanges as u64 / 2 } * separate_scores(outputs) as u64;
    Forecast { start_bytes: start_bytes(Protect::Both, inputs[0] + inputs[1]), step }
}
