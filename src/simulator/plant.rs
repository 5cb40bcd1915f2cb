//! A bug for the simulator to catch: the first SGD update after a restore is applied twice.

use std::cell::Cell;

thread_local! {
    static PLANTED: Cell<bool> = const { Cell::new(false) };
    static ARMED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn set(planted: bool) {
    PLANTED.set(planted);
}

/// No run inherits a restore from the run before.
pub(super) fn disarm() {
    ARMED.set(false);
}

pub(crate) fn note_restore() {
    ARMED.set(PLANTED.get());
}

pub(crate) fn doubles_update() -> bool {
    ARMED.take()
}
