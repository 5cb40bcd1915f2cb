//! The one place where shares become values.

use base::error::Result;

use super::{Session, SessionState};
use crate::channel::Message;
use crate::shares::{Shares, Side, low_bits};

/// A reason to reveal values. It travels with their shares, so the parties must agree on it.
pub trait Purpose: Copy {
    /// What stands for it on the wire.
    fn number(self) -> u32;

    /// Whether a party may ever learn values for this reason.
    fn may_go_to(self, side: Side) -> bool;
}

/// Who learns which values.
pub enum To<'a> {
    /// The first party learns these, and the second nothing.
    First(&'a Shares),
    /// By side: each party learns its own list, which may be the same one.
    Each([&'a Shares; 2]),
}

/// The values that this party has learned.
pub struct Revealed {
    words: Vec<u64>,
    width: u32,
}

impl Revealed {
    /// Each value, from zero up to two to the power of its width.
    pub fn unsigned(self) -> Vec<u64> {
        self.words
    }

    /// Each value, as the number nearest to zero that it stands for.
    pub fn signed(self) -> Vec<i64> {
        let spare = u64::BITS - self.width;
        self.words.into_iter().map(|word| (word << spare) as i64 >> spare).collect()
    }
}

impl SessionState {
    /// How many values have been revealed to a side for a purpose. Both parties count both sides.
    pub fn revealed(&self, purpose: impl Purpose, to: Side) -> u64 {
        self.revealed.get(&(purpose.number(), to)).copied().unwrap_or(0)
    }
}

impl Session<'_> {
    /// Reveals values by which both parties choose their next steps. If a share were wrong they would choose differently,
    /// and might each wait for the other. So they also compare what they have learned, in a second exchange.
    pub async fn reveal_to_both(&mut self, purpose: impl Purpose, shares: &Shares) -> Result<Vec<u64>> {
        let values = self.reveal(purpose, To::Each([shares, shares])).await?.unsigned();
        self.link.send_now(Message::Learned(values.clone()))?;
        match self.link.receive("confirm what was revealed").await? {
            Message::Learned(theirs) if theirs == values => Ok(values),
            _ => Err(self.blame("it has learned other values than this node, so a share was wrong")),
        }
    }
    /// Reveals some values, in one exchange. They are counted before any share is sent.
    pub async fn reveal(&mut self, purpose: impl Purpose, to: To<'_>) -> Result<Revealed> {
        let lists = match to {
            To::First(shares) => [shares, &Shares::zeros(0, shares.width)],
            To::Each(lists) => lists,
        };
        for (side, list) in Side::BOTH.into_iter().zip(lists).filter(|(_, list)| list.count() > 0) {
            assert!(purpose.may_go_to(side), "purpose {} is not for {side:?}", purpose.number());
            *self.state.revealed.entry((purpose.number(), side)).or_default() += list.count() as u64;
        }
        let [own, theirs] = [self.side(), self.side().other()].map(|side| lists[side as usize]);
        if theirs.count() > 0 {
            // A share's higher bits could tell of its carries, so they never leave.
            let words = theirs.words.iter().map(|word| word & low_bits(theirs.width)).collect();
            self.link.send_now(Message::Revealed(purpose.number(), words))?;
        }
        if own.count() == 0 {
            return Ok(Revealed { words: Vec::new(), width: own.width });
        }
        let mask = low_bits(own.width);
        match self.link.receive("reveal its shares").await? {
            Message::Revealed(stated, words)
                if stated == purpose.number()
                    && words.len() == own.count()
                    && words.iter().all(|&word| word <= mask) =>
            {
                let words = own.words.iter().zip(words).map(|(own, theirs)| own.wrapping_add(theirs) & mask).collect();
                Ok(Revealed { words, width: own.width })
            }
            _ => Err(self.link.unexpected("a share of each value that is to be revealed")),
        }
    }
}
