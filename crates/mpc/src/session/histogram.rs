//! Counting how often each value occurs among some shares, without showing where.
//!
//! The second party shuffles the shares by an order of its own, and the values are then revealed. In a uniform order they show
//! their counts and nothing else, whatever the first party has put in its shares.

use base::error::Result;

use super::Session;
use super::reveal::{Purpose, To};
use crate::random::SecretRandom;
use crate::shares::{Shares, Side};

impl Session<'_> {
    /// The first party learns the count of each value that the `cells` can have, and the second nothing.
    pub async fn histogram(&mut self, purpose: impl Purpose, cells: Shares) -> Result<Vec<u64>> {
        let is_first = self.side() == Side::First;
        let order = if is_first { Vec::new() } else { SecretRandom::new()?.order(cells.count()) };
        let cells = self.permute(Side::Second, order, cells, 1).await?;

        let mut counts = vec![0; usize::from(is_first) << cells.width];
        let values = self.reveal(purpose, To::First(&cells)).await?.unsigned();
        values.into_iter().for_each(|cell| counts[cell as usize] += 1);
        Ok(counts)
    }
}
