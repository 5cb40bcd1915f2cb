//! Follows one worker's tapes through a run, as ranges, so the cost does not depend on how many there are.

use std::collections::BTreeMap;

use crate::record::Link;

#[derive(Default)]
pub(crate) struct Ledger {
    next: u32,
    /// `first → end` of the tapes still held. No two ranges touch, so a held range lies within one of them.
    held: BTreeMap<u32, u32>,
}

impl Ledger {
    /// Takes in the next segment. It does not say how its three lists interleave, so making comes first.
    pub(crate) fn enter(&mut self, link: &Link) -> Result<(), String> {
        let tapes = &link.tapes;
        let mut ranges = tapes.made.iter().chain(&tapes.consumed).chain(&tapes.released);
        if let Some([first, end]) = ranges.find(|[first, end]| first >= end) {
            return Err(format!("the range [{first}, {end}) names no tape"));
        }
        tapes.made.iter().try_for_each(|&range| self.make(range))?;
        tapes.consumed.iter().try_for_each(|&range| self.remove(range, "consumed"))?;
        tapes.released.iter().try_for_each(|&range| self.remove(range, "released"))?;

        let consumed: u128 = tapes.consumed.iter().map(|[first, end]| u128::from(end - first)).sum();
        let count = |name: &str| u128::from(link.requests.get(name).copied().unwrap_or(0));
        let (reverse, boost) = (count("reverse"), count("boost"));
        if consumed != reverse + boost {
            return Err(format!("{consumed} tapes are consumed by {reverse} reverse and {boost} boost requests"));
        }
        Ok(())
    }

    pub(crate) fn first_held(&self) -> Option<u32> {
        self.held.keys().next().copied()
    }

    fn make(&mut self, [first, end]: [u32; 2]) -> Result<(), String> {
        if first != self.next {
            return Err(format!("tape {first} is made where tape {} comes next", self.next));
        }
        let joined = self.held.last_key_value().filter(|&(_, &end)| end == first).map(|(&start, _)| start);
        self.held.insert(joined.unwrap_or(first), end);
        self.next = end;
        Ok(())
    }

    fn remove(&mut self, [first, end]: [u32; 2], verb: &str) -> Result<(), String> {
        let around = self.held.range(..=first).next_back().map(|(&low, &high)| (low, high));
        let (low, high) = around.filter(|&(_, high)| high > first).unwrap_or((first, first));
        if high < end {
            let why = if high < self.next { "after it was consumed or released" } else { "before it was made" };
            return Err(format!("tape {high} is {verb} {why}"));
        }
        self.held.remove(&low);
        self.held.extend([(low, first), (end, high)].into_iter().filter(|(first, end)| first < end));
        Ok(())
    }
}
