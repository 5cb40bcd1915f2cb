//! Where a linear model's rows are too few to hide in its sums. These are rules of thumb: a party's gradient is a sum
//! for each of its inputs, and half as many sums as unknowns can be enough to solve for those.

use base::node::NodeId;

use crate::objective::Labels;
use crate::protocol::channels::Channels;

/// Warns of the workers that may solve their gradients for the labels, and gives those. The unknowns are the training
/// rows outside the commonest class.
pub(super) fn label_readers(
    channels: &Channels<'_>,
    inputs: &[usize],
    labels: &Labels,
    training: &[u32],
) -> Vec<NodeId> {
    let commonest = labels.classes.as_ref().map_or(0, |classes| {
        let mut counts = vec![0; classes.len()];
        training.iter().for_each(|&row| counts[labels.values[row as usize] as usize] += 1);
        counts.into_iter().max().unwrap_or(0)
    });
    let readers = channels.peers().zip(inputs).filter(|(_, count)| 2 * **count >= (training.len() - commonest).max(1));
    let warn = |(worker, count): (NodeId, &usize)| {
        channels.context.warn(format_args!(
            "{} has {count} inputs for {} training rows, so assume that it can work out the labels from its \
             own gradients. Trees send it none",
            channels.name(worker),
            training.len()
        ));
        worker
    };
    readers.map(warn).collect()
}

/// Whether a coordinator with so many `inputs` may solve its gradients for the worker's partial scores.
pub(super) fn shows_partial_scores(inputs: usize, training_rows: usize) -> bool {
    2 * inputs >= training_rows
}
