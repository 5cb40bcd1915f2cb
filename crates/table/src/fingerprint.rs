//! Hashes of what a table holds, which are the same however it was saved.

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
        // Most pieces are short, and musl's `memcpy` is slow to start.
        match bytes.as_chunks::<8>() {
            (words @ ([] | [_] | [_, _]), rest) => {
                words.iter().for_each(|word| self.block.extend_from_slice(word));
                rest.iter().for_each(|&byte| self.block.push(byte));
            }
            _ => self.block.extend_from_slice(bytes),
        }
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
