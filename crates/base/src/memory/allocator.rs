//! The allocator that puts large lists on disk. No code that uses a list need know where it is, so no result can depend on that.
#![allow(unsafe_code, reason = "an allocator hands out raw memory from the kernel")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::spill;

/// Anything smaller is never counted or spilled. That takes in keys, and all that spilling allocates itself.
const LARGE: usize = 256 << 10;
/// A list of this size follows a table's rows, and is no message or batch. It goes back to the kernel as soon as it is freed.
const HUGE: usize = 40 << 20;
/// A file's mapping is aligned to at least this.
const PAGE: usize = 4096;

thread_local! {
    static PREFERS_DISK: Cell<bool> = const { Cell::new(false) };
}

/// The large lists that `allocate` makes are on disk whatever the budget, if there is room. They stay there as they grow.
pub fn on_disk<T>(allocate: impl FnOnce() -> T) -> T {
    let before = PREFERS_DISK.replace(true);
    let made = allocate();
    PREFERS_DISK.set(before);
    made
}

/// It leaves all but huge lists to a `heap`, until they fill their part of the budget.
pub struct Spilling<A> {
    heap: A,
    /// The bytes of the large lists that are not on disk.
    held: AtomicUsize,
}

impl<A: GlobalAlloc> Spilling<A> {
    pub const fn new(heap: A) -> Self {
        Self { heap, held: AtomicUsize::new(0) }
    }

    fn source(&self, size: usize) -> &dyn GlobalAlloc {
        if size < HUGE { &self.heap } else { &System }
    }

    /// A place on disk for a list that adds so many bytes, if it should have one. Huge lists go first, which leaves room for
    /// messages, and for the pages of spilled lists that are in use.
    fn spilled(&self, layout: Layout, added: usize, prefers_disk: bool) -> Option<*mut u8> {
        let budget = spill::budget().filter(|_| layout.size() >= LARGE && layout.align() <= PAGE)?;
        let held = (self.held.load(Relaxed) + added) as u64;
        if !prefers_disk && held <= budget / if layout.size() < HUGE { 2 } else { 3 } {
            return None;
        }
        match spill::map(layout.size()) {
            Err(error) if held > budget => spill::fail(layout.size(), &error),
            mapped => mapped.ok(),
        }
    }

    /// `allocate` takes the list from memory.
    fn large(&self, layout: Layout, allocate: impl FnOnce(&dyn GlobalAlloc) -> *mut u8) -> *mut u8 {
        self.spilled(layout, layout.size(), PREFERS_DISK.get()).unwrap_or_else(|| {
            let start = allocate(self.source(layout.size()));
            self.held.fetch_add(if start.is_null() { 0 } else { layout.size() }, Relaxed);
            start
        })
    }

    /// # Safety
    ///
    /// As for `realloc`.
    unsafe fn resize_large(&self, start: *mut u8, old: Layout, new: Layout) -> *mut u8 {
        let counted = |layout: Layout| if layout.size() < LARGE { 0 } else { layout.size() };
        let was_spilled = old.size() >= LARGE && spill::is_mapped(start);
        let added = if was_spilled { new.size() } else { new.size().saturating_sub(counted(old)) };
        let spilled = self.spilled(new, added, was_spilled || PREFERS_DISK.get());
        let stays = spilled.is_none() && !was_spilled && (old.size() < HUGE) == (new.size() < HUGE);
        // SAFETY: a list that stays goes back to the source that its old size names.
        let moved = spilled.unwrap_or_else(|| unsafe {
            let source = self.source(new.size());
            if stays { source.realloc(start, old, new.size()) } else { source.alloc(new) }
        });
        if moved.is_null() {
            return moved;
        }
        self.held.fetch_add(if spilled.is_none() { counted(new) } else { 0 }, Relaxed);
        if stays {
            self.held.fetch_sub(counted(old), Relaxed);
        } else {
            // SAFETY: the two are live and apart, and each has at least that many bytes.
            unsafe {
                moved.copy_from_nonoverlapping(start, old.size().min(new.size()));
                self.dealloc(start, old);
            }
        }
        moved
    }
}

// SAFETY: each list goes back to where it came from, which its address tells if it is on disk, and otherwise its size. A file is zeroed,
// and aligned to a page.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Spilling<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.size() < LARGE { self.heap.alloc(layout) } else { self.large(layout, |it| it.alloc(layout)) }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.size() < LARGE {
                self.heap.alloc_zeroed(layout)
            } else {
                self.large(layout, |it| it.alloc_zeroed(layout))
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if layout.size() < LARGE {
            unsafe { self.heap.dealloc(start, layout) }
        } else if !spill::unmap(start) {
            self.held.fetch_sub(layout.size(), Relaxed);
            unsafe { self.source(layout.size()).dealloc(start, layout) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, start: *mut u8, old: Layout, size: usize) -> *mut u8 {
        unsafe {
            if old.size().max(size) < LARGE {
                self.heap.realloc(start, old, size)
            } else {
                self.resize_large(start, old, Layout::from_size_align_unchecked(size, old.align()))
            }
        }
    }
}
