//! Which files some process is in the middle of writing, as far as this machine's kernel knows.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use base::files;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// A watched folder, and a name in it.
type Entry = (i32, OsString);

pub(super) struct Writers {
    events: OwnedFd,
    /// Those that have been written to, and not closed since.
    open: BTreeSet<Entry>,
}

impl Writers {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, open: BTreeSet::new() })
    }

    /// Only writes since the first question about a file's folder are known.
    pub(super) fn has_one(&mut self, file: &Path) -> bool {
        self.take_events();
        self.watch(file).is_some_and(|entry| self.open.contains(&entry))
    }

    /// The folder is watched, since the file may be replaced or not be there yet.
    fn watch(&self, file: &Path) -> Option<Entry> {
        let file = file.canonicalize().unwrap_or_else(|_| file.into());
        let wanted = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
        let folder = inotify::add_watch(&self.events, files::folder_of(&file), wanted | WatchFlags::EXCL_UNLINK);
        Some((folder.ok()?, file.file_name()?.into()))
    }

    fn take_events(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        while let Ok(event) = events.next() {
            let entry = event.file_name().map(|name| (event.wd(), OsStr::from_bytes(name.to_bytes()).to_owned()));
            match entry {
                Some(entry) if event.events().contains(ReadFlags::MODIFY) => _ = self.open.insert(entry),
                Some(entry) => _ = self.open.remove(&entry),
                // A file may have been closed unseen.
                None if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => self.open.clear(),
                None => {}
            }
        }
    }
}
