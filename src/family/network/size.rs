//! Refusing a network that is too large, before training starts and by the setting to shrink.

use std::fmt::Display;

use base::cause::Cause;
use base::error::{Error, Result};
use base::memory;
use base::node::NodeId;

use super::coordinator::query_window;
use super::inputs::LocalInputs;
use super::model::PlannedModel;
use super::{Architecture, Method, Network, NetworkKind, SCORING_CHUNK};

/// Checks a batch against the limits of a tape, and the parameters and tapes against this machine's memory.
pub(super) fn check(network: &Network, own: &LocalInputs, model: &PlannedModel, batch: usize) -> Result<()> {
    let Network { architecture, training, .. } = network;
    model.plan().circuit.check_size(batch).map_err(|error| {
        too_large(architecture, own, format!("in a `batch` of {batch} rows, which could also be lower, {error}"))
    })?;
    // A training row has values and cotangents. When it scores, the coordinator keeps a tape for each query in flight.
    let queries = if own.node.is_coordinator() { query_window(model.plan()) } else { 1 };
    let scored = own.table.as_ref().map_or(0, |(table, _)| table.rows()).min(SCORING_CHUNK * queries);
    let (parameters, tapes) =
        (model.parameter_bytes() * copies(training.method), model.row_bytes() * scored.max(2 * batch) as u64);
    let (needed, limit) = (parameters + tapes, memory::limit());
    if needed > limit {
        let [needed, limit] = [needed, limit].map(memory::describe);
        let by_batch = if tapes > parameters && 2 * batch > scored { ", which a lower `batch` would cut" } else { "" };
        let problem =
            format!("training its part takes over {needed} of memory{by_batch}, and this node can have {limit}");
        return Err(too_large(architecture, own, problem));
    }
    Ok(())
}

/// How many copies of its parameters a node is sure to hold at once: the first, those in training, those kept, and
/// one more for a step or a checkpoint; then the optimizer's own.
fn copies(method: Method) -> u64 {
    4 + match method {
        Method::Sgd => 1,
        Method::Adam => 3,
        Method::Genetic => 12,
        Method::EntropyBoost | Method::UniformBoost => 0,
    }
}

pub(super) fn too_large(architecture: &Architecture, own: &LocalInputs, problem: impl Display) -> Error {
    let setting = largest_setting(architecture, own);
    Error::new(Cause::BadModel, format!("the model is too large: {problem}. Shrink {setting}."))
}

/// The setting that makes the most weights.
fn largest_setting(architecture: &Architecture, own: &LocalInputs) -> String {
    let Architecture { kind, top, landmarks, participants, own_hidden, .. } = architecture;
    let weights = |inputs: usize, widths: &[usize]| -> usize {
        std::iter::once(&inputs).chain(widths).zip(widths).map(|(before, width)| before * width).sum()
    };
    let inputs = own.table.as_ref().map_or(1, |(_, width)| *width);
    // Every node builds the whole circuit, so the layers at fault may be another's.
    let nodes = (0..participants.len()).map(NodeId::at);
    let node = nodes.max_by_key(|&node| weights(inputs, architecture.hidden_of(node))).unwrap_or(own.node);
    let hidden = architecture.hidden_of(node);
    let joined = hidden.last().map_or(1, |width| width * (participants.len() - 1));
    let below = weights(inputs, hidden).max(inputs * landmarks);
    match kind {
        NetworkKind::Circuit => "the circuit in `file`".into(),
        _ if weights(joined, top) > below => "`top` under [model]".into(),
        NetworkKind::Rbf => "`landmarks` under [model]".into(),
        _ if own_hidden.get(node.index()).is_some_and(Option::is_some) => {
            format!("`hidden` of the worker {}", participants[node.index()].name)
        }
        _ if !hidden.is_empty() => "`hidden` under [model]".into(),
        _ => "the table, with `ignore`".into(),
    }
}
