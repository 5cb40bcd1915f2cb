//! Putting shares in an order that only one party knows, on the oblivious switching network of Mohassel and Sadeghian ("How to
//! Hide Circuits in MPC", 2013).

use base::error::Result;

use super::{Session, benes};
use crate::channel::Message;
use crate::engine::Selection;
use crate::packed;
use crate::random::SecretRandom;
use crate::shares::{Shares, Side};

/// The most switches in one round trip. That bounds memory.
const BATCH_SWITCHES: usize = 1 << 20;

impl Session<'_> {
    /// Moves each of the `values` to its one of the `destinations`, which only their `owner` gives. The values are so many
    /// `lists` end to end, and each list moves alike.
    pub async fn permute(
        &mut self,
        owner: Side,
        destinations: Vec<u32>,
        mut values: Shares,
        lists: usize,
    ) -> Result<Shares> {
        let mut random = SecretRandom::new()?;
        let length = values.count() / lists;
        let settings = benes::settings(destinations);
        let mut settings = settings.iter().copied().cycle();
        let of_list =
            |list: usize| benes::switches(length).map(move |places| places.map(|place| list * length + place));
        let mut switches = (0..lists).flat_map(of_list).peekable();
        while switches.peek().is_some() {
            let batch = Vec::from_iter(switches.by_ref().take(BATCH_SWITCHES));
            let choices = Vec::from_iter(settings.by_ref().take(batch.len()));
            self.switch(owner, &mut values, &batch, &choices, &mut random).await?;
        }
        Ok(values)
    }

    /// A switch moves its choice times the difference of its values. The multiplexers run first, on random pads, so that no
    /// switch waits for another. The party without the order then says how its share of each difference departs from the pad.
    async fn switch(
        &mut self,
        owner: Side,
        cells: &mut Shares,
        switches: &[[usize; 2]],
        choices: &[u8],
        random: &mut SecretRandom,
    ) -> Result<()> {
        let Shares { words, width } = cells;
        let count = switches.len();
        let has_pads = self.side() != owner;
        let pads = Shares { words: if has_pads { random.words(count) } else { vec![0; count] }, width: *width };
        let products = self.multiplex(&[Selection::new(owner, choices.to_vec(), &pads, 0..count, 1)]).await?;

        // `moved` takes a switch's number and this party's share of its difference.
        let mut apply = |moved: &mut dyn FnMut(usize, u64) -> u64| {
            for (at, (&[lower, upper], &product)) in switches.iter().zip(&products[0].words).enumerate() {
                let moved = moved(at, words[upper].wrapping_sub(words[lower])).wrapping_add(product);
                words[lower] = words[lower].wrapping_add(moved);
                words[upper] = words[upper].wrapping_sub(moved);
            }
        };
        if has_pads {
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
