//! The ids that were scored on one day. Each day has a file of its own, whose entries' fields are a format.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entries::{Counts, is_zero};

/// It keeps the counts of buckets apart from those of ids.
const BUCKET_KEY: [u8; 32] = [1; 32];

type Times = HashMap<u64, u32, foldhash::fast::RandomState>;

/// An earlier release kept ids only as tags under a key.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tags {
    pub(super) key: [u8; 32],
    pub(super) times: Vec<(u64, u32)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DayEntry {
    pub(crate) at: Timestamp,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) scored: Vec<String>,
    /// Where ids are hidden: the bucket of each that was served, and how many a whole table had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) buckets: Vec<String>,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) hidden: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) unmatched: u64,
    /// A table's ids all count as unmatched until they have been matched. So many of those were then found.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) found: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) refused: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) sent: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tags: Option<Tags>,
    /// Whether the day ends here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_last: bool,
}

impl DayEntry {
    pub(super) fn is_empty(&self) -> bool {
        let counts = [self.hidden, self.unmatched, self.found, self.refused, self.sent];
        self.scored.is_empty() && self.buckets.is_empty() && self.tags.is_none() && counts == [0; 5]
    }
}

/// What a day's entries add up to.
#[derive(Default)]
pub(crate) struct Day {
    /// Those of its own file, and those that were imported.
    pub(super) own: Counts,
    pub(super) imported: Counts,
    pub(super) has_ended: bool,
    pub(super) latest: Timestamp,
    times: Times,
    earlier: Vec<([u8; 32], Times)>,
}

fn tag(key: &[u8; 32], id: &str) -> u64 {
    u64::from_le_bytes(*blake3::keyed_hash(key, id.as_bytes()).as_bytes().first_chunk().expect("it has 32"))
}

fn add(times: &mut Times, tag: u64, more: u32) {
    let count = times.entry(tag).or_default();
    *count = count.saturating_add(more);
}

impl Day {
    pub(super) fn take_in(&mut self, entry: DayEntry) {
        let DayEntry { at, scored, buckets, hidden, unmatched, found, refused, sent, tags, is_last } = entry;
        let hidden = hidden.saturating_add(buckets.len() as u64);
        self.own = self.own.plus(Counts {
            served: hidden.saturating_add(scored.len() as u64),
            unmatched,
            refused,
            sent,
            hidden,
        });
        buckets.iter().for_each(|bucket| add(&mut self.times, tag(&BUCKET_KEY, bucket), 1));
        self.own.unmatched = self.own.unmatched.saturating_sub(found);
        self.has_ended |= is_last;
        self.latest = self.latest.max(at);
        scored.iter().for_each(|id| add(&mut self.times, tag(&[0; 32], id), 1));
        if let Some(Tags { key, times }) = tags {
            if self.earlier.last().is_none_or(|(known, _)| *known != key) {
                self.earlier.push((key, Times::default()));
            }
            let (_, known) = self.earlier.last_mut().expect("there is one now");
            times.into_iter().for_each(|(tag, more)| add(known, tag, more));
        }
    }

    pub(crate) fn counts(&self) -> Counts {
        self.own.plus(self.imported)
    }

    pub(crate) fn times_of_bucket(&self, bucket: &str) -> u64 {
        self.times.get(&tag(&BUCKET_KEY, bucket)).map_or(0, |&times| times.into())
    }

    /// How often an id has been scored.
    pub(crate) fn times(&self, id: &str) -> u64 {
        let all = self.earlier.iter().map(|(key, times)| (key, times)).chain([(&[0; 32], &self.times)]);
        all.filter_map(|(key, times)| times.get(&tag(key, id))).map(|&times| u64::from(times)).sum()
    }
}
