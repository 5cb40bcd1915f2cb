//! Adam, as in section 2 of Kingma and Ba (2015), where ε is added before the second moment's bias is corrected.

use std::sync::Arc;

use autodiff::tensor::{Real, Tensor, with_precision};
use base::error::Result;
use base::simd;

use crate::protocol::encoding::{List, Packed};
use crate::runtime::{Snapshot, SnapshotWriter};

/// How much of each of the two moments survives a step.
const DECAYS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;

/// The moments of each parameter's gradient. There are none before the first step.
#[derive(Default)]
pub(super) struct Adam {
    first: Vec<Arc<Tensor>>,
    second: Vec<Arc<Tensor>>,
}

impl Adam {
    /// Takes step `number`, counted from one, on the gradient plus `penalty` times the values.
    pub(super) fn step(
        &mut self,
        values: &mut [Arc<Tensor>],
        gradients: &[Tensor],
        number: u64,
        rate: f64,
        penalty: f64,
    ) {
        if self.first.is_empty() {
            let zeros = |like: &Tensor| Arc::new(Tensor::filled(like.precision(), like.rows(), like.columns(), 0.0));
            self.first = gradients.iter().map(zeros).collect();
            self.second = gradients.iter().map(zeros).collect();
        }
        let filled = DECAYS.map(|decay| 1.0 - libm::pow(decay, number as f64));
        let rate = rate * filled[1].sqrt() / filled[0];
        let moments = self.first.iter_mut().zip(&mut self.second);
        for ((value, gradient), (first, second)) in values.iter_mut().zip(gradients).zip(moments) {
            with_precision!(gradient.precision(), T => {
                let moments = [first, second].map(|moment| Arc::make_mut(moment).values_mut::<T>());
                update(Arc::make_mut(value).values_mut(), gradient.values(), moments, [rate, penalty]);
            });
        }
    }

    pub(super) fn save(&self, snapshot: &mut SnapshotWriter<'_>) {
        for moments in [&self.first, &self.second] {
            snapshot.put(&moments.iter().cloned().map(Packed).collect::<List<_>>());
        }
    }

    /// `fits` says whether tensors have the parameters' shapes.
    pub(super) fn restore(snapshot: &mut Snapshot, fits: impl Fn(&[Packed]) -> bool) -> Result<Self> {
        let [first, second]: [List<Packed>; 2] = snapshot.take()?;
        let has_stepped = !first.0.is_empty() || !second.0.is_empty();
        if has_stepped && !(fits(&first.0) && fits(&second.0)) {
            return Err(Snapshot::mismatch());
        }
        let [first, second] = [first, second].map(|moments| moments.0.into_iter().map(|moment| moment.0).collect());
        Ok(Self { first, second })
    }
}

fn update<T: Real>(values: &mut [T], gradient: &[T], [first, second]: [&mut [T]; 2], settings: [f64; 2]) {
    let ([rate, penalty], shares) = (settings.map(T::from_f64), DECAYS.map(|decay| T::from_f64(1.0 - decay)));
    let coordinates = values.iter_mut().zip(gradient).zip(first.iter_mut().zip(second));
    simd::vectorized(
        #[inline(always)]
        || {
            for ((x, &g), (first, second)) in coordinates {
                let slope = g + penalty * *x;
                *first += shares[0] * (slope - *first);
                *second += shares[1] * (slope * slope - *second);
                *x -= rate * *first / (second.sqrt() + T::from_f64(EPSILON));
            }
        },
    );
}
