//! A file of JSON lines, each of which begins with a hash of itself and of all lines before it.
//!
//! The first line gives a length that the file is known to have reached, and the hash there. So a file that was cut short is
//! told from one whose last line was torn by a crash. Nothing was sent for such a line, and it is dropped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Its digit is the format's version.
const HEADING: &str = "cotangent-ledger/1";
const HASH_BYTES: usize = 16;
const FIRST_LINE_BYTES: u64 = (HEADING.len() + 20 + 2 * HASH_BYTES + 3) as u64;
/// No entry that this program writes is as long.
const LINE_LIMIT: u64 = 64 << 20;

/// A place between two lines.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Head {
    length: u64,
    hash: [u8; HASH_BYTES],
}

impl Head {
    const START: Self = Self { length: FIRST_LINE_BYTES, hash: [0; HASH_BYTES] };

    pub(super) fn hex(self) -> String {
        hex::encode(self.hash)
    }

    fn first_line(self) -> String {
        format!("{HEADING} {:020} {}\n", self.length, self.hex())
    }

    fn of_first_line(line: &[u8]) -> Option<Self> {
        let (length, hash) = str::from_utf8(line).ok()?.strip_prefix(HEADING)?.trim_ascii().split_once(' ')?;
        let head = Self { length: length.parse().ok()?, hash: hex::decode(hash).ok()?.try_into().ok()? };
        (head.first_line().as_bytes() == line).then_some(head)
    }

    /// Moves past the line of an entry, and gives that line.
    fn pass(&mut self, json: &[u8]) -> Vec<u8> {
        let hash = blake3::Hasher::new().update(&self.hash).update(json).finalize();
        self.hash.copy_from_slice(&hash.as_bytes()[..HASH_BYTES]);
        let line = [self.hex().as_bytes(), b" ", json, b"\n"].concat();
        self.length += line.len() as u64;
        line
    }

    fn pass_all<T: Serialize>(&mut self, entries: &[T]) -> Vec<u8> {
        let json = |entry| serde_json::to_vec(entry).expect("an entry has only string keys");
        Vec::from_iter(entries.iter().map(|entry| self.pass(&json(entry)))).concat()
    }
}

pub(super) fn damaged(path: &Path, how: &str) -> Error {
    let advice = "A ledger is never reset by this program. Restore it from a copy, or have whoever answers for the terms \
                  move its folder away, and count from zero.";
    Error::input(format!("this ledger is damaged: {how}. {advice}")).within(path.display())
}

/// The bytes of a new file with these `entries`.
pub(super) fn new_file<T: Serialize>(entries: &[T]) -> Vec<u8> {
    let mut head = Head::START;
    let lines = head.pass_all(entries);
    [head.first_line().into_bytes(), lines].concat()
}

pub(super) struct Chain {
    path: PathBuf,
    file: File,
    /// How far this process has read.
    pub(super) head: Head,
    lines: u64,
    /// What the first line promises, until it has been reached.
    promised: Option<Head>,
}

/// No other process reads or writes the file while this lasts.
pub(super) struct Locked<'a>(&'a mut Chain);

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let _ = self.0.file.unlock();
    }
}

impl Chain {
    pub(super) fn open(path: &Path, may_write: bool) -> Result<Self> {
        let file = File::options().read(true).write(may_write).open(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => damaged(path, "the file is gone"),
            _ if may_write => Error::writing(path, error),
            _ => Error::reading_failed(path, error),
        })?;
        let mut line = [0; FIRST_LINE_BYTES as usize];
        let read = file.lock_shared().and_then(|()| file.read_exact_at(&mut line, 0));
        match read.and(file.unlock()) {
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                return Err(Error::reading_failed(path, error));
            }
            _ => {}
        }
        let unknown = || damaged(path, "its first line is wrong, or is that of a later release");
        let promised = Some(Head::of_first_line(&line).ok_or_else(unknown)?);
        Ok(Self { path: path.into(), file, head: Head::START, lines: 1, promised })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Gives `each` entry that is new to this process, and keeps the others out.
    pub(super) fn lock<T: DeserializeOwned>(&mut self, each: impl FnMut(T)) -> Result<Locked<'_>> {
        self.file.lock().map_err(|error| Error::writing(&self.path, error))?;
        let locked = Locked(self);
        locked.0.read_on(each).map(|()| locked)
    }

    /// The same without a lock. A line that is being written looks torn, and is left for the next time.
    pub(super) fn read_on<T: DeserializeOwned>(&mut self, mut each: impl FnMut(T)) -> Result<()> {
        let Self { path, file, head, lines, promised } = self;
        let failed = |error| Error::reading_failed(path, error);
        let metadata = file.metadata().map_err(failed)?;
        if metadata.nlink() == 0 || metadata.len() < head.length {
            return Err(damaged(path, "the file was removed or cut short while it was in use"));
        }
        promised.take_if(|promised| promised == head);
        if metadata.len() > head.length {
            file.seek(SeekFrom::Start(head.length)).map_err(failed)?;
            let mut reader = BufReader::new(file);
            let mut line = Vec::new();
            while reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line).map_err(failed)? > 0 {
                let Some(text) = line.strip_suffix(b"\n") else { break };
                let json = text.get(2 * HASH_BYTES + 1..).unwrap_or_default();
                let mut next = *head;
                let entry = serde_json::from_slice(json).ok().filter(|_| next.pass(json) == line);
                each(entry.ok_or_else(|| damaged(path, &format!("line {} is not what was written", *lines + 1)))?);
                *head = next;
                *lines += 1;
                promised.take_if(|promised| promised == head);
                line.clear();
            }
        }
        promised.map_or(Ok(()), |_| Err(damaged(path, &format!("it should go on after line {lines}"))))
    }

    /// What makes all lines so far outlast a power cut. It can run while more are added.
    pub(super) fn sealer(&self) -> impl FnOnce() -> Result<()> + use<> {
        let (path, head) = (self.path.clone(), self.head);
        move || {
            let seal = |file: File| {
                file.sync_data()?;
                file.lock()?;
                file.write_all_at(head.first_line().as_bytes(), 0)
            };
            File::options().write(true).open(&path).and_then(seal).map_err(|error| Error::writing(&path, error))
        }
    }
}

impl Locked<'_> {
    pub(super) fn head(&self) -> Head {
        self.0.head
    }

    /// The entries outlast this process, but not yet a power cut.
    pub(super) fn append<T: Serialize>(&mut self, entries: &[T]) -> Result<()> {
        let Chain { path, file, head, lines, .. } = self.0;
        let mut next = *head;
        // What is left of a longer line that was torn has no end, so it still looks torn.
        if let Err(error) = file.write_all_at(&next.pass_all(entries), head.length) {
            let _ = file.set_len(head.length);
            return Err(Error::writing(path, error));
        }
        *head = next;
        *lines += entries.len() as u64;
        Ok(())
    }

    /// Now they outlast that too.
    pub(super) fn seal(&self) -> Result<()> {
        let Chain { path, file, head, .. } = &*self.0;
        let sealed = file.sync_data().and_then(|()| file.write_all_at(head.first_line().as_bytes(), 0));
        sealed.map_err(|error| Error::writing(path, error))
    }
}
