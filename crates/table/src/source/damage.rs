//! Libraries may panic on a damaged file. Here that becomes an error like any other.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_IN_LIBRARY: Cell<bool> = const { Cell::new(false) };
}

/// After an error, whatever `read` was using must be dropped.
pub(super) fn contained<T, E: From<std::io::Error>>(read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_IN_LIBRARY.get() {
                report(panic);
            }
        }));
    });
    let before = IS_IN_LIBRARY.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_IN_LIBRARY.set(before);
    outcome.unwrap_or_else(|_| Err(std::io::Error::other("its parts do not fit together").into()))
}
