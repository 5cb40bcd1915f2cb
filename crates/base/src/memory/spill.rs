//! Memory that lies in temporary files. Each has no name and mode 0600, so it goes when it is freed or the process ends.
//!
//! The state is static, since an allocator has no context.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use memmap2::{MmapRaw, UncheckedAdvice};
use rustix::fs::{FallocateFlags, fallocate};

use super::limit::describe;
use crate::error::Error;
use crate::sync::lock;

/// How often the resident size is looked at, while anything is spilled.
const PAUSE: Duration = Duration::from_millis(4);

struct State {
    /// By address.
    files: BTreeMap<usize, MmapRaw>,
    failure: Option<Error>,
}

static STATE: Mutex<State> = Mutex::new(State { files: BTreeMap::new(), failure: None });
static CHANGED: Condvar = Condvar::new();
/// Zero until a budget is set. Nothing spills before that.
static BUDGET: AtomicU64 = AtomicU64::new(0);

/// From now on, the process keeps to about so many bytes, as long as a thread is in [`watch`].
pub fn set_budget(bytes: u64) {
    BUDGET.store(bytes, Relaxed);
}

pub fn budget() -> Option<u64> {
    Some(BUDGET.load(Relaxed)).filter(|&bytes| bytes > 0)
}

/// Unlike `/tmp`, the default is on a disk.
fn folder() -> PathBuf {
    std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty()).map_or("/var/tmp".into(), PathBuf::from)
}

/// So many bytes of zeros. Their room on the disk is taken now, since a write to memory has no way to fail.
pub(super) fn map(bytes: usize) -> io::Result<*mut u8> {
    let file = tempfile::tempfile_in(folder())?;
    rustix::io::retry_on_intr(|| fallocate(&file, FallocateFlags::empty(), 0, bytes as u64))?;
    let mapping = MmapRaw::map_raw(&file)?;
    let start = mapping.as_mut_ptr();
    lock(&STATE).files.insert(start.addr(), mapping);
    CHANGED.notify_all();
    Ok(start)
}

pub(super) fn is_mapped(start: *const u8) -> bool {
    lock(&STATE).files.contains_key(&start.addr())
}

/// Says whether [`map`] had given this address.
pub(super) fn unmap(start: *const u8) -> bool {
    let mapping = lock(&STATE).files.remove(&start.addr());
    mapping.is_some()
}

/// Has [`watch`] give the reason why so many `bytes` could not be spilled, and waits for the process to end.
pub(super) fn fail(bytes: usize, error: &io::Error) -> ! {
    let [bytes, budget] = [bytes as u64, BUDGET.load(Relaxed)].map(describe);
    let problem = format!(
        "it needs more than its {budget} of memory, and cannot put {bytes} more in a temporary file in {}: {error}. Free \
         some space there, set TMPDIR to a folder on a larger disk, or raise --memory",
        folder().display()
    );
    lock(&STATE).failure = Some(Error::failed(problem));
    CHANGED.notify_all();
    loop {
        std::thread::park();
    }
}

#[allow(unsafe_code, reason = "the kernel is told to take pages back")]
fn give_back(mapping: &MmapRaw) {
    // SAFETY: the mapping is shared, so its pages stay in the file, and are the same when they are next touched.
    let _ = unsafe { mapping.unchecked_advise(UncheckedAdvice::DontNeed) };
}

/// If a `list` is on disk, or is part of one that is, the pages of that which were touched leave this process's memory.
pub fn release<T>(list: &[T]) {
    let (state, address) = (lock(&STATE), list.as_ptr().addr());
    let before = state.files.range(..=address).next_back();
    before
        .filter(|(start, mapping)| address - *start < mapping.len())
        .into_iter()
        .for_each(|(_, mapping)| give_back(mapping));
}

/// The bytes that this process has in memory, and those of them that are pages of files.
fn resident() -> Option<[u64; 2]> {
    let text = std::fs::read_to_string("/proc/self/statm").ok()?;
    let mut sizes =
        text.split(' ').skip(1).map(|pages| Some(pages.parse::<u64>().ok()? * rustix::param::page_size() as u64));
    Some([sizes.next()??, sizes.next()??])
}

/// Releases all that is on disk whenever the process nears its budget. It returns only if it cannot be kept to that.
pub fn watch() -> Error {
    loop {
        let is_idle = |state: &mut State| state.files.is_empty() && state.failure.is_none();
        let mut state = CHANGED.wait_while(lock(&STATE), is_idle).unwrap_or_else(PoisonError::into_inner);
        if let Some(error) = state.failure.take() {
            return error;
        }
        let budget = BUDGET.load(Relaxed);
        if resident().is_some_and(|[all, of_files]| all > budget / 8 * 7 && of_files > (budget / 8).max(64 << 20)) {
            state.files.values().for_each(give_back);
        }
        drop(state);
        std::thread::sleep(PAUSE);
    }
}
