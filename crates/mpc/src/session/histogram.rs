//! Counting how often each value occurs among some shares, without showing where.
//!
//! The second party shuffles the shares by an order of its own, on the oblivious switching network of Mohassel and Sadeghian
//! ("How to Hide Circuits in MPC", 2013). The values are then revealed. In a uniform order they show their counts and nothing
//! else, whatever the first party has put in its shares.

use base::error::Result;

use super::reveal::{Purpose, To};
use super::{Session, benes};
use crate::channel::Message;
use crate::engine::Selection;
use crate::packed;
use crate::random::SecretRandom;
use crate::shares::{Shares, Side};

/// The most switches in one round trip. That bounds memory.
const BATCH_SWITCHES: usize = 1 << 22;

impl Session<'_> {
    /// The first party learns the count of each value that the `cells` can have, and the second nothing.
    pub async fn histogram(&mut self, purpose: impl Purpose, mut cells: Shares) -> Result<Vec<u64>> {
        let mut random = SecretRandom::new()?;
        let is_first = self.side() == Side::First;
        let settings = if is_first { Vec::new() } else { benes::settings(random.order(cells.count())) };
        let mut settings = settings.into_iter();
        let mut switches = benes::switches(cells.count()).peekable();
        while switches.peek().is_some() {
            let batch = Vec::from_iter(switches.by_ref().take(BATCH_SWITCHES));
            let choices = Vec::from_iter(settings.by_ref().take(batch.len()));
            self.switch(&mut cells, &batch, &choices, &mut random).await?;
        }
        let mut counts = vec![0; usize::from(is_first) << cells.width];
        self.reveal(purpose, To::First(&cells))
            .await?
            .unsigned()
            .into_iter()
            .for_each(|cell| counts[cell as usize] += 1);
        Ok(counts)
    }

    /// A switch moves its choice times the difference of its values. The multiplexers run first, on random pads, so that no
    /// switch waits for another. The first party then says how its share of each difference departs from the pad.
    async fn switch(
        &mut self,
        cells: &mut Shares,
        switches: &[[usize; 2]],
        choices: &[u8],
        random: &mut SecretRandom,
    ) -> Result<()> {
        let Shares { words, width } = cells;
        let count = switches.len();
        let is_first = self.side() == Side::First;
        let pads = Shares { words: if is_first { random.words(count) } else { vec![0; count] }, width: *width };
        let products = self.multiplex(&[Selection::new(Side::Second, choices.to_vec(), &pads, 0..count, 1)]).await?;

        // `moved` takes a switch's number and this party's share of its difference.
        let mut apply = |moved: &mut dyn FnMut(usize, u64) -> u64| {
            for (at, (&[lower, upper], &product)) in switches.iter().zip(&products[0].words).enumerate() {
                let moved = moved(at, words[upper].wrapping_sub(words[lower])).wrapping_add(product);
                words[lower] = words[lower].wrapping_add(moved);
                words[upper] = words[upper].wrapping_sub(moved);
            }
        };
        if is_first {
            let mut departures = Vec::with_capacity(count);
            apply(&mut |at, difference| {
                departures.push(difference.wrapping_sub(pads.words[at]));
                0
            });
            let mut message = Vec::new();
            packed::append(departures.into_iter(), *width, random.byte(), &mut message);
            return self.link.send_now(Message::Padded(message));
        }
        let message = self.link.receive_padded().await?;
        if message.len() != packed::length(count, *width) {
            return Err(self.link.unexpected("a number for each switch"));
        }
        let departures = Vec::from_iter(packed::read(&message, *width).take(count));
        apply(&mut |at, difference| difference.wrapping_add(departures[at]).wrapping_mul(choices[at].into()));
        Ok(())
    }
}
