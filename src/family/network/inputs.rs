//! A party's table as a network's inputs.

use std::sync::Arc;

use autodiff::tensor::{Features, Precision, Real, Tensor, with_precision};
use base::node::NodeId;
use base::random::Stream;
use table::Prepared;

use super::model::Rbf;
use crate::family::Setup;

/// A table with no more inputs than this is encoded once, so that a batch only copies rows.
const DENSE_VALUES: usize = 1 << 22;

/// What only the node that builds a model knows.
pub(super) struct LocalInputs {
    pub(super) node: NodeId,
    /// Its prepared columns, and how many there are.
    pub(super) table: Option<(Arc<dyn Features>, usize)>,
    pub(super) rbf: Option<Rbf>,
    pub(super) weights: Stream,
}

impl LocalInputs {
    /// `weights` draws the initial weights.
    pub(super) fn new(setup: &Setup, precision: Precision, weights: Stream) -> Self {
        let table = setup.prepared().map(|columns| (features(columns, precision), columns.width()));
        Self { node: setup.node, table, rbf: None, weights }
    }
}

fn features(table: &Arc<Prepared>, precision: Precision) -> Arc<dyn Features> {
    if table.rows() * table.width() > DENSE_VALUES {
        return Arc::new(OnDemand { table: table.clone(), precision });
    }
    Arc::new(batch(table, &Vec::from_iter(0..table.rows() as u32), precision))
}

pub(super) fn batch(table: &Prepared, rows: &[u32], precision: Precision) -> Tensor {
    with_precision!(precision, T => {
        Tensor::build::<T>(rows.len(), table.width(), |inputs| table.write_inputs(rows, inputs, T::from_f64))
    })
}

/// Encodes each batch as it is asked for.
struct OnDemand {
    table: Arc<Prepared>,
    precision: Precision,
}

impl Features for OnDemand {
    fn rows(&self) -> usize {
        self.table.rows()
    }

    fn batch(&self, rows: &[u32]) -> Tensor {
        batch(&self.table, rows, self.precision)
    }
}
