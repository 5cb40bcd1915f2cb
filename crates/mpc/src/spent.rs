//! In this crate's own tests, a record of the secrets and pads that this thread has used, which shows whether any
//! served twice.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use crate::block::{Block, block_of};

thread_local! {
    static USED: RefCell<Vec<Block>> = RefCell::default();
    /// A planted fault: generators are keyed by their count from here.
    pub(crate) static PLANTED: Cell<Option<u8>> = Cell::default();
}

pub(crate) fn note(secret: Block) {
    USED.with_borrow_mut(|used| used.push(secret));
}

pub(crate) fn note_all<T: bytemuck::Pod>(secret: &[T]) {
    note(block_of(blake3::hash(bytemuck::cast_slice(secret)).as_bytes()));
}

/// How many uses since the last call were of a secret that had served before.
pub(crate) fn repeats() -> usize {
    let used = USED.take();
    used.len() - HashSet::<&Block>::from_iter(&used).len()
}

pub(crate) fn planted_key() -> Option<[u8; 32]> {
    PLANTED.set(PLANTED.get().map(|count| count + 1));
    PLANTED.get().map(|count| [count; 32])
}
