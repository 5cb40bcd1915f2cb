//! Handing back the pages that the heap holds free.

use rustix::mm::{Advice, madvise};

use super::spill::resident;

/// Small enough to fit the heap's gaps, and never to be spilled.
const BLOCK: usize = 255 << 10;
/// A process that has less is left alone.
const LEAST: u64 = 100 << 20;

/// The heap keeps freed pages for lists of the same sizes. This hands them to the kernel, for when work with other sizes begins.
///
/// No heap lists its gaps, so they are found by filling them. Any block beyond those is never touched.
#[allow(unsafe_code, reason = "the kernel is told to take pages back")]
pub fn trim() {
    let Some(bytes) = resident().map(|[all, of_files]| all - of_files).filter(|&bytes| bytes >= LEAST) else { return };
    let take = |_| {
        let mut block = Vec::<u8>::new();
        block.try_reserve_exact(BLOCK).ok().map(|()| block)
    };
    let page = rustix::param::page_size();
    for block in &mut Vec::from_iter((0..bytes).step_by(BLOCK).map_while(take)) {
        let skipped = block.as_ptr().addr().wrapping_neg() % page;
        // SAFETY: these whole pages lie inside the block, which holds nothing.
        let _ = unsafe {
            madvise(block.as_mut_ptr().add(skipped).cast(), (BLOCK - skipped) / page * page, Advice::LinuxDontNeed)
        };
    }
}
