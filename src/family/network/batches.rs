//! The rows of each training step.

use std::sync::Arc;

use base::random::Stream;

/// Each epoch shuffles the training rows anew, and batches run on across epochs. A step's batch follows from its
/// number.
pub(super) struct Batches {
    training: Arc<[u32]>,
    size: usize,
    draws: Stream,
    /// The epoch that `order` is for.
    epoch: Option<usize>,
    order: Vec<u32>,
}

impl Batches {
    pub(super) fn new(training: Arc<[u32]>, size: usize, draws: Stream) -> Self {
        Self { training, size, draws, epoch: None, order: Vec::new() }
    }

    pub(super) fn training_rows(&self) -> usize {
        self.training.len()
    }

    pub(super) fn at(&mut self, step: u32) -> Vec<u32> {
        let (mut batch, count) = (Vec::with_capacity(self.size), self.training.len());
        while batch.len() < self.size {
            let place = step as usize * self.size + batch.len();
            let epoch = place / count;
            if self.epoch.replace(epoch) != Some(epoch) {
                self.training[..].clone_into(&mut self.order);
                self.draws.branch(&format!("epoch {epoch}")).shuffle(&mut self.order);
            }
            batch.extend(self.order[place % count..].iter().take(self.size - batch.len()));
        }
        batch
    }
}
