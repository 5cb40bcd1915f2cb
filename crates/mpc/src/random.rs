//! Cryptographic generators: AES-256 in counter mode (NIST SP 800-38A, section 6.5).

use aes::Aes256;
use aes::cipher::{KeyIvInit, StreamCipher};
use base::error::Result;
use base::secret;

use crate::block::Block;

/// The bytes that a key expands to.
pub(crate) struct Keystream(ctr::Ctr64LE<Aes256>);

impl Keystream {
    pub(crate) fn new(key: &[u8; 32]) -> Self {
        Self(KeyIvInit::new(key.into(), &[0; 16].into()))
    }

    pub(crate) fn words(&mut self, count: usize) -> Vec<u64> {
        let mut bytes = vec![0; 8 * count];
        self.0.apply_keystream(&mut bytes);
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
    }
}

/// The source of every secret, error and mask. Only the operating system can key one, and none can be copied or stored,
/// so no draw is ever repeated.
pub struct SecretRandom(Keystream);

impl SecretRandom {
    /// Fails only if the operating system gives no random numbers.
    pub fn new() -> Result<Self> {
        #[cfg(test)]
        if let Some(key) = super::spent::planted_key() {
            return Ok(Self(Keystream::new(&key)));
        }
        Ok(Self(Keystream::new(&secret::random_bytes()?)))
    }

    pub(crate) fn bytes(&mut self) -> [u8; 32] {
        let mut bytes = [0; 32];
        self.0.0.apply_keystream(&mut bytes);
        bytes
    }

    pub(crate) fn byte(&mut self) -> u8 {
        let mut byte = [0];
        self.0.0.apply_keystream(&mut byte);
        byte[0]
    }

    /// An independent generator, for another thread.
    pub(crate) fn fork(&mut self) -> Self {
        Self(Keystream::new(&self.bytes()))
    }

    /// So many uniform words.
    pub fn words(&mut self, count: usize) -> Vec<u64> {
        self.0.words(count)
    }

    /// So many uniform blocks.
    pub fn blocks(&mut self, count: usize) -> Vec<Block> {
        let mut blocks = vec![0; count];
        self.0.0.apply_keystream(bytemuck::cast_slice_mut(&mut blocks));
        blocks
    }

    /// The numbers below `count` in a uniform order.
    pub fn order(&mut self, count: usize) -> Vec<u32> {
        let mut order = Vec::from_iter(0..count as u32);
        self.shuffle(&mut order);
        order
    }

    /// Fisher and Yates's shuffle.
    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        let mut words = Vec::new();
        for last in (1..items.len()).rev() {
            if words.is_empty() {
                words = self.words(last.min(1024));
            }
            let word = words.pop().expect("it was just filled");
            items.swap(last, ((u128::from(word) * (last as u128 + 1)) >> 64) as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    /// AES-256 of a zero block under a zero key, which is H in test case 13 of the GCM specification.
    #[test]
    fn the_keystream_is_aes_256() {
        let bytes: Vec<u8> = super::Keystream::new(&[0; 32]).words(2).into_iter().flat_map(u64::to_le_bytes).collect();
        assert_eq!(hex::encode(bytes), "dc95c078a2408989ad48a21492842087");
    }
}
