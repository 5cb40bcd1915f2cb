//! The study's models. Each worker turns its share into partial logits, and the coordinator adds them.

use std::ops::Range;
use std::sync::Arc;

use autodiff::circuit::Op;
use autodiff::tensor::{Features, Precision, Tensor};
use base::error::Result;
use base::node::NodeId;
use base::random::Stream;

use super::Definition;
use super::definition::{ModelKind, NODES, Workload};
use crate::family::network::model::{ModelBuilder, Rbf, Scaling};
use crate::family::network::shard::{Shard, UpdateSettings, refusal};
use crate::protocol::network::Begin;

/// A worker's half of `count` things. The first worker takes the odd one.
fn half(count: usize, worker: usize) -> Range<usize> {
    if worker == 0 { 0..count.div_ceil(2) } else { count.div_ceil(2)..count }
}

/// The columns that a worker holds. Radial features need whole rows, so there the landmarks are divided instead.
pub(super) fn columns(workload: &Workload, worker: usize) -> Range<usize> {
    let count = workload.dataset.columns();
    if workload.model == ModelKind::Rbf { 0..count } else { half(count, worker) }
}

fn training_rows(workload: &Workload) -> Vec<u32> {
    (0..workload.dataset.sizes()[0] as u32).collect()
}

/// A worker's inputs, from the values in its shard file.
pub(super) fn inputs(workload: &Workload, worker: usize, values: Vec<f64>) -> Tensor {
    let (width, divisor) = (columns(workload, worker).len(), workload.dataset.divisor());
    let table = Tensor::collect(Precision::F64, values.len() / width, width, values.into_iter().map(|x| x / divisor));
    if workload.standardize { Scaling::fit(&table.gather(&training_rows(workload))).apply(&table) } else { table }
}

/// Builds one node's shard. A worker passes its `inputs`.
pub(super) fn shard(
    definition: &Definition,
    begin: &Begin,
    node: NodeId,
    inputs: Option<&Arc<Tensor>>,
) -> Result<Shard> {
    let workload = &definition.workloads[usize::from(begin.model)];
    let stream = |purpose| Stream::new(begin.seed, &format!("{} {} {purpose}", workload.name, NODES[node.index()]));
    let mut builder = ModelBuilder::new(node, Precision::F64, stream("weights"));
    let mut logits = Vec::new();
    for worker in 0..2 {
        builder.on(NodeId::worker(worker), &NODES[worker + 1].to_string());
        let own = inputs.filter(|_| node.place() == Some(worker));
        let (share, mut table) = (half(workload.width, worker), own.cloned());
        let mut width = columns(workload, worker).len();
        if workload.model == ModelKind::Rbf {
            table = table.map(|inputs| radial(workload, begin, inputs, share.clone())).transpose()?;
            width = share.len();
        }
        let mut last = builder.features(width, table.map(|table| table as Arc<dyn Features>));
        if workload.model == ModelKind::Mlp {
            last = builder.hidden("hidden", last, share.len(), Op::Tanh);
        }
        logits.push(builder.output(last, workload.dataset.classes(), worker == 0));
    }
    builder.on(NodeId::COORDINATOR, "logits");
    let output = builder.sum(&logits);
    let settings = UpdateSettings {
        penalty: definition.penalty,
        curvature: 0.5,
        noise: stream("noise"),
        serves_derivative_checks: true,
    };
    Ok(Shard::new(builder.finish(output, 2)?, settings))
}

/// Every row's radial features. They hold no parameter and the tables are small, so their circuit runs only once.
fn radial(workload: &Workload, begin: &Begin, inputs: Arc<Tensor>, share: Range<usize>) -> Result<Arc<Tensor>> {
    let (landmarks, training) = (&begin.landmarks.0, training_rows(workload));
    if landmarks.len() != workload.width || landmarks.iter().any(|&row| row as usize >= training.len()) {
        return Err(refusal(format!("the landmarks must be {} training rows", workload.width)));
    }
    Ok(Rbf::fit(&inputs.gather(&training), &inputs.gather(landmarks), share).features(inputs)?)
}
