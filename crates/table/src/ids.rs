//! A table's ids.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::cell::append;
use super::fingerprint::Fingerprint;

/// Many short strings in one allocation.
#[derive(Clone, Debug, Default)]
pub(super) struct Strings {
    text: String,
    /// The lowest 32 bits of where each ends, and the first that ends past each further 4 GiB.
    ends: Vec<u32>,
    wraps: Vec<usize>,
}

impl Strings {
    pub(super) fn push(&mut self, text: &str) {
        append(&mut self.text, text);
        if self.text.len() >> u32::BITS > self.wraps.len() {
            self.wraps.push(self.ends.len());
        }
        self.ends.push(self.text.len() as u32);
    }

    #[inline]
    fn end(&self, index: usize) -> usize {
        self.wraps.iter().filter(|&&first| first <= index).count() << u32::BITS | self.ends[index] as usize
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &str {
        &self.text[index.checked_sub(1).map_or(0, |before| self.end(before))..self.end(index)]
    }

    /// The indices in the strings' bytewise order. Equal ones keep theirs.
    pub(super) fn order(&self) -> Vec<u32> {
        const KEY_BYTES: usize = 12;
        let bytes = |index: usize| self.get(index).as_bytes();
        let alike = |most: usize, index| bytes(0)[..most].iter().zip(bytes(index)).take_while(|(a, b)| a == b).count();
        let shared = (1..self.ends.len()).fold(self.ends.first().map_or(0, |&end| end as usize), alike);
        // Whole numbers sort much faster than strings. Each holds the bytes after those that all share, then the index.
        let key = |index: usize| {
            let (mut key, rest) = ((index as u128).to_be_bytes(), &bytes(index)[shared..]);
            key[..rest.len().min(KEY_BYTES)].copy_from_slice(&rest[..rest.len().min(KEY_BYTES)]);
            u128::from_be_bytes(key)
        };
        let mut keys: Vec<u128> = (0..self.ends.len()).into_par_iter().map(key).collect();
        keys.par_sort_unstable();
        for tied in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|tied| tied.len() > 1) {
            tied.sort_by_key(|&key| bytes(key as u32 as usize));
        }
        keys.iter().map(|&key| key as u32).collect()
    }

    pub(super) fn gather(&self, order: &[u32]) -> Self {
        let mut gathered = Self {
            text: String::with_capacity(self.text.len()),
            ends: Vec::with_capacity(order.len()),
            wraps: Vec::new(),
        };
        // Finding many before copying any lets their cache misses overlap.
        for indices in order.chunks(256) {
            let strings = Vec::from_iter(indices.iter().map(|&index| self.get(index as usize)));
            strings.into_iter().for_each(|text| gathered.push(text));
        }
        gathered
    }
}

