//! A request to stop this process, and the files that must not outlast it.
//!
//! A request first lets training reach a checkpoint. It then turns urgent, which fails any wait for a peer.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::cause::Cause;
use super::error::{Error, Result};
use super::sync::lock;

static REQUESTED: AtomicBool = AtomicBool::new(false);
static URGENT: AtomicBool = AtomicBool::new(false);
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn request() {
    REQUESTED.store(true, Relaxed);
}

pub fn is_requested() -> bool {
    REQUESTED.load(Relaxed)
}

pub fn make_urgent() {
    URGENT.store(true, Relaxed);
}

pub fn is_urgent() -> bool {
    URGENT.load(Relaxed)
}

/// Fails once stopping is urgent.
pub fn check() -> Result<()> {
    if is_urgent() { Err(interrupted()) } else { Ok(()) }
}

pub fn interrupted() -> Error {
    Error::new(Cause::Interrupted, Cause::Interrupted.describe(&[]))
}

/// A file or folder that is removed if the process is stopped while this lives.
pub struct RemoveOnStop(PathBuf);

impl RemoveOnStop {
    pub fn new(path: &Path) -> Self {
        lock(&UNFINISHED).push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for RemoveOnStop {
    fn drop(&mut self) {
        lock(&UNFINISHED).retain(|path| *path != self.0);
    }
}

/// Removes what is unfinished, and ends the process with status 1.
pub fn exit() -> ! {
    // The lock is held to the end, so that no other thread begins a new file.
    let paths = lock(&UNFINISHED);
    for path in paths.iter() {
        let _ = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
    }
    std::process::exit(1)
}
