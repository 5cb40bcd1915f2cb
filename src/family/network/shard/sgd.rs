//! Spending a gradient on one step of SGD.

use std::sync::Arc;

use autodiff::tensor::{Real, with_precision};
use base::error::Result;
use base::simd;

use super::Shard;
use crate::family::network::model::Layer;

impl Shard {
    pub(super) fn descend(&mut self, rate: f64, frozen: bool) -> Result<()> {
        let (gradients, penalty) = (self.take_gradients()?, self.settings.penalty);
        for (index, gradient) in gradients.iter().enumerate() {
            if frozen && self.model.parameters[index].layer == Layer::Hidden {
                continue;
            }
            let value = Arc::make_mut(&mut self.trained()[index]);
            with_precision!(gradient.precision(), T => {
                let (rate, penalty) = (T::from_f64(rate), T::from_f64(penalty));
                let pairs = value.values_mut::<T>().iter_mut().zip(gradient.values::<T>());
                simd::vectorized(#[inline(always)] || for (x, &g) in pairs {
                    *x -= rate * (g + penalty * *x);
                });
            });
        }
        Ok(())
    }
}
