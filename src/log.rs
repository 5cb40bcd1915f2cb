//! Writing a node's log.

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use cotangent_verify::chain::{Chain, PREFIX};
use cotangent_verify::record::{Outcome, Record, RunDigest};

use crate::error::{Error, Result};

pub(crate) struct Log {
    sink: Box<dyn Write>,
    chain: Chain,
    digest: RunDigest,
    lap: Instant,
}

/// Whether a file is the log of a node that ended before its first segment, as on bad input. It holds no result.
pub(crate) fn is_false_start(path: &Path) -> bool {
    let unused = || std::fs::File::open(path).is_ok_and(|file| file.try_lock().is_ok());
    let barren = |text: String| text.starts_with(PREFIX) && !text.contains(r#"{"record":"segment""#);
    path.extension().is_some_and(|end| end == "log")
        && path.is_file()
        && unused()
        && crate::files::read_text(path, 1 << 20).is_ok_and(barren)
}

impl Log {
    pub(crate) fn new(sink: impl Write + 'static) -> Self {
        Self { sink: Box::new(sink), chain: Chain::default(), digest: RunDigest::default(), lap: Instant::now() }
    }

    /// Starts `NAME.log` in a folder. An earlier log is never overwritten.
    pub(crate) fn create(folder: &Path, name: &str) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let path = folder.join(format!("{name}.log"));
        if is_false_start(&path) {
            std::fs::remove_file(&path).map_err(|error| Error::writing(&path, error))?;
        }
        match std::fs::File::create_new(&path) {
            Ok(file) => {
                // Shows that the log is in use. A file system without locks only loses that.
                let _ = file.try_lock();
                Ok(Self::new(file))
            }
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                Err(Error::input(format!("{}: an earlier run's log is there. Choose another --out.", path.display())))
            }
            Err(error) => Err(Error::writing(&path, error)),
        }
    }

    pub(crate) fn write(&mut self, record: &Record) -> Result<()> {
        self.digest.absorb(record);
        let line = self.chain.append(record);
        self.sink.write_all(line.as_bytes()).map_err(|error| Error::failed(format!("cannot write the log: {error}")))
    }

    pub(crate) fn outcome(&mut self, name: &str, values: &impl serde::Serialize) -> Result<()> {
        let values = serde_json::to_value(values).expect("an outcome has only string keys");
        self.write(&Record::Outcome(Outcome { name: name.to_owned(), values }))
    }

    /// Records the time since the last such record. The clock is read here so that protocol logic never sees it.
    pub(crate) fn time(&mut self, segment: u32) -> Result<()> {
        let elapsed = std::mem::replace(&mut self.lap, Instant::now()).elapsed();
        self.write(&Record::Time { segment, seconds: elapsed.as_micros() as f64 / 1e6 })
    }

    pub(crate) fn digest(&self) -> RunDigest {
        self.digest
    }
}
