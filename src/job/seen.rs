//! The rows that trained or validated a model, which `evaluate` must not pass off as new.
//!
//! A row is known by its id together with the coordinator's own cells, so a customer who comes back with other values is
//! new. Its label plays no part: leaving out only the rows whose label has stayed the same would bias every score.

use std::collections::BTreeMap;
use std::sync::Arc;

use autodiff::tensor::{Precision, Tensor};

const TENSOR: &str = "reference.seen";

/// The rows' hashes, ascending.
#[derive(Clone)]
pub(super) struct SeenRows(Arc<[f64]>);

/// A tensor holds so many of a hash's bits exactly.
fn shortened(hash: u64) -> f64 {
    (hash >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64
}

impl SeenRows {
    pub(super) fn new(hashes: impl Iterator<Item = u64>) -> Self {
        let mut hashes = Vec::from_iter(hashes);
        hashes.sort_unstable();
        Self(hashes.into_iter().map(shortened).collect())
    }

    pub(super) fn contains(&self, hash: u64) -> bool {
        self.0.binary_search_by(|known| known.total_cmp(&shortened(hash))).is_ok()
    }

    /// Adds them to the coordinator's shard.
    pub(super) fn store(&self, tensors: &mut BTreeMap<String, Tensor>) {
        tensors.insert(TENSOR.into(), Tensor::collect(Precision::F64, self.0.len(), 1, self.0.iter().copied()));
    }

    /// None for a shard that does not list them.
    pub(super) fn take(tensors: &mut BTreeMap<String, Tensor>) -> Option<Self> {
        Some(Self(tensors.remove(TENSOR)?.to_vec().into()))
    }
}
