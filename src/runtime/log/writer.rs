//! Writing a node's log.
//!
//! A log only grows. A resumed run goes over ground that its log already covers, and there each computation record is
//! compared with the one on file instead of being written again. Another release may compute other bits, so its
//! records after the checkpoint are dropped.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use base::cause::Cause;
use base::error::{Error, Result};
use cotangent_verify::chain::Chain;
use cotangent_verify::record::{Outcome, Record, RunDigest};
use serde_json::Value;

use crate::runtime::settings::PROTECT;

/// The advice when a resumed run is not what it was.
pub(in crate::runtime) const UNDO_OR_RESTART: &str = "Change it back, or train afresh with another --out.";

pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub(crate) struct Log {
    /// None discards the records.
    pub(super) file: Option<File>,
    pub(super) path: PathBuf,
    pub(super) chain: Chain,
    position: LogPosition,
    /// Each computation record of earlier attempts, `end` aside.
    pub(super) earlier: Vec<Earlier>,
    /// How many computation records came before this release first wrote to the log, if it has.
    pub(super) inherited: Option<u64>,
    /// The identity that an earlier attempt began the run with.
    pub(super) first_identity: Option<Value>,
    /// Whether the first attempt named its release, as those before 0.3.0 did not.
    pub(super) names_first_release: bool,
    pub(super) ended: bool,
    /// The `protect` of earlier attempts, if they sent protected messages.
    pub(super) earlier_protect: Option<String>,
    lap: Instant,
}

pub(super) struct Earlier {
    /// After the record.
    pub(super) digest: RunDigest,
    /// The file's length and its chain before the record.
    pub(super) before: (u64, Chain),
}

/// How far a run has got: its number of computation records, and their digest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bincode::Encode, bincode::Decode)]
pub(crate) struct LogPosition {
    records: u64,
    digest: [u8; 32],
}

pub(super) fn job_changed(log: &Path, setting: &str) -> Error {
    let problem = format!("the job has changed since this run began: {setting} differs. {UNDO_OR_RESTART}");
    Error::new(Cause::JobChanged, problem).within(log.display())
}

impl Log {
    pub(super) fn new(file: Option<File>, path: PathBuf) -> Self {
        Self {
            file,
            path,
            chain: Chain::default(),
            position: LogPosition::default(),
            earlier: Vec::new(),
            inherited: None,
            first_identity: None,
            names_first_release: false,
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

    /// Begins the log of a job. One that is continued keeps its first record, which was compared when it was opened.
    pub(crate) fn start_with_release(&mut self, start: &Record) -> Result<()> {
        if let Some(first) = self.earlier.first() {
            self.position = LogPosition { records: 1, digest: first.digest.0 };
            return Ok(());
        }
        self.write(start)?;
        self.name_release()
    }

    fn name_release(&mut self) -> Result<()> {
        self.inherited = Some(self.position.records);
        self.write(&Record::Release { version: RELEASE.into() })
    }

    /// Readies the log to go on from here. If another release wrote what follows, that is dropped.
    pub(crate) fn take_over(&mut self) -> Result<()> {
        let here = self.position.records;
        if self.inherited.is_some_and(|inherited| inherited <= here) {
            return Ok(());
        }
        if let Some(Earlier { before: (length, chain), .. }) = self.earlier.drain(here as usize..).next() {
            self.file
                .iter()
                .try_for_each(|file| file.set_len(length))
                .map_err(|error| Error::writing(&self.path, error))?;
            (self.chain, self.ended) = (chain, false);
        }
        self.name_release()
    }

    /// The identity of a run that was begun by a release which did not name itself.
    pub(crate) fn identity_of_unnamed_release(&self) -> Option<&Value> {
        self.first_identity.as_ref().filter(|_| !self.names_first_release)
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
                    Error::new(cause, format!("{}. {}", cause.describe(&[]), UNDO_OR_RESTART))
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
        self.earlier.get(self.position.records as usize).is_some_and(|earlier| earlier.digest != digest)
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
        Err(job_changed(&self.path, PROTECT))
    }

    fn is_catching_up(&self) -> bool {
        self.position.records <= self.earlier.len() as u64
    }

    /// Whether earlier attempts logged the run up to `position`.
    pub(crate) fn covers(&self, position: LogPosition) -> bool {
        let at = position.records.checked_sub(1).and_then(|at| self.earlier.get(at as usize));
        at.is_some_and(|earlier| earlier.digest.0 == position.digest)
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
