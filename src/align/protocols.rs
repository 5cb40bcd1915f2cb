//! What ids are matched for, and which protocol that takes.

use crate::protocol::crew::Crew;
use mpc::SecretRandom;
use mpc::psi::{Hashes, Sizes};
use table::Ids;

/// Up to so many ids on both sides together, blinding each takes no longer than setting up transfers, and far fewer
/// bytes.
const BLINDED_LIMIT: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aim {
    /// A worker is told which of its rows are shared.
    Sharing,
    /// It is told a slot for each of its rows.
    Slots,
    /// It is told nothing, and will seal a record of each.
    Sealing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Blinded,
    Hashed,
}

impl Aim {
    /// What the ids themselves are matched for, where the coordinator's rows have so many `kinds`. Two workers may hold one row by
    /// different ids, and their shares must lie on one line. So a second pass then seals, on aliases.
    pub(super) fn at_first(self, kinds: usize, crew: Crew) -> Self {
        if self == Self::Sealing && kinds > 1 && crew.has_followers() { Self::Slots } else { self }
    }

    /// Chooses from the two public sizes. With an empty set there is nothing to match, and no protocol.
    pub(super) fn protocol(self, Sizes { receiver, sender }: Sizes) -> Option<Protocol> {
        let is_blinded = receiver + sender <= BLINDED_LIMIT && self != Self::Sealing;
        (receiver > 0 && sender > 0).then_some(if is_blinded { Protocol::Blinded } else { Protocol::Hashed })
    }
}

/// A party's ids. A row has up to one of each kind, and no two are the same.
pub(crate) trait IdList: Sync {
    fn rows(&self) -> usize;
    fn kinds(&self) -> usize;
    fn get(&self, row: usize, kind: usize) -> Option<&str>;
}

impl IdList for Ids {
    fn rows(&self) -> usize {
        self.len()
    }

    fn kinds(&self) -> usize {
        Ids::kinds(self)
    }

    fn get(&self, row: usize, kind: usize) -> Option<&str> {
        self.of_kind(row, kind)
    }
}

/// Those of every kind, for so many `rows` in turn. `row` gives each one's place among the `ids`.
pub(super) fn hashes<'a>(
    ids: &'a dyn IdList,
    rows: usize,
    row: impl Fn(usize) -> usize + Sync + 'a,
    random: &mut SecretRandom,
) -> Hashes<'a> {
    let kinds = ids.kinds();
    Hashes::of(rows * kinds, move |at| ids.get(row(at / kinds), at % kinds), random)
}