fn has_leading_zero(id: &str) -> bool {
    matches!(id.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// It starts the key of a row whose id does not fit its form. No cell starts so.
const MISFIT: char = '\0';

/// The key of such a row, if so many `earlier` ones have the same `cell`.
pub(super) fn misfit_key(cell: &str, earlier: usize) -> String {
    format!("{MISFIT}{cell}{MISFIT}{earlier}")
}

/// Each list goes by row.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    /// The ids in their form. They are distinct, not empty, and sorted bytewise.
    pub(super) keys: Strings,
    /// As the table has them, unless that is the same.
    pub(super) written: Option<Strings>,
    /// For each of the `other_ids`. A row without one has an empty text.
    pub(super) others: Vec<Strings>,
}

impl Ids {
    #[inline]
    pub fn len(&self) -> usize {
        self.keys.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, row: usize) -> &str {
        self.keys.get(row)
    }

    /// As the table has it, so that a prediction can be joined back.
    pub fn written(&self, row: usize) -> &str {
        self.written.as_ref().unwrap_or(&self.keys).get(row)
    }

    /// How many ids a row can have.
    pub fn kinds(&self) -> usize {
        1 + self.others.len()
    }

    /// A row's id of one `kind`, if it has one that can be matched.
    #[inline]
    pub fn of_kind(&self, row: usize, kind: usize) -> Option<&str> {
        let id = kind.checked_sub(1).map_or(&self.keys, |other| &self.others[other]).get(row);
        Some(id).filter(|id| !id.is_empty() && !id.starts_with(MISFIT))
    }

    /// The row that has an id.
    pub fn find(&self, id: &str) -> Option<u32> {
        let mut rows = 0..self.len();
        while !rows.is_empty() {
            let middle = rows.start.midpoint(rows.end);
            match self.get(middle).cmp(id) {
                Ordering::Less => rows.start = middle + 1,
                Ordering::Equal => return Some(middle as u32),
                Ordering::Greater => rows.end = middle,
            }
        }
        None
    }

    pub fn fingerprint(&self) -> [u8; 32] {
        let mut hash = Fingerprint::new(blake3::Hasher::new());
        for row in 0..self.len() {
            hash.bytes(self.get(row).as_bytes());
            hash.bytes(&[0xff]);
            self.others.iter().for_each(|ids| hash.text(ids.get(row)));
        }
        hash.finish()
    }

    /// How many ids start with 0, if none of those is among the `matched` rows and chance cannot explain that.
    pub fn unmatched_with_zeros(&self, matched: &[u32]) -> Option<usize> {
        let has_zero = |row: usize| has_leading_zero(self.get(row));
        let count = (0..self.len()).filter(|&row| has_zero(row)).count();
        let others_missed = 1.0 - matched.len() as f64 / (self.len() - count + 1) as f64;
        let is_clear = libm::pow(others_missed, count as f64) < 1e-6;
        (is_clear && !matched.iter().any(|&row| has_zero(row as usize))).then_some(count)
    }

    /// What the ids look like, for people to compare after a poor overlap. Quotes none of them.
    pub fn form(&self) -> String {
        let ids = || (0..self.len()).filter_map(|row| self.of_kind(row, 0));
        let lengths = || ids().map(|id| id.chars().count());
        let length = match (lengths().min().unwrap_or(0), lengths().max().unwrap_or(0)) {
            (shortest, longest) if shortest == longest => format!("{shortest}"),
            (shortest, longest) => format!("{shortest} to {longest}"),
        };
        let has = |test: fn(char) -> bool| ids().any(|id| id.chars().any(test));
        let kinds = [
            (has(char::is_numeric), "digits"),
            (has(char::is_uppercase), "upper-case letters"),
            (has(char::is_lowercase), "lower-case letters"),
            (has(|c| c.is_alphabetic() && !c.is_uppercase() && !c.is_lowercase()), "letters without case"),
            (has(char::is_whitespace), "spaces"),
            (has(|c| !c.is_alphanumeric() && !c.is_whitespace()), "punctuation"),
        ];
        let kinds: Vec<_> = kinds.iter().filter(|kind| kind.0).map(|kind| kind.1).collect();

        let (count, kinds, zeros) = (self.len(), kinds.join(", "), ids().filter(|id| has_leading_zero(id)).count());
        let mut form = format!("{count} ids of {length} characters ({kinds}); {zeros} with leading zeros");
        let as_floats = ids().filter(|id| (id.ends_with(".0") || id.contains("E+")) && id.parse::<f64>().is_ok());
        if let count @ 1.. = as_floats.count() {
            form += &format!("; {count} rewritten as decimal numbers, as a spreadsheet does");
        }
        if !self.keys.text.is_ascii() {
            form += "; not all in ASCII, so each party's `encoding` must be right";
        }
        form
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_bytewise_whatever_the_strings_share() {
        let mut draws = fastrand::Rng::with_seed(1);
        for start in ["", "customer-000000000000"] {
            let mut text =
                |length| String::from_iter((0..draws.usize(..length)).map(|_| ['\0', 'a', 'é'][draws.usize(..3)]));
            let texts: Vec<String> =
                (0..500).map(|at| format!("{start}{}{}", "x".repeat(at % 3 * 7), text(9))).collect();
            let mut strings = super::Strings::default();
            texts.iter().for_each(|text| strings.push(text));
            let mut expected = Vec::from_iter(0..500);
            expected.sort_by_key(|&index| &texts[index as usize]);
            assert_eq!(strings.order(), expected);
        }
    }
}
