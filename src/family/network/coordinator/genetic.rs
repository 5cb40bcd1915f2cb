//! The genetic algorithm. It sends forward queries only, and its population lives in the nodes' first slots.

use base::error::Result;

use super::{Batch, Coordinator};
use crate::objective::BatchLoss;
use crate::protocol::encoding::List;
use crate::protocol::network::{Child, Order};

pub(crate) const POPULATION: usize = 8;
const ELITES: usize = 2;
/// Parents come from this many of the best.
const PARENTS: usize = 4;

/// Ranks the population on one batch and breeds the next, which has the best so far in slot zero.
pub(super) async fn generation(
    coordinator: &mut Coordinator<'_, '_>,
    objective: &BatchLoss,
    batch: Batch<'_>,
) -> Result<f64> {
    if batch.step == 0 {
        let children = List(vec![Child { parents: [0, 0], blend: 1.0 }; POPULATION - 1]);
        coordinator.order(Order::Breed { generation: 0, deviation: batch.rate, elites: List(vec![0]), children })?;
    }
    let mut ranking: Vec<u8> = (0..POPULATION as u8).collect();
    let losses = coordinator.compare(objective, &ranking, batch.rows).await?;
    ranking.sort_by(|&a, &b| losses[usize::from(a)].total_cmp(&losses[usize::from(b)]));

    let generation = batch.step + 1;
    let mut draws = batch.draws.branch(&format!("generation {generation}"));
    let child = |_| {
        let first = draws.below(PARENTS);
        let second = (first + 1 + draws.below(PARENTS - 1)) % PARENTS;
        Child { parents: [ranking[first], ranking[second]], blend: 1.5 * draws.uniform() - 0.25 }
    };
    let (elites, children) = (List(ranking[..ELITES].to_vec()), (ELITES..POPULATION).map(child).collect());
    coordinator.order(Order::Breed { generation, deviation: batch.rate, elites, children })?;
    Ok(losses[usize::from(ranking[0])])
}
