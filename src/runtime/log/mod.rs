//! Writing a node's log.
//!
//! A log only grows. A resumed run goes over ground that its log already covers, and there each computation record is
//! compared with the one on file instead of being written again.

mod reopen;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use base::cause::Cause;
use base::error::{Error, Result};
use cotangent_verify::chain::Chain;
use cotangent_verify::record::{Outcome, Record, RunDigest};
pub(crate) use reopen::is_false_start;

pub(crate) struct Log {
    /// None discards the records.
    file: Option<File>,
    path: PathBuf,
    chain: Chain,
    position: LogPosition,
    /// The digest after each computation record of earlier attempts, `end` aside.
    earlier: Vec<RunDigest>,
    ended: bool,
    /// The `protect` of earlier attempts, if they sent protected messages.
    earlier_protect: Option<String>,
    lap: Instant,
}

/// How far a run has got: its number of computation records, and their digest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bincode::Encode, bincode::Decode)]
pub(crate) struct LogPosition {
    records: u64,
    digest: [u8; 32],
}

fn path_of(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.log"))
}

impl Log {
    fn new(file: Option<File>, path: PathBuf) -> Self {
        Self {
            file,
            path,
            chain: Chain::default(),
            position: LogPosition::default(),
            earlier: Vec::new(),
            ended: false,
            earlier_protect: None,
            lap: Instant::now(),
        }
    }

    pub(crate) fn discarding() -> Self {
        Self::new(None, PathBuf::new())
    }

    pub(crate) fn on_serial_port(port: File) -> Self {
        Self::new(Some(port), "the serial port".into())
    }

    /// Starts `NAME.log` in a folder. An earlier run's log is never overwritten.
    pub(crate) fn create(folder: &Path, name: &str) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let path = path_of(folder, name);
        if is_false_start(&path) {
            std::fs::remove_file(&path).map_err(|error| Error::writing(&path, error))?;
        }
        match File::create_new(&path) {
            Ok(file) => {
                // Shows that the log is in use. A file system without locks only loses that.
                let _ = file.try_lock();
                Ok(Self::new(Some(file), path))
            }
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Err(Error::input(format!(
                "{}: an earlier run's log is there. Choose another --out, or continue its training with --resume.",
                path.display()
            ))),
            Err(error) => Err(Error::writing(&path, error)),
        }
    }

    pub(crate) fn write(&mut self, record: &Record) -> Result<()> {
        if let Record::End(_) = record {
            if self.ended {
                return Ok(());
            }
        } else if record.is_computation() {
            let mut digest = self.digest();
            digest.update(record);
            self.position = LogPosition { records: self.position.records + 1, digest: digest.0 };
            if self.is_catching_up() {
                let cause = Cause::DepartsFromLog;
                let refusal = || {
                    Error::new(cause, format!("{}. {}", cause.describe(&[]), super::UNDO_OR_RESTART))
                        .within(self.path.display())
                };
                return self.covers(self.position).then_some(()).ok_or_else(refusal);
            }
        }
        let line = self.chain.append(record);
        let written = self.file.as_mut().map_or(Ok(()), |file| file.write_all(line.as_bytes()));
        written.map_err(|error| Error::writing(&self.path, error))?;
        // Once the coordinator has ended, a worker's lost `end` could never be written again. A port cannot be flushed.
        if let Record::End(_) = record {
            if self.path.is_file() {
                self.sync()?;
            }
            self.ended = true;
        }
        Ok(())
    }

    pub(crate) fn outcome(&mut self, name: &str, values: &impl serde::Serialize) -> Result<()> {
        let values = serde_json::to_value(values).expect("an outcome has only string keys");
        self.write(&Record::Outcome(Outcome { name: name.to_owned(), values }))
    }

    /// Whether an earlier attempt wrote another record at the place where `record` would go.
    pub(crate) fn holds_other_than(&self, record: &Record) -> bool {
        let mut digest = self.digest();
        digest.update(record);
        self.earlier.get(self.position.records as usize).is_some_and(|earlier| *earlier != digest)
    }

    /// Records the time since the last such record. The clock is read here so that protocol logic never sees it.
    pub(crate) fn time(&mut self, segment: u32) -> Result<()> {
        let elapsed = std::mem::replace(&mut self.lap, Instant::now()).elapsed();
        if self.is_catching_up() {
            return Ok(());
        }
        self.write(&Record::Time { segment, seconds: elapsed.as_micros() as f64 / 1e6 })
    }

    /// Records a checkpoint, which has taken the time since the last segment.
    pub(crate) fn checkpoint(&mut self, segments: u32) -> Result<()> {
        self.write(&Record::Checkpoint { segments, seconds: self.lap.elapsed().as_micros() as f64 / 1e6 })
    }

    pub(crate) fn digest(&self) -> RunDigest {
        RunDigest(self.position.digest)
    }

    /// Whether this attempt or an earlier one saw this node's part through.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether an earlier attempt left records.
    pub(crate) fn is_continued(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// Fails if earlier attempts ran at another level of protection, which is no part of the run's identity.
    pub(crate) fn check_protect(&self, protect: &str) -> Result<()> {
        if self.earlier_protect.as_ref().is_none_or(|earlier| earlier == protect) {
            return Ok(());
        }
        Err(reopen::job_changed(&self.path, "privacy.protect"))
    }

    fn is_catching_up(&self) -> bool {
        self.position.records <= self.earlier.len() as u64
    }

    /// Whether earlier attempts logged the run up to `position`.
    pub(crate) fn covers(&self, position: LogPosition) -> bool {
        let at = position.records.checked_sub(1).and_then(|at| self.earlier.get(at as usize));
        at == Some(&RunDigest(position.digest))
    }

    /// Makes the records so far durable, for a checkpoint to rest on.
    pub(crate) fn sync(&mut self) -> Result<LogPosition> {
        self.file.iter().try_for_each(File::sync_data).map_err(|error| Error::writing(&self.path, error))?;
        Ok(self.position)
    }

    /// Skips to a position that the log [covers](Self::covers).
    pub(crate) fn skip_to(&mut self, position: LogPosition) {
        self.position = position;
    }
}
