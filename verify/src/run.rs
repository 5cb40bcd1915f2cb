//! A folder of logs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::fault::Fault;
use crate::log::Log;

/// The coordinator's node name and role.
pub(crate) const COORDINATOR: &str = "coordinator";

/// The logs of one run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The coordinator's first, then by file name.
    logs: Vec<Log>,
    /// Files without a record, which matter only if they are named after a node.
    blank: Vec<PathBuf>,
}

impl Run {
    /// Reads the `*.log` files of a folder. Each must have an intact chain, and one must be the coordinator's;
    /// whether they make a whole run is for [`check`](Self::check) to say.
    pub fn read(dir: &Path) -> Result<Self, Fault> {
        let mut paths = log_files(dir).map_err(|error| Fault::unreadable_folder(dir, &error))?;
        paths.sort_by_key(|path| (!is_named(path, COORDINATOR), path.clone()));
        let mut run = Self { logs: Vec::new(), blank: Vec::new() };
        for path in paths {
            match Log::read(&path)? {
                Some(log) => run.logs.push(log),
                None => run.blank.push(path),
            }
        }
        match run.logs.first() {
            Some(log) if is_named(&log.path, COORDINATOR) => Ok(run),
            Some(log) => Err(run.absent(COORDINATOR, log)),
            None => Err(run.empty(COORDINATOR).unwrap_or_else(|| {
                Fault::about(dir, "coordinator.log is missing, and no other log is here. Name the folder of a run.")
            })),
        }
    }

    /// The coordinator's log.
    pub fn coordinator(&self) -> &Log {
        &self.logs[0]
    }

    /// Every log: the coordinator's, then the others by file name.
    pub fn logs(&self) -> &[Log] {
        &self.logs
    }

    pub(crate) fn log_of(&self, node: &str) -> Option<&Log> {
        self.logs.iter().find(|log| is_named(&log.path, node))
    }

    /// The fault for a node without records, when `witness` shows that it took part.
    pub(crate) fn absent(&self, node: &str, witness: &Log) -> Fault {
        self.empty(node).unwrap_or_else(|| {
            witness.fault(witness.first_line(), format!("{node}.log is missing. Copy it from its node to this folder."))
        })
    }

    fn empty(&self, node: &str) -> Option<Fault> {
        let path = self.blank.iter().find(|path| is_named(path, node))?;
        Some(Fault::at(path, 1, "the log is empty: it holds no record. Copy it from its node again."))
    }
}

pub(crate) fn is_named(path: &Path, node: &str) -> bool {
    path.file_stem() == Some(OsStr::new(node))
}

fn log_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Only regular files: opening a pipe could wait for ever.
    paths.retain(|path| path.extension() == Some(OsStr::new("log")) && path.is_file());
    Ok(paths)
}
