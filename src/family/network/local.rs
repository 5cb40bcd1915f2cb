//! One node's shard of a job's network, built on its own columns. The coordinator and the workers do this alike.

use autodiff::tensor::Features;
use base::context::RunContext;
use base::error::{Error, Result};
use base::random::Stream;

use super::inputs::LocalInputs;
use super::model::Rbf;
use super::shard::{Shard, UpdateSettings};
use super::{Network, NetworkKind, size};
use crate::family::{Setup, StoredShard};
use crate::protocol::network::Begin;

/// The most training rows that radial features are standardised on.
const RBF_SAMPLE: usize = 4096;

/// A fresh shard.
pub(super) fn shard(network: &Network, setup: &Setup, begin: &Begin) -> Result<Shard> {
    let Network { architecture, training, seed } = network;
    // This hash of its training values is never sent. With known initial weights, others could invert its outputs.
    let secret = setup.fingerprint;
    let draws = Stream::secret(&secret, &format!("{seed} {}", architecture.participants[setup.node].name));
    let mut inputs = LocalInputs::new(setup, architecture.precision, draws.branch("weights"));
    if let Some((features, _)) = inputs.table.as_ref().filter(|_| architecture.kind == NetworkKind::Rbf) {
        inputs.rbf = Some(fit_radial(&**features, &setup.training, &begin.landmarks.0, architecture.landmarks)?);
    }
    let in_job = |error: Error| error.within(setup.job.display());
    let model = architecture.plan(setup.shape, &inputs).map_err(in_job)?;
    size::check(network, &inputs, &model, training.batch_size(setup.training.len())).map_err(in_job)?;
    let settings = UpdateSettings {
        penalty: training.penalty(architecture.is_layered(), setup.loss.is_regression(), setup.training.len()),
        // A softmax has twice the bound of one logit.
        curvature: setup.loss.hessian_bound * if setup.loss.is_regression() { 1.0 } else { 2.0 },
        noise: draws.branch("noise"),
        serves_derivative_checks: false,
    };
    Ok(Shard::new(model.draw(), settings))
}

fn fit_radial(features: &dyn Features, training: &[u32], landmarks: &[u32], count: usize) -> Result<Rbf> {
    if landmarks.len() != count || landmarks.iter().any(|row| training.binary_search(row).is_err()) {
        return Err(super::shard::refusal(format!("the landmarks must be {count} training rows")));
    }
    let sample: Vec<u32> = training.iter().step_by(training.len().div_ceil(RBF_SAMPLE)).copied().collect();
    Ok(Rbf::fit(&features.batch(&sample), &features.batch(landmarks), 0..count))
}

/// Whether this node's output is as wide as its input. Digests cover this answer, so it is still sent.
pub(super) fn is_output_as_wide(network: &Network, setup: &Setup) -> Result<bool> {
    let inputs = setup.prepared().map_or(0, |columns| columns.width());
    Ok((1..=network.architecture.output_width(setup.node, setup.shape)?).contains(&inputs))
}

/// Whether others could approximate this node's features from its outputs. If so, its user is warned.
///
/// One-hot inputs make a table wide but hide nothing, so the output is held against its numbers alone, if it has any.
pub(super) fn check_exposure(network: &Network, setup: &Setup, context: &RunContext) -> Result<bool> {
    let (columns, kind) = match setup.prepared().map_or((0, 0), |columns| columns.column_counts()) {
        (0, categories) => (categories, "categories"),
        (numbers, _) => (numbers, "numbers"),
    };
    let outputs = network.architecture.output_width(setup.node, setup.shape)?;
    let exposed = (1..=outputs).contains(&columns);
    if exposed {
        context.warn(format_args!(
            "its output ({outputs} numbers a row) is at least as wide as its input's {columns} \
             columns of {kind}, so its features can be approximated from it"
        ));
    }
    Ok(exposed)
}

pub(super) fn stored(network: &Network, shard: &Shard) -> StoredShard {
    StoredShard {
        architecture: serde_json::value::to_raw_value(&network.architecture).expect("it has only string keys"),
        tensors: shard.named().map(|(name, tensor)| (name.to_owned(), tensor.clone())).collect(),
    }
}
