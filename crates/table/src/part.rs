//! One of some equal parts of all ids. Every party finds an id in the same part.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

const MOST_PARTS: u16 = 1024;

static KEY: LazyLock<[u8; 32]> = LazyLock::new(|| blake3::derive_key("cotangent parts of ids 1", &[]));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Part {
    pub count: u16,
    /// Below the `count`.
    pub index: u16,
}

impl Part {
    pub(super) fn has(self, id: &str) -> bool {
        let hash: [u8; 8] =
            *blake3::keyed_hash(&KEY, id.as_bytes()).as_bytes().first_chunk().expect("a hash has 32 bytes");
        u64::from_le_bytes(hash) % u64::from(self.count) == u64::from(self.index)
    }
}

/// People count parts from 1, and Kubernetes from 0. So N/N is another name for 0/N.
impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.parse::<u16>(), count.parse())) {
            Some((Ok(index), Ok(count @ 1..=MOST_PARTS))) if index <= count => Ok(Self { count, index: index % count }),
            _ => Err(format!("write it as I/N, such as 2/8, with N at most {MOST_PARTS} and I at most N")),
        }
    }
}

impl Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Part {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Part> for String {
    fn from(part: Part) -> Self {
        part.to_string()
    }
}
