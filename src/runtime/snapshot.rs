//! A node's state as a file: a line that names the format, values in the encoding of messages, and their checksum.

use std::io::{self, Write};
use std::path::Path;

use base::error::{Error, Result};
use base::files::{self, Access};
use base::stop::Stop;
use bincode::{Decode, Encode};

use crate::protocol::encoding;

/// State on its way to a file. Whatever has state puts its own, and takes it back in the same order.
pub(crate) struct SnapshotWriter<'a> {
    file: io::BufWriter<Checksummed<'a>>,
    /// The first failure, after which nothing more is written.
    outcome: io::Result<()>,
}

struct Checksummed<'a> {
    file: &'a mut dyn Write,
    hasher: blake3::Hasher,
}

impl Write for Checksummed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl SnapshotWriter<'_> {
    pub(crate) fn put(&mut self, value: &impl Encode) {
        if self.outcome.is_ok() {
            self.outcome = encoding::write(value, &mut self.file);
        }
    }
}

/// Writes a whole file or none, without holding a copy of the state in memory.
pub(super) fn write(
    path: &Path,
    heading: &[u8],
    stop: &Stop,
    fill: impl FnOnce(&mut SnapshotWriter<'_>) -> Result<()>,
) -> Result<()> {
    let mut refusal = None;
    let written = files::write_atomic_with(path, Access::Private, stop, |file| {
        file.write_all(heading)?;
        let file = io::BufWriter::with_capacity(1 << 16, Checksummed { file, hasher: blake3::Hasher::new() });
        let mut writer = SnapshotWriter { file, outcome: Ok(()) };
        fill(&mut writer).map_err(|error| io::Error::other(refusal.insert(error).to_string()))?;
        writer.outcome?;
        let Checksummed { file, hasher } = writer.file.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.write_all(hasher.finalize().as_bytes())
    });
    refusal.map_or(written, Err)
}

/// State that was read back.
pub(crate) struct Snapshot {
    bytes: Vec<u8>,
    taken: usize,
}

impl Snapshot {
    /// A file of any size is read, since any size is written.
    pub(super) fn read(path: &Path, heading: &[u8]) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| Error::reading_failed(path, error))?;
        Self::parse(bytes, heading).map_err(|error| error.within(path.display()))
    }

    pub(crate) fn parse(mut bytes: Vec<u8>, heading: &[u8]) -> Result<Self> {
        let other_format = || Error::input(format!("it does not begin with {}", heading.trim_ascii().escape_ascii()));
        let rest = bytes.strip_prefix(heading).ok_or_else(other_format)?;
        if !rest.split_last_chunk().is_some_and(|(body, checksum)| blake3::hash(body) == *checksum) {
            return Err(Error::input("it is torn or damaged"));
        }
        bytes.truncate(bytes.len() - blake3::OUT_LEN);
        Ok(Self { bytes, taken: heading.len() })
    }

    pub(crate) fn take<T: Decode<()>>(&mut self) -> Result<T> {
        let (value, length) = encoding::first(&self.bytes[self.taken..]).map_err(|_| Self::mismatch())?;
        self.taken += length;
        Ok(value)
    }

    /// The error for state that is whole, but not this model's.
    pub(crate) fn mismatch() -> Error {
        Error::failed("its checkpoint does not fit the model. Train afresh with another --out")
    }
}

#[cfg(test)]
mod tests {
    use autodiff::tensor::{Precision, Tensor};

    use super::*;
    use crate::protocol::encoding::Packed;

    #[test]
    fn a_snapshot_of_over_a_gibibyte_is_read_back() {
        const PARTS: usize = 129;
        let (folder, part) =
            (tempfile::tempdir().unwrap(), Packed::new(Tensor::filled(Precision::F64, 1024, 1024, 0.5)));
        let path = folder.path().join("large");
        write(&path, b"test\n", &Stop::default(), |writer| {
            (0..PARTS).for_each(|_| writer.put(&part));
            Ok(())
        })
        .unwrap();
        assert!(path.metadata().unwrap().len() > 1 << 30);
        let mut snapshot = Snapshot::read(&path, b"test\n").unwrap();
        assert!((0..PARTS).all(|_| snapshot.take::<Packed>().unwrap() == part));
        assert!(snapshot.take::<u8>().is_err());
    }
}
