//! Blocks of 128 bits, and AES-128 on many at once. RustCrypto's `aes` picks the processor's instructions at run time.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use crate::channel::Malformed;

/// On the wire and to AES, its bytes are little-endian.
pub type Block = u128;

const _: () = assert!(cfg!(target_endian = "little"), "blocks are cast to bytes");

/// The first half of a hash.
#[inline]
pub(crate) fn block_of(hash: &[u8; 32]) -> Block {
    Block::from_le_bytes(*hash.first_chunk().expect("a hash is longer"))
}

/// All ones if the lowest bit is set, and otherwise zero. Secrets choose by such masks, never by a branch.
#[inline(always)]
pub(crate) fn mask(bit: Block) -> Block {
    (bit & 1).wrapping_neg()
}

/// Each block as its low and high word, which the compiler can work on in vectors.
#[inline(always)]
pub(crate) fn words(blocks: &mut [Block]) -> &mut [[u64; 2]] {
    bytemuck::cast_slice_mut(blocks)
}

pub(crate) fn to_bytes(blocks: &[Block]) -> &[u8] {
    bytemuck::cast_slice(blocks)
}

/// A peer's bytes, which must be those of `count` blocks.
pub(crate) fn from_bytes(bytes: &[u8], count: usize) -> Result<Vec<Block>, Malformed> {
    if bytes.len() != count * size_of::<Block>() {
        return Err(Malformed("transfers of the wrong length"));
    }
    Ok(bytes.as_chunks().0.iter().map(|&bytes| Block::from_le_bytes(bytes)).collect())
}

#[inline(always)]
pub(crate) fn xor_into(blocks: &mut [Block], others: &[Block]) {
    let (words, others): (&mut [u64], &[u64]) = (bytemuck::cast_slice_mut(blocks), bytemuck::cast_slice(others));
    words.iter_mut().zip(others).for_each(|(word, other)| *word ^= other);
}

/// AES-128 under one key.
pub(crate) struct Permutation(Aes128Enc);

impl Permutation {
    pub(crate) fn new(key: Block) -> Self {
        Self(Aes128Enc::new(&key.to_le_bytes().into()))
    }

    pub(crate) fn apply(&self, blocks: &mut [Block]) {
        self.0.encrypt_blocks(Array::cast_slice_from_core_mut(bytemuck::cast_slice_mut(blocks)));
    }

    pub(crate) fn apply_into(&self, blocks: &[Block], results: &mut [Block]) {
        let blocks = Array::cast_slice_from_core(bytemuck::cast_slice(blocks));
        let results = Array::cast_slice_from_core_mut(bytemuck::cast_slice_mut(results));
        self.0.encrypt_blocks_b2b(blocks, results).expect("there is a result for each block");
    }

    /// Counter mode, from block number `first`.
    #[inline(always)]
    pub(crate) fn fill(&self, first: u64, blocks: &mut [Block]) {
        words(blocks).iter_mut().zip(first..).for_each(|(words, counter)| *words = [counter, 0]);
        self.apply(blocks);
    }
}

#[cfg(test)]
mod tests {
    /// FIPS 197, appendix C.1.
    #[test]
    fn the_permutation_is_aes_128() {
        let [key, mut block, expected] = [
            0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f,
            0x0011_2233_4455_6677_8899_aabb_ccdd_eeff,
            0x69c4_e0d8_6a7b_0430_d8cd_b780_70b4_c55a,
        ]
        .map(u128::swap_bytes);
        super::Permutation::new(key).apply(std::slice::from_mut(&mut block));
        assert_eq!(block, expected);
    }
}
