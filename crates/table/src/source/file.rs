//! A table's file, opened once for all passes and threads. Each reader has a position of its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use base::error::{Error, Result};

/// Clones are the same file.
#[derive(Clone)]
pub(super) struct OpenFile {
    pub(super) path: Arc<Path>,
    file: Arc<File>,
    pub(super) bytes: u64,
    /// The number of the first error that the operating system gave.
    failure: Arc<OnceLock<i32>>,
}

pub(super) struct Cursor {
    file: OpenFile,
    at: u64,
}

impl OpenFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::reading_failed(path, error);
        // Opening a pipe would wait for a writer.
        if !path.metadata().map_err(failed)?.is_file() {
            return Err(Error::reading(
                path,
                "it is not a regular file. Save the table as a file, or a folder of them.",
            ));
        }
        let file = File::open(path).map_err(failed)?;
        let bytes = file.metadata().map_err(failed)?.len();
        Ok(Self { path: path.into(), file: Arc::new(file), bytes, failure: Arc::default() })
    }

    pub(super) fn read_from(&self, start: u64) -> Cursor {
        Cursor { file: self.clone(), at: start }
    }

    /// Parsers take a failure of the disk for damage to the file, or pass over it. This names it, whatever they made of it.
    pub(super) fn checked<T>(&self, parsed: Result<T>) -> Result<T> {
        match self.failure.get() {
            Some(&number) => Err(Error::reading_failed(&self.path, io::Error::from_raw_os_error(number))),
            None => parsed,
        }
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let note = |error: &io::Error| {
            let number = error.raw_os_error().filter(|_| error.kind() != io::ErrorKind::Interrupted);
            number.into_iter().for_each(|number| _ = self.file.failure.set(number));
        };
        // A damaged file may point past what the operating system can address.
        let count = self.file.file.read_at(buffer, self.at.min(1 << 62)).inspect_err(note)?;
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.file.bytes.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
