//! In tests, a record of the secrets and pads that this thread has used, which shows whether any served twice.

use std::cell::RefCell;
use std::collections::HashSet;

use super::Block;

#[derive(Default)]
pub struct Record {
    used: HashSet<Block>,
    pub repeats: usize,
    /// A planted fault: generators are keyed by their count since it was planted or [`restart`] was last called.
    fixed_keys: Option<u8>,
}

thread_local!(static RECORD: RefCell<Option<Record>> = const { RefCell::new(None) });

/// Does some work, and gives the record of it.
pub fn during<T>(has_fixed_keys: bool, work: impl FnOnce() -> T) -> (T, Record) {
    RECORD.set(Some(Record { fixed_keys: has_fixed_keys.then_some(0), ..Record::default() }));
    (work(), RECORD.take().expect("it was just begun"))
}

pub(super) fn note(secret: Block) {
    RECORD
        .with_borrow_mut(|record| record.iter_mut().for_each(|it| it.repeats += usize::from(!it.used.insert(secret))));
}

pub(super) fn note_all<T: bytemuck::Pod>(secret: &[T]) {
    note(super::block_of(blake3::hash(bytemuck::cast_slice(secret)).as_bytes()));
}

/// A process starts again.
pub fn restart() {
    RECORD.with_borrow_mut(|record| record.iter_mut().flat_map(|it| &mut it.fixed_keys).for_each(|count| *count = 0));
}

pub(super) fn planted_key() -> Option<[u8; 32]> {
    RECORD.with_borrow_mut(|record| {
        let count = record.as_mut()?.fixed_keys.as_mut()?;
        *count = count.wrapping_add(1);
        Some([*count; 32])
    })
}
