//! Buffers that dropped tensors have left. Each step of training makes tensors of the sizes that the last one made, so
//! after the first step a tape's buffers are neither allocated nor cleared.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::thread::LocalKey;

/// What one thread keeps of one precision.
const COUNT_LIMIT: usize = 32;
const BYTE_LIMIT: usize = 8 << 20;

/// The newest is last.
#[derive(Default)]
pub struct Spares<T> {
    buffers: VecDeque<Vec<T>>,
    bytes: usize,
}

pub type ThreadSpares<T> = LocalKey<RefCell<Spares<T>>>;

/// A type whose buffers are kept.
pub trait Spare: Clone + Default + 'static {
    fn spares() -> &'static ThreadSpares<Self>;
}

fn bytes_of<T>(buffer: &Vec<T>) -> usize {
    buffer.capacity() * size_of::<T>()
}

/// So many values, which may be any. The caller must write each before it is read.
pub(crate) fn take<T: Spare>(count: usize) -> Vec<T> {
    let spare = T::spares().with_borrow_mut(|spares| {
        let buffer = spares.buffers.remove(spares.buffers.iter().rposition(|buffer| buffer.len() == count)?)?;
        spares.bytes -= bytes_of(&buffer);
        Some(buffer)
    });
    spare.unwrap_or_else(|| vec![T::default(); count])
}

/// The oldest buffers make room for it.
pub(crate) fn give<T: Spare>(buffer: Vec<T>) {
    if bytes_of(&buffer) > BYTE_LIMIT {
        return;
    }
    // A thread that is ending has no spares any more.
    let _ = T::spares().try_with(|spares| {
        let spares = &mut *spares.borrow_mut();
        spares.bytes += bytes_of(&buffer);
        spares.buffers.push_back(buffer);
        while spares.buffers.len() > COUNT_LIMIT || spares.bytes > BYTE_LIMIT {
            spares.bytes -= spares.buffers.pop_front().map_or(0, |oldest| bytes_of(&oldest));
        }
    });
}
