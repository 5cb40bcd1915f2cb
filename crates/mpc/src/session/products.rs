//! Multiplying shared vectors by both parties' matrices.

use base::error::Result;

use super::{Multiplier, NoisyShares, Session};
use crate::product::Product;
use crate::product::mutual::multiply_in_clear;
use crate::rlwe::Scale;

impl Session<'_> {
    /// For each of some products, by side: Xᵀv for that party's X, by input and then by vector. All take one exchange
    /// together.
    pub async fn products(&mut self, products: &[Product<'_>], scale: Scale) -> Result<Vec<[NoisyShares; 2]>> {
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
        all.iter_mut().for_each(|sums| sums.rotate_left(self.side() as usize));
        Ok(all.into_iter().map(|sums| sums.map(|words| NoisyShares::new(words, scale))).collect())
    }
}
