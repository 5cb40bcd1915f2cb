//! Standardising columns.

use autodiff::tensor::Tensor;

/// A nearly constant column is not blown up to unit variance.
const LEAST_DEVIATION: f64 = 0.05;

/// Z(x) = (x + shift) · scale: each column less its mean, over its standard deviation or 0.05 if that is more.
#[derive(Clone, Debug)]
pub(crate) struct Scaling {
    pub(super) shift: Tensor,
    pub(super) scale: Tensor,
}

impl Scaling {
    pub(crate) fn fit(training: &Tensor) -> Self {
        let (values, count, columns) = (training.to_vec(), training.rows() as f64, training.columns());
        let column = |column: usize| values.iter().skip(column).step_by(columns);
        let means: Vec<f64> = (0..columns).map(|at| column(at).sum::<f64>() / count).collect();
        let scales = means.iter().enumerate().map(|(at, mean)| {
            let deviation = (column(at).map(|x| (x - mean) * (x - mean)).sum::<f64>() / count).sqrt();
            1.0 / if deviation > LEAST_DEVIATION { deviation } else { LEAST_DEVIATION }
        });
        let shift = Tensor::collect(training.precision(), 1, columns, means.iter().map(|mean| -mean));
        Self { shift, scale: Tensor::collect(training.precision(), 1, columns, scales) }
    }

    pub(crate) fn apply(&self, table: &Tensor) -> Tensor {
        let (shift, scale) = (self.shift.to_vec(), self.scale.to_vec());
        let values = table.to_vec().into_iter().zip(shift.iter().zip(&scale).cycle());
        let scaled = values.map(|(x, (shift, scale))| (x + shift) * scale);
        Tensor::collect(table.precision(), table.rows(), table.columns(), scaled)
    }
}
