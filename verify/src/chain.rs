//! The line format, and the BLAKE3 chain that ties each record to all those before it.

use crate::record::Record;

/// Starts every record. The digit is the version of the log format.
pub const PREFIX: &str = "@cotangent/1";

/// The head of a log: how many records it holds, and their hash.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chain {
    records: u64,
    head: [u8; 32],
}

impl Chain {
    /// Extends the chain and returns the record's line, `PREFIX NUMBER HASH JSON`, with its newline.
    pub fn append(&mut self, record: &Record) -> String {
        let json = serde_json::to_string(record).expect("a record has only string keys");
        let hash = self.extend(&json);
        format!("{PREFIX} {} {hash} {json}\n", self.records)
    }

    /// Takes in a record as it is spelled on its line, and returns the hash that the line must carry.
    pub(crate) fn extend(&mut self, json: &str) -> String {
        let hash = blake3::Hasher::new().update(&self.head).update(json.as_bytes()).finalize();
        self.records += 1;
        self.head = *hash.as_bytes();
        hash.to_hex()[..32].to_owned()
    }
}
