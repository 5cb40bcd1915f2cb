//! A request to stop this process, what it must wait for, and the files that must not outlast it.
//!
//! A request first lets training reach a checkpoint. It then turns urgent, which fails any wait for a peer.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use crate::cause::Cause;
use crate::error::{Error, Result};
use crate::sync::lock;

/// Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<State>);

#[derive(Debug, Default)]
struct State {
    is_requested: AtomicBool,
    is_urgent: AtomicBool,
    /// By [`Pending`].
    pending: [AtomicBool; 4],
    last_words: OnceLock<Option<&'static str>>,
    unfinished: Mutex<Vec<PathBuf>>,
}

/// What a stop gives some time to.
#[derive(Clone, Copy)]
pub enum Pending {
    /// A standing worker's runs, which are left to end by themselves.
    Runs,
    /// A checkpoint to write, or requests to answer.
    Work,
    /// Peers to say goodbye to.
    Peers,
    /// Nodes that this process has started.
    Children,
}

impl Stop {
    pub fn request(&self) {
        self.0.is_requested.store(true, Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.is_requested.load(Relaxed)
    }

    pub fn make_urgent(&self) {
        self.0.is_urgent.store(true, Relaxed);
    }

    /// Fails once stopping is urgent.
    pub fn check(&self) -> Result<()> {
        if self.0.is_urgent.load(Relaxed) {
            return Err(Error::new(Cause::Interrupted, Cause::Interrupted.describe(&[])));
        }
        Ok(())
    }

    pub fn set(&self, pending: Pending, is_pending: bool) {
        self.0.pending[pending as usize].store(is_pending, Relaxed);
    }

    pub fn waits_for(&self, pending: Pending) -> bool {
        self.0.pending[pending as usize].load(Relaxed)
    }

    /// Chooses what the process says if it is cut short. None is silence. The first choice stands.
    pub fn choose_last_words(&self, words: Option<&'static str>) {
        self.0.last_words.get_or_init(|| words);
    }

    pub fn last_words(&self) -> Option<&'static str> {
        self.0.last_words.get().copied().unwrap_or(Some("error: it was told to stop"))
    }

    /// The file or folder is removed if the process is cut short while the result lives.
    pub fn guard(&self, path: &Path) -> Unfinished {
        lock(&self.0.unfinished).push(path.to_owned());
        Unfinished { stop: self.clone(), path: path.to_owned() }
    }

    /// The last step before the process is cut short.
    pub fn remove_unfinished(&self) {
        let paths = lock(&self.0.unfinished);
        for path in paths.iter() {
            let _ = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
        }
        // The lock is never released, so that no other thread begins a new file.
        std::mem::forget(paths);
    }
}

pub struct Unfinished {
    stop: Stop,
    path: PathBuf,
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        lock(&self.stop.0.unfinished).retain(|path| *path != self.path);
    }
}
