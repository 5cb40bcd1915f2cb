//! Random moves of a node's parameters: the genetic algorithm's children, and the derivative checks' probes.

use std::sync::Arc;

use autodiff::tensor::Tensor;
use base::error::Result;
use base::random::Stream;

use super::{Shard, Values, refusal};
use crate::protocol::network::Child;

impl Shard {
    /// `blend`·a + (1 − `blend`)·b for two slots, plus `deviation`·N(0, 1 / fan-in) on each coordinate.
    fn offspring(
        &self,
        &Child { parents: [a, b], blend }: &Child,
        deviation: f64,
        noise: &mut Stream,
    ) -> Result<Values> {
        let parents = self.slot(a)?.iter().zip(self.slot(b)?);
        let values = parents.zip(&self.model.parameters).map(|((a, b), parameter)| {
            let scale = deviation / (parameter.fan_in as f64).sqrt();
            let pairs = a.to_vec().into_iter().zip(b.to_vec());
            let values = pairs.map(|(a, b)| blend * a + (1.0 - blend) * b + scale * noise.normal());
            Arc::new(Tensor::collect(a.precision(), a.rows(), a.columns(), values))
        });
        Ok(values.collect())
    }

    /// Fills the first slots with the elites, then the children.
    pub(super) fn breed(&mut self, generation: u32, deviation: f64, elites: &[u8], children: &[Child]) -> Result<()> {
        if elites.len() + children.len() > self.slots.len() {
            return Err(refusal(format!("a population is limited to {}", self.slots.len())));
        }
        let mut noise = self.settings.noise.branch(&format!("generation {generation}"));
        let elites = elites.iter().map(|&elite| self.slot(elite).cloned());
        let children = children.iter().map(|child| self.offspring(child, deviation, &mut noise));
        let population = elites.chain(children).collect::<Result<Vec<_>>>()?;
        self.slots.iter_mut().zip(population).for_each(|(slot, values)| *slot = Some(values));
        Ok(())
    }

    fn direction(&self, direction: u32) -> Result<Stream> {
        if !self.settings.serves_derivative_checks {
            return Err(refusal("derivative checks are served in the study only"));
        }
        Ok(self.settings.noise.branch(&format!("direction {direction}")))
    }

    /// A slot, moved by `step` along a seeded direction.
    pub(super) fn shifted(&self, from: u8, direction: u32, step: f64) -> Result<Values> {
        self.offspring(&Child { parents: [from, from], blend: 1.0 }, step, &mut self.direction(direction)?)
    }

    /// This node's share of the derivative along a seeded direction.
    pub(crate) fn slope(&mut self, direction: u32) -> Result<f64> {
        let mut noise = self.direction(direction)?;
        let gradients = self.take_gradients()?.into_iter().zip(&self.model.parameters);
        let share = |(gradient, parameter): (Tensor, &crate::family::network::model::Parameter)| {
            gradient.to_vec().iter().map(|g| g * noise.normal()).sum::<f64>() / (parameter.fan_in as f64).sqrt()
        };
        Ok(gradients.map(share).sum())
    }
}
