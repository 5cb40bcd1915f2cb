//! Multiplying shared vectors by the parties' matrices.

use crate::channel::Link;
use crate::noisy::NoisyShares;
use crate::product::follower;
use base::error::Result;
use base::node::NodeId;

use super::{Multiplier, Session};
use crate::product::Product;
use crate::product::mutual::multiply_in_clear;
use crate::rlwe::Scale;

impl Session<'_> {
    /// For each of some products: Xᵀv for every node's X in turn, by input and then by vector. All take one exchange together, and a
    /// round trip more if there are followers.
    pub async fn products(&mut self, products: &[Product<'_>], scale: Scale) -> Result<Vec<NoisyShares>> {
        let mut lists = products.iter().flat_map(|product| &product.lists);
        assert!(lists.all(|list| list.width == scale.width()), "the vectors have the width of the results");
        let mut all = Vec::new();
        match &mut self.state.products {
            Multiplier::Absent => unreachable!("the session was given a matrix"),
            Multiplier::Encrypted(ends) => all = ends.multiply(&mut self.link, products, scale).await?,
            Multiplier::Clear => {
                for product in products {
                    all.push(multiply_in_clear(&mut self.link, product, scale).await?);
                }
            }
        }
        Ok(all.into_iter().map(|sums| NoisyShares::new(sums.concat(), scale)).collect())
    }

    /// This party's shares of so many terms that a `follower` has handed over. They have the width of the `scale`.
    pub async fn take_over(&mut self, follower: NodeId, count: usize, scale: Scale) -> Result<NoisyShares> {
        let link = &mut Link::new(self.link.channel, follower);
        Ok(NoisyShares::new(follower::take_over(link, self.state.side, count).await?, scale))
    }
}
