//! Noticing that a node's table or shards have been replaced.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use base::error::{Error, Result};
use base::node::NodeId;
use base::sync;
use signal_hook::consts::SIGHUP;
use signal_hook::iterator::Signals;

use crate::job::{Job, serving};

/// How often files are looked at. A change is taken up once they have looked the same twice.
pub(super) const PERIOD: Duration = Duration::from_millis(500);

static HANGUPS: AtomicU64 = AtomicU64::new(0);

/// Has SIGHUP count as a change to every file.
pub(crate) fn reload_on_hangup() -> Result<()> {
    let mut signals =
        Signals::new([SIGHUP]).map_err(|error| Error::failed(format!("cannot listen for signals: {error}")))?;
    sync::spawn("hangups", move || signals.forever().for_each(|_| _ = HANGUPS.fetch_add(1, Relaxed))).map(drop)
}

/// By file: the hangups so far, and what tells one version of it from another.
type Stamps = Vec<(u64, Option<(u64, u64, i64, i64)>)>;

pub(super) struct Watch {
    name: String,
    paths: Vec<PathBuf>,
    seen: Stamps,
    /// Those of the last attempt, and of the last that succeeded.
    tried: Stamps,
    loaded: Stamps,
}

fn stamps(paths: &[PathBuf]) -> Stamps {
    let stamp =
        |path: &PathBuf| path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
    paths.iter().map(|path| (HANGUPS.load(Relaxed), stamp(path))).collect()
}

/// What an older model that is still in use makes of a new table. If it cannot read that, it keeps the old one.
pub(super) fn for_older<T>(name: &str, digest: &str, reread: Result<T>) -> Option<T> {
    let warn = |error: &Error| {
        tracing::warn!("{name}: warning: the model {digest} is still in use, and goes on with the old table: {error}")
    };
    reread.inspect_err(warn).ok()
}

impl Watch {
    /// It comes before the files are first read, so that no change is missed.
    pub(super) fn new(job: &Job, node: NodeId, model: &Path) -> Self {
        let paths = serving::files(job, node, model);
        let seen = stamps(&paths);
        Self { name: job.name(node).into(), paths, tried: seen.clone(), loaded: seen.clone(), seen }
    }

    /// Calls `load` if the files have changed, and tells it whether the first of them has. What it gives is dropped if
    /// they change again meanwhile.
    pub(super) fn reload<T>(&mut self, load: impl FnOnce(bool) -> Result<T>) -> Option<T> {
        let before = std::mem::replace(&mut self.seen, stamps(&self.paths));
        if self.seen != before || self.seen == self.tried {
            return None;
        }
        let result = load(self.seen[0] != self.loaded[0]);
        if stamps(&self.paths) != self.seen {
            return None;
        }
        self.tried = before;
        let name = &self.name;
        let loaded = result
            .inspect_err(|error| tracing::warn!("{name}: warning: it goes on with its old files: {error}"))
            .ok()?;
        self.loaded.clone_from(&self.tried);
        Some(loaded)
    }
}
