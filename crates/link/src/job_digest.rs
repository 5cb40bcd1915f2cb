//! How a greeting tells one job from another, and names the settings in which they differ.

use std::collections::{BTreeMap, BTreeSet};

use bincode::{Decode, Encode};

use super::frame::printable;

/// The most settings that a greeting lists, and the most that a refusal names.
const LISTED_LIMIT: usize = 48;
const NAMED_LIMIT: usize = 6;
/// What a greeting has room for beside the longest name.
const LISTED_BYTES: usize = 2816;
/// A key's length and its value's hash.
const ENTRY_BYTES: usize = 16;
/// If one of these differs, other differences only follow from it.
const DECISIVE: [&str; 4] = [JobDigest::COMMAND, "`version`", "`model.kind`", "`train.optimizer`"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct JobDigest {
    /// Two jobs are the same if this is.
    whole: [u8; 32],
    /// A short hash of each setting's value, which serves only to explain a refusal.
    settings: BTreeMap<String, [u8; 8]>,
}

impl JobDigest {
    /// The name of the setting that says what the nodes were started to do.
    pub const COMMAND: &str = "what the nodes were started to do (train, score or serve)";

    /// `settings` are pairs of a name, as a refusal gives it, and a value.
    pub fn new(settings: &BTreeMap<String, String>) -> Self {
        let whole = blake3::hash(serde_json::json!(settings).to_string().as_bytes()).into();
        let short = |value: &String| std::array::from_fn(|at| blake3::hash(value.as_bytes()).as_bytes()[at]);
        let mut bytes = 0;
        // Long names go last, so that they cannot crowd the others out.
        let mut by_length = Vec::from_iter(settings);
        by_length.sort_by_key(|(key, _)| key.len());
        let listed = by_length.into_iter().take(LISTED_LIMIT).take_while(|(key, _)| {
            bytes += key.len() + ENTRY_BYTES;
            bytes <= LISTED_BYTES
        });
        Self { whole, settings: listed.map(|(key, value)| (key.clone(), short(value))).collect() }
    }

    pub(super) fn whole(&self) -> &[u8; 32] {
        &self.whole
    }

    /// None for the same job. Otherwise a phrase such as " in `seed`", which may be empty.
    pub(super) fn difference(&self, other: &Self) -> Option<String> {
        if self.whole == other.whole {
            return None;
        }
        let keys: BTreeSet<&str> = self.settings.keys().chain(other.settings.keys()).map(String::as_str).collect();
        let differs = |key: &&str| self.settings.get(*key) != other.settings.get(*key);
        let differing = match DECISIVE.into_iter().find(differs) {
            Some(key) => vec![key],
            None => keys.into_iter().filter(differs).take(NAMED_LIMIT).collect(),
        };
        Some(if differing.is_empty() { String::new() } else { printable(&format!(" in {}", differing.join(", "))) })
    }
}
