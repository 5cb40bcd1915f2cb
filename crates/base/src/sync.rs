//! Sharing between threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::error::{Error, Result};

/// A thread that panicked has said so already, and the others go on.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<std::thread::JoinHandle<T>> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(work);
    thread.map_err(|error| Error::failed(format!("cannot start a thread for the {name}: {error}")))
}
