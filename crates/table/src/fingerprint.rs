//! Hashes of what a table holds, which are the same however it was saved.

use super::Table;

/// Gathers short pieces, since BLAKE3 is several times faster on long inputs.
pub(super) struct Fingerprint {
    hasher: blake3::Hasher,
    block: Vec<u8>,
}

impl Fingerprint {
    const BLOCK_BYTES: usize = 1 << 16;

    pub(super) fn new(hasher: blake3::Hasher) -> Self {
        Self { hasher, block: Vec::with_capacity(2 * Self::BLOCK_BYTES) }
    }

    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.block.extend_from_slice(bytes);
        if self.block.len() >= Self::BLOCK_BYTES {
            self.hasher.update(&self.block[..Self::BLOCK_BYTES]);
            self.block.drain(..Self::BLOCK_BYTES);
        }
    }

    #[inline]
    pub(super) fn count(&mut self, count: usize) {
        self.bytes(&(count as u64).to_le_bytes());
    }

    /// All missing numbers are one.
    #[inline]
    pub(super) fn number(&mut self, value: f64) {
        self.bytes(&if value.is_nan() { u64::MAX } else { value.to_bits() }.to_le_bytes());
    }

    #[inline]
    pub(super) fn text(&mut self, text: &str) {
        self.count(text.len());
        self.bytes(text.as_bytes());
    }

    pub(super) fn finish(mut self) -> [u8; 32] {
        self.hasher.update(&self.block).finalize().into()
    }
}

impl Table {
    /// A hash of every id, column name and parsed value, and of the verbatim columns.
    pub fn fingerprint(&self) -> [u8; 32] {
        let mut hash = Fingerprint::new(blake3::Hasher::new_derive_key("cotangent whole table 1"));
        // A column with too many categories is never used, and its codes depend on the order of the rows.
        let columns = self.columns.iter().enumerate().filter(|(_, column)| !column.overflowed);
        let columns: Vec<(usize, Vec<&str>)> = columns.map(|(place, column)| (place, column.categories())).collect();
        hash.count(columns.len());
        columns.iter().for_each(|(place, _)| hash.text(&self.columns[*place].name));
        for row in 0..self.ids.len() {
            hash.text(self.ids.get(row));
            let values = self.row(row as u32);
            for (place, categories) in &columns {
                let value = values[*place];
                if categories.is_empty() { hash.number(value) } else { hash.text(categories[value as usize]) }
            }
            self.verbatim.iter().for_each(|column| hash.text(column.text(self.order[row] as usize)));
        }
        hash.finish()
    }
}
